#include "sudoku9_tasks.h"

const rmdc::Sudoku9 rmdc::kSudoku9Portable = {SolveQueue, FillQueue, MinimiseQueue};
