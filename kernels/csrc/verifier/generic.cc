#include "generic.h"

#include <algorithm>

#include "hash.h"
#include "ops.h"

namespace rmdc {
namespace {

bool AtMostOne(uint32_t bits) { return !(bits & (bits - 1)); }

}  // namespace

GenericSolver::GenericSolver(int cells, int values)
    : cells_(cells), values_(values), all_values_(~0u >> (32 - values)), candidates_(cells) {}

void GenericSolver::SetGroups(const int32_t* groups, int group_count, int members) {
  for (Lists* lists : {&groups_, &peers_, &full_groups_, &full_groups_of_}) lists->Clear();
  std::vector<std::vector<int32_t>> peers(cells_), full_groups_of(cells_);
  std::vector<int32_t> group;
  for (int g = 0; g < group_count; ++g, groups += members) {
    group.clear();
    std::copy_if(groups, groups + members, std::back_inserter(group),
                 [&](int32_t cell) { return 0 <= cell && cell < cells_; });
    const bool is_full = int(group.size()) == values_;
    for (const int32_t& cell : group) {
      if (is_full) full_groups_of[cell].push_back(full_groups_.size());
      for (const int32_t& other : group) {
        if (&other != &cell) peers[cell].push_back(other);
      }
    }
    groups_.Append(group);
    if (is_full) full_groups_.Append(group);
  }
  for (int cell = 0; cell < cells_; ++cell) {
    std::vector<int32_t>& list = peers[cell];
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
    peers_.Append(list);
    full_groups_of_.Append(full_groups_of[cell]);
  }
}

bool GenericSolver::Check(const uint8_t* board, const uint8_t* clues) const {
  uint8_t is_wrong = 0;
  for (int cell = 0; cell < cells_; ++cell) {
    is_wrong |= uint8_t(board[cell] - 1) >= values_;
    is_wrong |= (clues[cell] != 0) & (clues[cell] != board[cell]);
  }
  if (is_wrong) return false;
  for (int group = 0; group < groups_.size(); ++group) {
    uint64_t sum = 0, seen = 0;  // They differ once a value repeats.
    for (int cell : groups_[group]) {
      sum += uint64_t{1} << board[cell];
      seen |= uint64_t{1} << board[cell];
    }
    if (sum != seen) return false;
  }
  return true;
}

void GenericSolver::LegalSets(const uint8_t* board, uint32_t* candidates) const {
  for (int cell = 0; cell < cells_; ++cell) {
    candidates[cell] = board[cell] ? Bit(board[cell]) : all_values_;
  }
  for (int cell = 0; cell < cells_; ++cell) {
    if (const uint32_t clue = Bit(board[cell])) {
      for (int peer : peers_[cell]) candidates[peer] &= ~clue;
    }
  }
}

bool GenericSolver::Propagate(const uint8_t* board, const uint32_t* allowed, bool hidden_singles,
                              uint32_t* candidates) {
  const bool is_consistent = Start(board, allowed, hidden_singles);
  for (int cell = 0; cell < cells_; ++cell) {
    candidates[cell] = is_consistent ? candidates_[cell] : 0;
  }
  return is_consistent;
}

GenericSolver::Outcome GenericSolver::Solve(const uint8_t* board, const uint32_t* allowed,
                                            int32_t limit, int32_t budget, uint8_t* solution) {
  std::fill_n(solution, cells_, 0);
  if (!Start(board, allowed)) return {0, 0};
  return Search(limit, budget, solution, [](uint32_t options, int) { return options & -options; });
}

void GenericSolver::Fill(const uint32_t* seed, int32_t budget, int32_t attempts, uint8_t* board) {
  std::fill_n(board, cells_, 0);
  for (uint32_t attempt = 0; attempt < uint32_t(attempts) && Start(board, nullptr); ++attempt) {
    auto choose = [&](uint32_t options, int32_t guesses) {
      return HashedChoice(options, seed, attempt * budget + guesses + 1);
    };
    if (Search(1, budget, board, choose).count != kOutOfBudget) return;
  }
}

void GenericSolver::Minimise(uint8_t* board, const int32_t* order, int32_t budget) {
  std::vector<uint32_t> allowed(cells_, all_values_);
  std::vector<uint8_t> solution(cells_);
  for (int i = 0; i < cells_; ++i) {
    const int32_t cell = order[i];
    if (cell < 0 || cell >= cells_ || !board[cell]) continue;
    const uint8_t clue = board[cell];
    board[cell] = 0;
    allowed[cell] = ~Bit(clue);
    const bool is_unique = budget == kUnlimited
                               ? Solve(board, allowed.data(), 1, budget, solution.data()).count == 0
                               : Solve(board, nullptr, 2, budget, solution.data()).count == 1;
    allowed[cell] = all_values_;
    if (!is_unique) board[cell] = clue;
  }
}

bool GenericSolver::Start(const uint8_t* board, const uint32_t* allowed, bool hidden_singles) {
  trail_.clear(), new_singles_.clear(), stale_groups_.clear();
  LegalSets(board, candidates_.data());
  for (int cell = 0; cell < cells_; ++cell) {
    if (allowed) candidates_[cell] &= allowed[cell];
    if (!candidates_[cell]) return false;
    if (!board[cell] && AtMostOne(candidates_[cell])) new_singles_.push_back(cell);
  }
  is_stale_.assign(full_groups_.size(), true);
  for (int group = 0; group < full_groups_.size(); ++group) stale_groups_.push_back(group);
  return Settle(hidden_singles);
}

// Leaves `cell` with only `kept`, and notes what may follow. Returns false if that is nothing.
inline bool GenericSolver::Narrow(int cell, uint32_t kept) {
  if (!kept) return false;
  trail_.push_back({cell, candidates_[cell]});
  candidates_[cell] = kept;
  if (AtMostOne(kept)) new_singles_.push_back(cell);
  for (int group : full_groups_of_[cell]) {
    if (!is_stale_[group]) is_stale_[group] = true, stale_groups_.push_back(group);
  }
  return true;
}

// Applies singles until none is left. Returns false on a contradiction.
bool GenericSolver::Settle(bool hidden_singles) {
  for (size_t next_group = 0;;) {
    while (!new_singles_.empty()) {
      const int cell = new_singles_.back();
      new_singles_.pop_back();
      const uint32_t value = candidates_[cell];
      for (int peer : peers_[cell]) {
        if (candidates_[peer] & value && !Narrow(peer, candidates_[peer] ^ value)) return false;
      }
    }
    if (!hidden_singles || next_group == stale_groups_.size()) break;
    const int group = stale_groups_[next_group++];
    is_stale_[group] = false;
    if (!PlaceHiddenSingles(group)) return false;
  }
  stale_groups_.clear();
  return true;
}

inline bool GenericSolver::PlaceHiddenSingles(int group) {
  uint32_t once = 0, twice = 0, placed = 0;
  for (int cell : full_groups_[group]) {
    const uint32_t options = candidates_[cell];
    twice |= once & options;
    once |= options;
    placed |= AtMostOne(options) ? options : 0;
  }
  if (once != all_values_) return false;
  const uint32_t hidden = once & ~twice & ~placed;
  if (!hidden) return true;
  for (int cell : full_groups_[group]) {
    const uint32_t forced = candidates_[cell] & hidden;
    if (forced && !(AtMostOne(forced) && Narrow(cell, forced))) return false;
  }
  return true;
}

void GenericSolver::Undo(size_t trail_size) {
  for (; trail_.size() > trail_size; trail_.pop_back()) {
    candidates_[trail_.back().cell] = trail_.back().before;
  }
  for (int group : stale_groups_) is_stale_[group] = false;
  stale_groups_.clear(), new_singles_.clear();
}

// The first open cell with the fewest candidates, or -1 if the board is full.
int GenericSolver::FewestCandidates() const {
  int best = -1, fewest = values_ + 1;
  for (int cell = 0; cell < cells_ && fewest > 2; ++cell) {
    if (AtMostOne(candidates_[cell])) continue;
    const int size = __builtin_popcount(candidates_[cell]);
    if (size < fewest) best = cell, fewest = size;
  }
  return best;
}

template <typename Choose>
GenericSolver::Outcome GenericSolver::Search(int32_t limit, int32_t budget, uint8_t* solution,
                                             Choose choose) {
  Outcome outcome{0, 0};
  open_guesses_.clear();
  for (bool is_consistent = true;; is_consistent = Settle()) {
    if (is_consistent) {
      if (const int cell = FewestCandidates(); cell >= 0) {
        if (outcome.guesses == budget) return {kOutOfBudget, outcome.guesses};
        const uint32_t value = choose(candidates_[cell], outcome.guesses++);
        open_guesses_.push_back({trail_.size(), cell, value});
        Narrow(cell, value);
        continue;
      }
      if (outcome.count == 0) {
        for (int i = 0; i < cells_; ++i) solution[i] = __builtin_ctz(candidates_[i]) + 1;
      }
      if (++outcome.count == limit) return outcome;
    }
    if (open_guesses_.empty()) return outcome;
    const Guess guess = open_guesses_.back();
    open_guesses_.pop_back();
    Undo(guess.trail_size);
    Narrow(guess.cell, candidates_[guess.cell] ^ guess.value);
  }
}

}  // namespace rmdc
