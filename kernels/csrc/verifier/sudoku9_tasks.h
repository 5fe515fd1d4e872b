// `solve`, `fill` and `minimise` for 9x9 boards, each as a supply of searches for `LaneSearch`.
#pragma once

#include "hash.h"
#include "lane_search.h"
#include "sudoku9.h"

namespace rmdc {
namespace {

// One thread's share of a queue. Taking several boards at once keeps threads off each other's
// cache lines.
class Claim {
 public:
  Claim(Queue& queue, int64_t piece) : queue_(queue), piece_(piece) {}

  bool Next(int64_t& board) {
    if (next_ == end_) {
      next_ = __atomic_fetch_add(&queue_.next, piece_, __ATOMIC_RELAXED);
      end_ = next_ + piece_;
    }
    board = next_++;
    return board < queue_.size;
  }

 private:
  Queue& queue_;
  const int64_t piece_;
  int64_t next_ = 0, end_ = 0;
};

struct SolveTask {
  const SolveJob* job;
  Claim* claim;
  int64_t board = 0;

  bool Next(Grid& grid) {
    if (!claim->Next(board)) return false;
    Clues clues;
    clues.Read(job->boards + 81 * board);
    grid = clues.Candidates();
    if (job->allowed) KeepOnly(job->allowed + 81 * board, grid);
    std::memset(job->solutions + 81 * board, 0, 81);
    return true;
  }
  int Pick(uint32_t digits, int32_t) const { return __builtin_ctz(digits); }
  void Keep(const Grid& solved) { WriteSolution(solved, job->solutions + 81 * board); }
  void Finish(int32_t count, int32_t guesses) {
    job->counts[board] = count;
    job->guesses[board] = guesses;
  }
};

struct FillTask {
  const FillJob* job;
  Claim* claim;
  int64_t board = 0;
  int32_t attempt = 0;

  bool Next(Grid& grid) {
    if (attempt == 0 && !claim->Next(board)) return false;
    grid = Clues{{}, {kBand, kBand, kBand}}.Candidates();
    std::memset(job->boards + 81 * board, 0, 81);
    return true;
  }
  int Pick(uint32_t digits, int32_t guesses) const {
    const uint32_t counter = attempt * job->budget + guesses + 1;
    return __builtin_ctz(HashedChoice(digits, job->seeds + 2 * board, counter));
  }
  void Keep(const Grid& solved) { WriteSolution(solved, job->boards + 81 * board); }
  void Finish(int32_t count, int32_t) {
    attempt = count == kOutOfBudget ? (attempt + 1) % job->attempts : 0;
  }
};

// Without a budget, a search looks for a solution that differs at the cell just blanked. With one,
// it counts solutions.
struct MinimiseTask {
  const MinimiseJob* job;
  Claim* claim;
  int64_t board = 0;
  int step = 81, index = 0;  // How much of the order is done, and the cell under trial.
  Clues clues = {};
  // Whether blanking a cell that singles fill again is sure to pass. With a budget, it is once any
  // search has passed: the next would reach the same state before its first guess.
  bool singles_pass = false;

  bool Next(Grid& grid) {
    while (step < 81 || StartBoard()) {
      index = job->orders[81 * board + step++];
      if (index < 0 || index >= 81 || !clue()) continue;
      ToggleClue();
      const Cell cell = CellAt(index);
      const int digit = clue() - 1;
      if (singles_pass && digit < 9 && IsSingle(cell, digit)) {
        clue() = 0;
        continue;
      }
      grid = clues.Candidates();
      if (job->budget == kUnlimited && digit < 9) grid.digit[digit][cell.band] ^= 1u << cell.bit;
      return true;
    }
    return false;
  }
  int Pick(uint32_t digits, int32_t) const { return __builtin_ctz(digits); }
  void Keep(const Grid&) {}
  void Finish(int32_t count, int32_t) {
    if (count != (job->budget == kUnlimited ? 0 : 1)) return ToggleClue();
    clue() = 0;
    singles_pass = true;
  }

  uint8_t& clue() const { return job->puzzles[81 * board + index]; }

  bool StartBoard() {
    if (!claim->Next(board)) return false;
    std::memcpy(job->puzzles + 81 * board, job->boards + 81 * board, 81);
    clues.Read(job->boards + 81 * board);
    step = 0;
    singles_pass = job->budget == kUnlimited;
    return true;
  }

  void ToggleClue() {
    const Cell cell = CellAt(index);
    clues.blank[cell.band] ^= 1u << cell.bit;
    if (clue() <= 9) clues.digit[clue() - 1][cell.band] ^= 1u << cell.bit;
  }

  // Whether the other clues alone force `digit` into the blank `cell`.
  bool IsSingle(Cell cell, int digit) const {
    const uint32_t near = kTables.row_and_box[cell.bit], column = kTables.column_twice[cell.bit];
    bool sees_other_digits = true;
    for (int d = 0; d < 9; ++d) {
      const uint32_t (&cells)[3] = clues.digit[d];
      const bool is_seen = (cells[cell.band] & near) | ((cells[0] | cells[1] | cells[2]) & column);
      sees_other_digits &= is_seen | (d == digit);
    }
    const uint32_t (&cells)[3] = clues.digit[digit];
    const uint32_t any_band = cells[0] | cells[1] | cells[2];
    const uint32_t columns = ((any_band | any_band >> 10 | any_band >> 20) & kRow) * kRowStarts;
    const uint32_t rivals =
        clues.blank[cell.band] & ~columns & ~RowsWith(cells[cell.band]) & ~(1u << cell.bit);
    const uint32_t box = 7 * kRowStarts << cell.bit % 10 / 3 * 3;
    const bool is_alone_in_box = !((rivals | cells[cell.band]) & box);
    return sees_other_digits || is_alone_in_box;
  }
};

template <typename Task>
void Search(const Task& task, bool reference_rule, int32_t limit, int32_t budget) {
  if (reference_rule) return LaneSearch<Singles, Task>(task, limit, budget).Run();
  LaneSearch<LockedCandidates, Task>(task, limit, budget).Run();
}

void SolveQueue(const SolveJob& job, Queue& queue) {
  Claim claim(queue, queue.size < 4096 ? 4 : 64);
  Search(SolveTask{&job, &claim}, job.reference_rule, job.limit, job.budget);
}

void FillQueue(const FillJob& job, Queue& queue) {
  Claim claim(queue, 4);
  LaneSearch<Singles, FillTask>({&job, &claim}, 1, job.budget).Run();
}

void MinimiseQueue(const MinimiseJob& job, Queue& queue) {
  Claim claim(queue, queue.size < 256 ? 1 : 8);
  const bool has_budget = job.budget != kUnlimited;
  Search(MinimiseTask{&job, &claim}, has_budget, has_budget ? 2 : 1, job.budget);
}

}  // namespace
}  // namespace rmdc
