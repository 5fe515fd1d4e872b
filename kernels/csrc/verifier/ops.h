// The verifier's ops on flat batches. `kernels/xla.py` defines what each one means.
#pragma once

#include <cstdint>

namespace rmdc {

constexpr int32_t kOutOfBudget = -1;
constexpr int32_t kUnlimited = INT32_MAX;

// How many boards there are and what rules they obey. Mirrored in `kernels/host.py`.
struct Batch {
  int64_t size;
  const int32_t* groups;  // [size if own_groups][group_count][members]
  int32_t group_count, members, own_groups;
  int32_t cells, values, sudoku9;
  int32_t links, hidden_cells;  // With `links`, a row of `groups` is one of `kernels/links.py`.
  int32_t threads;
};

struct SolveJob {
  const uint8_t* boards;
  const uint32_t* allowed;  // May be null.
  int32_t* counts;
  uint8_t* solutions;
  int32_t* guesses;
  int32_t limit, budget;
  bool reference_rule;
};

struct FillJob {
  const uint32_t* seeds;
  uint8_t* boards;
  int32_t budget, attempts;
};

struct MinimiseJob {
  const uint8_t* boards;
  const int32_t* orders;
  uint8_t* puzzles;
  int32_t budget;
};

// Whether 9x9 boards get the AVX2 code: the CPU has it, and RMDC_PORTABLE is not set.
bool UsesAvx2();

void Check(const Batch& batch, const uint8_t* boards, const uint8_t* clues, bool* verdicts);
void LegalSets(const Batch& batch, const uint8_t* boards, uint32_t* candidates);
void Propagate(const Batch& batch, const uint8_t* boards, const uint32_t* allowed,
               bool hidden_singles, uint32_t* candidates, bool* contradictions);
void Solve(const Batch& batch, const SolveJob& job);
void Fill(const Batch& batch, const FillJob& job);
void Minimise(const Batch& batch, const MinimiseJob& job);

}  // namespace rmdc
