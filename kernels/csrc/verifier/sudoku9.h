// The tuned solver for plain 9x9 Sudoku, compiled once for each instruction set.
#pragma once

#include <cstdint>

#include "ops.h"

namespace rmdc {

// The boards that no thread has taken yet. `next` is advanced atomically.
struct Queue {
  int64_t next, size;
};

// Each function works until the queue is empty; any number of threads may call it at once.
struct Sudoku9 {
  void (*solve)(const SolveJob&, Queue&);
  void (*fill)(const FillJob&, Queue&);
  void (*minimise)(const MinimiseJob&, Queue&);
};

extern const Sudoku9 kSudoku9Portable, kSudoku9Avx2;

}  // namespace rmdc
