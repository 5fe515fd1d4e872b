#include "exact_cover.h"

#include <algorithm>

#include "bitboard.h"
#include "ops.h"

namespace rmdc {
namespace {

// A choice is 9 * cell + digit. A need is a cell, or a digit in a row, column or box: exactly one
// of its nine choices is taken.
constexpr int kChoices = 729, kNeeds = 324;

struct Matrix {
  int16_t needs_of[kChoices][4] = {}, choices_of[kNeeds][9] = {};

  constexpr Matrix() {
    int sizes[kNeeds] = {};
    for (int choice = 0; choice < kChoices; ++choice) {
      const int cell = choice / 9, digit = choice % 9, row = cell / 9, column = cell % 9;
      const int box = row / 3 * 3 + column / 3;
      const int within_kind[4] = {cell, 9 * row + digit, 9 * column + digit, 9 * box + digit};
      for (int kind = 0; kind < 4; ++kind) {
        const int need = 81 * kind + within_kind[kind];
        needs_of[choice][kind] = need;
        choices_of[need][sizes[need]++] = choice;
      }
    }
  }
};
constexpr Matrix kMatrix;

struct State {
  static constexpr uint8_t kMet = 0xFF;
  bool is_alive[kChoices];
  uint8_t options[kNeeds];  // How many live choices each need has, or kMet.

  void Strike(int choice) {
    is_alive[choice] = false;
    for (int need : kMatrix.needs_of[choice]) --options[need];
  }

  void Take(int choice) {
    for (int need : kMatrix.needs_of[choice]) {
      for (int rival : kMatrix.choices_of[need]) {
        if (rival != choice && is_alive[rival]) Strike(rival);
      }
      options[need] = kMet;
    }
  }

  int FirstChoice(int need) const {
    const int16_t* choices = kMatrix.choices_of[need];
    return *std::find_if(choices, choices + 9, [&](int choice) { return is_alive[choice]; });
  }
};

class Search {
 public:
  Search(int32_t limit, int32_t budget, uint32_t (&solution)[9][3])
      : limit_(limit), budget_(budget), solution_(solution) {
    std::fill_n(failures_, kNeeds, 1);
  }

  CoverOutcome Run(const State& start) {
    for (patience_ = 32;; patience_ += patience_ / 2) {
      outcome_.count = fruitless_guesses_ = 0;
      if (Explore(start) || outcome_.count == limit_ || outcome_.count == kOutOfBudget) break;
    }
    return outcome_;
  }

 private:
  // Returns whether it searched everything below `state`.
  bool Explore(State state) {
    while (Settle(state)) {
      const int need = MostTroublesome(state);
      if (need < 0) return Count(state);
      if (outcome_.guesses == budget_) return outcome_.count = kOutOfBudget, false;
      if (++fruitless_guesses_ > patience_) return false;
      ++outcome_.guesses;
      const int choice = state.FirstChoice(need);
      State below = state;
      below.Take(choice);
      if (!Explore(below)) return false;
      state.Strike(choice);
    }
    return true;
  }

  // Takes forced choices until none is left. Returns false on a contradiction.
  bool Settle(State& state) {
    for (int need = 0, unchanged = 0; unchanged++ < kNeeds; need = (need + 1) % kNeeds) {
      if (state.options[need] == 0) return ++failures_[need], false;
      if (state.options[need] == 1) state.Take(state.FirstChoice(need)), unchanged = 0;
    }
    return true;
  }

  // The unmet need with the fewest options for each failure, or -1 if all are met.
  int MostTroublesome(const State& state) const {
    int best = -1;
    for (int need = 0; need < kNeeds; ++need) {
      if (state.options[need] == State::kMet) continue;
      if (best < 0 ||
          state.options[need] * failures_[best] < state.options[best] * failures_[need]) {
        best = need;
      }
    }
    return best;
  }

  // Returns whether to go on.
  bool Count(const State& solved) {
    if (!outcome_.has_solution) {
      std::memset(solution_, 0, sizeof(solution_));
      for (int index = 0; index < 81; ++index) {
        const Cell cell = CellAt(index);
        solution_[solved.FirstChoice(index) % 9][cell.band] |= 1u << cell.bit;
      }
    }
    outcome_.has_solution = true;
    fruitless_guesses_ = 0;
    return ++outcome_.count < limit_;
  }

  const int32_t limit_, budget_;
  uint32_t (&solution_)[9][3];
  CoverOutcome outcome_ = {};
  int64_t failures_[kNeeds], patience_, fruitless_guesses_;
};

}  // namespace

CoverOutcome CoverSearch(const uint32_t (&candidates)[9][3], int32_t limit, int32_t budget,
                         uint32_t (&solution)[9][3]) {
  State start;
  std::fill_n(start.is_alive, kChoices, true);
  std::fill_n(start.options, kNeeds, 9);
  for (int choice = 0; choice < kChoices; ++choice) {
    const Cell cell = CellAt(choice / 9);
    if (!(candidates[choice % 9][cell.band] >> cell.bit & 1)) start.Strike(choice);
  }
  return Search(limit, budget, solution).Run(start);
}

}  // namespace rmdc
