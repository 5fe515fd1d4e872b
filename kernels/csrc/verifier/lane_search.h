// Depth-first search on a board in each lane. All lanes infer together; one that stalls, fails or
// finishes is served alone, and takes its next board at once, so that no lane waits for another.
#pragma once

#include "branching.h"
#include "exact_cover.h"
#include "inference.h"
#include "ops.h"

namespace rmdc {
namespace {

// Guesses for each solution before a board goes to `CoverSearch`. The hardest known proper puzzles
// take a few hundred; only boards with very few clues get here.
constexpr int kPatience = 2048;

// `Task` is one lane's supply of searches:
//   bool Next(Grid&)                  gives the next board, or false if there is none
//   int Pick(digits, guesses so far)  says which of a cell's digits to try
//   void Keep(const Grid&)            takes the first solution
//   void Finish(count, guesses)       takes the result
template <typename Rule, typename Task>
class LaneSearch {
 public:
  LaneSearch(const Task& task, int32_t limit, int32_t budget) : limit_(limit), budget_(budget) {
    for (Lane& lane : lanes_) lane.task = task;
  }

  void Run() {
    for (int lane = 0; lane < kLanes; ++lane) StartNext(lane);
    while (busy_) {
      const RoundResult round = Round<Rule>(boards_);
      const uint32_t failed = busy_ & round.contradicted;
      uint32_t stalled = busy_ & ~round.contradicted & ~round.changed;
      if (stalled) {
        const OpenCells<Lanes> open = FindOpenCells(boards_.candidates);
        for (; stalled; stalled &= stalled - 1) Advance(__builtin_ctz(stalled), open);
      }
      for (uint32_t rest = failed; rest; rest &= rest - 1) Retreat(__builtin_ctz(rest));
    }
  }

 private:
  struct Lane {
    Task task;
    int32_t depth, count, guesses;
    Grid start;
    Grid untried[82];  // The other branch of each open guess (at most one a cell), and a spare.
  };

  void Load(int lane, const Grid& grid) {
    for (int d = 0; d < 9; ++d) {
      for (int b = 0; b < 3; ++b) boards_.candidates.digit[d][b][lane] = grid.digit[d][b];
    }
    boards_.is_continuing[lane] = 0;
  }

  void StartNext(int lane) {
    Lane& state = lanes_[lane];
    state.depth = state.count = state.guesses = 0;
    busy_ &= ~(1u << lane);
    if (state.task.Next(state.start)) Load(lane, state.start), busy_ |= 1u << lane;
  }

  void Finish(int lane, int32_t count) {
    lanes_[lane].task.Finish(count, lanes_[lane].guesses);
    StartNext(lane);
  }

  void Retreat(int lane) {
    Lane& state = lanes_[lane];
    if (state.depth == 0) return Finish(lane, state.count);
    Load(lane, state.untried[--state.depth]);
  }

  void Advance(int lane, const OpenCells<Lanes>& open_by_lane) {
    Lane& state = lanes_[lane];
    Grid& grid = state.untried[state.depth];
    OpenCells<uint32_t> open;
    for (int b = 0; b < 3; ++b) {
      for (int d = 0; d < 9; ++d) grid.digit[d][b] = boards_.candidates.digit[d][b][lane];
      open.all[b] = open_by_lane.all[b][lane], open.pairs[b] = open_by_lane.pairs[b][lane];
    }
    if (!(open.all[0] | open.all[1] | open.all[2])) {
      if (state.count == 0) state.task.Keep(grid);
      return ++state.count == limit_ ? Finish(lane, limit_) : Retreat(lane);
    }
    if (state.guesses == budget_) return Finish(lane, kOutOfBudget);
    if (!Rule::kIsReference && state.guesses / kPatience > state.count) return HandOver(lane);

    const Cell cell =
        Rule::kIsReference ? FirstWithFewest(grid, open) : MostSeenWithFewest(grid, open);
    const int digit = state.task.Pick(DigitsAt(grid, cell), state.guesses++);
    const uint32_t bit = 1u << cell.bit;
    for (int d = 0; d < 9; ++d) {
      boards_.candidates.digit[d][cell.band][lane] = grid.digit[d][cell.band] & ~bit;
    }
    boards_.candidates.digit[digit][cell.band][lane] = grid.digit[digit][cell.band];
    grid.digit[digit][cell.band] ^= bit;
    ++state.depth;
  }

  void HandOver(int lane) {
    Lane& state = lanes_[lane];
    Grid solution;
    const CoverOutcome outcome =
        CoverSearch(state.start.digit, limit_, budget_ - state.guesses, solution.digit);
    if (outcome.has_solution) state.task.Keep(solution);
    state.guesses += outcome.guesses;
    Finish(lane, outcome.count);
  }

  const int32_t limit_, budget_;
  uint32_t busy_ = 0;
  LaneBoards boards_;
  Lane lanes_[kLanes];
};

}  // namespace
}  // namespace rmdc
