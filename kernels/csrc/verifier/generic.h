// The reference rule for any problem, one board at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "candidate_groups.h"

namespace rmdc {

// Lists of integers, stored end to end.
class Lists {
 public:
  struct List {
    const int32_t *first, *last;
    const int32_t* begin() const { return first; }
    const int32_t* end() const { return last; }
  };

  void Clear() { items_.clear(), starts_.assign(1, 0); }
  void Append(const std::vector<int32_t>& list) {
    items_.insert(items_.end(), list.begin(), list.end());
    starts_.push_back(items_.size());
  }
  int size() const { return starts_.size() - 1; }
  List operator[](int i) const {
    return {items_.data() + starts_[i], items_.data() + starts_[i + 1]};
  }

 private:
  std::vector<int32_t> items_;
  std::vector<size_t> starts_{0};
};

class GenericSolver {
 public:
  struct Outcome {
    int32_t count, guesses;
  };

  GenericSolver(int cells, int values, int hidden_cells);
  // An entry that names no cell is padding.
  void SetGroups(const int32_t* groups, int group_count, int members);
  void SetLinks(const int32_t* links, int link_count);

  bool Check(const uint8_t* board, const uint8_t* clues);
  void LegalSets(const uint8_t* board, uint32_t* candidates);
  // Returns false on a contradiction. `allowed` may be null.
  bool Propagate(const uint8_t* board, const uint32_t* allowed, bool hidden_singles,
                 uint32_t* candidates);
  Outcome Solve(const uint8_t* board, const uint32_t* allowed, int32_t limit, int32_t budget,
                uint8_t* solution, bool reference_rule = true);
  void Fill(const uint32_t* seed, int32_t budget, int32_t attempts, uint8_t* board);
  void Minimise(uint8_t* board, const int32_t* order, int32_t budget);

 private:
  struct Change {
    int32_t cell;
    uint32_t before;
  };
  struct Guess {
    size_t trail_size;
    int32_t cell;
    uint32_t value;
  };

  uint32_t Bit(uint8_t value) const { return value && value <= values_ ? 1u << (value - 1) : 0; }
  void StrikeByClues(const uint8_t* board);
  bool Start(const uint8_t* board, const uint32_t* allowed, bool hidden_singles = true);
  bool Narrow(int cell, uint32_t kept);
  bool Settle(bool hidden_singles = true);
  bool PlaceHiddenSingles(int group);
  bool Revise(int group, bool hidden_singles);
  void Undo(size_t trail_size);
  int FewestCandidates() const;
  int MostTroublesome() const;
  template <typename Choose>
  Outcome Search(int32_t limit, int32_t budget, uint8_t* solution, bool reference_rule,
                 Choose choose);

  const int cells_, values_, all_cells_;  // The hidden cells follow the others.
  const uint32_t all_values_;
  Lists groups_, peers_;
  Lists full_groups_, full_groups_of_;  // Those that must hold every value.
  bool has_links_ = false;
  CandidateGroups linked_;
  std::vector<int64_t> failures_;  // For each cell, how often its groups were broken.

  std::vector<uint32_t> candidates_;
  std::vector<Change> trail_;
  std::vector<Guess> open_guesses_;
  std::vector<int32_t> new_singles_, stale_groups_;
  std::vector<char> is_stale_;
};

}  // namespace rmdc
