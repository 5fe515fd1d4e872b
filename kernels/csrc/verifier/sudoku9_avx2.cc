#include "sudoku9_tasks.h"

const rmdc::Sudoku9 rmdc::kSudoku9Avx2 = {SolveQueue, FillQueue, MinimiseQueue};
