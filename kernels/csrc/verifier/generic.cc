#include "generic.h"

#include <algorithm>

#include "hash.h"
#include "ops.h"

namespace rmdc {
namespace {

bool AtMostOne(uint32_t bits) { return !(bits & (bits - 1)); }

}  // namespace

GenericSolver::GenericSolver(int cells, int values, int hidden_cells)
    : cells_(cells),
      values_(values),
      all_cells_(cells + hidden_cells),
      all_values_(~0u >> (32 - values)),
      candidates_(all_cells_) {}

void GenericSolver::SetLinks(const int32_t* links, int link_count) {
  has_links_ = true;
  linked_.Set(links, link_count, all_cells_, values_);
}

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

bool GenericSolver::Check(const uint8_t* board, const uint8_t* clues) {
  uint8_t is_wrong = 0;
  for (int cell = 0; cell < cells_; ++cell) {
    is_wrong |= uint8_t(board[cell] - 1) >= values_;
    is_wrong |= (clues[cell] != 0) & (clues[cell] != board[cell]);
  }
  if (is_wrong) return false;
  if (has_links_) return Start(board, nullptr);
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

void GenericSolver::LegalSets(const uint8_t* board, uint32_t* candidates) {
  StrikeByClues(board);
  std::copy_n(candidates_.begin(), cells_, candidates);
}

void GenericSolver::StrikeByClues(const uint8_t* board) {
  for (int cell = 0; cell < all_cells_; ++cell) {
    candidates_[cell] = cell < cells_ && board[cell] ? Bit(board[cell]) : all_values_;
    if (has_links_) candidates_[cell] &= ~linked_.forbidden(cell);
  }
  for (int cell = 0; cell < cells_; ++cell) {
    const uint32_t clue = Bit(board[cell]);
    if (!clue) continue;
    if (!has_links_) {
      for (int peer : peers_[cell]) candidates_[peer] &= ~clue;
      continue;
    }
    for (const auto [group, own] : linked_.GroupsOf(cell)) {
      if (!(clue & own & ~linked_.forbidden(cell)) || !(linked_.kind(group) & kAtMostOne)) continue;
      for (const auto [peer, values] : linked_.CellsOf(group)) {
        if (peer != cell) candidates_[peer] &= ~values;
      }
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
                                            int32_t limit, int32_t budget, uint8_t* solution,
                                            bool reference_rule) {
  std::fill_n(solution, cells_, 0);
  if (!Start(board, allowed)) return {0, 0};
  auto lowest = [](uint32_t options, int) { return options & -options; };
  return Search(limit, budget, solution, reference_rule || !has_links_, lowest);
}

void GenericSolver::Fill(const uint32_t* seed, int32_t budget, int32_t attempts, uint8_t* board) {
  std::fill_n(board, cells_, 0);
  for (uint32_t attempt = 0; attempt < uint32_t(attempts) && Start(board, nullptr); ++attempt) {
    auto choose = [&](uint32_t options, int32_t guesses) {
      return HashedChoice(options, seed, attempt * budget + guesses + 1);
    };
    if (Search(1, budget, board, true, choose).count != kOutOfBudget) return;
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
  StrikeByClues(board);
  if (has_links_) failures_.assign(all_cells_, 0);
  for (int cell = 0; cell < all_cells_; ++cell) {
    if (allowed && cell < cells_) candidates_[cell] &= allowed[cell];
    if (!candidates_[cell]) return false;
    if (has_links_) continue;
    if (!board[cell] && AtMostOne(candidates_[cell])) new_singles_.push_back(cell);
  }
  const int groups = has_links_ ? linked_.size() : full_groups_.size();
  is_stale_.assign(groups, true);
  for (int group = 0; group < groups; ++group) stale_groups_.push_back(group);
  return Settle(hidden_singles);
}

// Leaves `cell` with only `kept`, and notes what may follow. Returns false if that is nothing.
inline bool GenericSolver::Narrow(int cell, uint32_t kept) {
  if (!kept) return false;
  const uint32_t before = candidates_[cell];
  trail_.push_back({cell, before});
  candidates_[cell] = kept;
  auto make_stale = [&](int group) {
    if (!is_stale_[group]) is_stale_[group] = true, stale_groups_.push_back(group);
  };
  if (has_links_) {
    for (const auto [group, values] : linked_.GroupsOf(cell)) {
      const bool has_left = (before & values) && !(kept & values);
      const bool has_entered = (before & ~values) && !(kept & ~values);
      if (has_left || has_entered) make_stale(group);
    }
    return true;
  }
  if (AtMostOne(kept)) new_singles_.push_back(cell);
  for (int group : full_groups_of_[cell]) make_stale(group);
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
    if (!(hidden_singles || has_links_) || next_group == stale_groups_.size()) break;
    const int group = stale_groups_[next_group++];
    is_stale_[group] = false;
    if (!(has_links_ ? Revise(group, hidden_singles) : PlaceHiddenSingles(group))) return false;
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

// A cell is sure to meet a group if all the candidates that it has left are members.
inline bool GenericSolver::Revise(int group, bool hidden_singles) {
  const auto members = linked_.CellsOf(group);
  int possible = 0, sure = 0;
  CandidateGroups::Part last{};
  for (const auto [cell, values] : members) {
    if (candidates_[cell] & values) ++possible, last = {cell, values};
    sure += !(candidates_[cell] & ~values);
  }
  const bool allows_one = linked_.kind(group) & kAtMostOne;
  const bool needs_one = hidden_singles && linked_.kind(group) & kAtLeastOne;
  if ((allows_one && sure > 1) || (needs_one && !possible)) {
    for (const auto [cell, values] : members) ++failures_[cell];
    return false;
  }
  if (needs_one && possible == 1 && !sure) Narrow(last.index, candidates_[last.index] & last.values);
  if (allows_one && sure && possible > 1) {
    for (const auto [cell, values] : members) {
      const uint32_t kept = candidates_[cell] & ~values;
      if (kept && kept != candidates_[cell]) Narrow(cell, kept);
    }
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
  for (int cell = 0; cell < all_cells_ && fewest > 2; ++cell) {
    if (AtMostOne(candidates_[cell])) continue;
    const int size = __builtin_popcount(candidates_[cell]);
    if (size < fewest) best = cell, fewest = size;
  }
  return best;
}

// The open cell with the most failures and groups for each of its candidates, or -1.
int GenericSolver::MostTroublesome() const {
  int best = -1;
  int64_t best_weight = 0, best_size = 1;
  for (int cell = 0; cell < all_cells_; ++cell) {
    if (AtMostOne(candidates_[cell])) continue;
    const int64_t size = __builtin_popcount(candidates_[cell]);
    const int64_t weight = 1 + 4 * failures_[cell] + linked_.GroupsOf(cell).size();
    if (weight * best_size > best_weight * size) best = cell, best_weight = weight, best_size = size;
  }
  return best;
}

template <typename Choose>
GenericSolver::Outcome GenericSolver::Search(int32_t limit, int32_t budget, uint8_t* solution,
                                             bool reference_rule, Choose choose) {
  Outcome outcome{0, 0};
  open_guesses_.clear();
  for (bool is_consistent = true;; is_consistent = Settle()) {
    if (is_consistent) {
      if (const int cell = reference_rule ? FewestCandidates() : MostTroublesome(); cell >= 0) {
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
