// Groups of candidates as the search wants them: a set of values for each group and cell.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "links.h"

namespace rmdc {

class CandidateGroups {
 public:
  struct Part {
    int32_t index;  // Of a cell or of a group, whichever was not asked for.
    uint32_t values;
  };
  struct Parts {
    const Part *first, *last;
    const Part* begin() const { return first; }
    const Part* end() const { return last; }
    int size() const { return last - first; }
  };

  void Set(const int32_t* table, int link_count, int cells, int values) {
    by_group_.clear(), group_starts_.clear(), kinds_.clear();
    forbidden_.assign(cells, 0), cell_starts_.assign(cells + 2, 0);
    for (int i = 0, last_tag = -1; i < link_count; ++i) {
      const Link link{table[2 * i], table[2 * i + 1]};
      if (!link.IsWithin(int64_t{cells} * values)) continue;
      const int cell = link.candidate / values;
      const uint32_t bit = 1u << link.candidate % values;
      if (link.kind() == kNone) {
        forbidden_[cell] |= bit;
        continue;
      }
      const bool is_new = link.tag != last_tag;
      if (is_new) group_starts_.push_back(by_group_.size()), kinds_.push_back(link.kind());
      if (is_new || by_group_.back().index != cell) {
        by_group_.push_back({cell, 0}), ++cell_starts_[cell + 2];
      }
      by_group_.back().values |= bit, last_tag = link.tag;
    }
    group_starts_.push_back(by_group_.size());

    // A counting sort, in which each start moves to where the next cell begins.
    std::partial_sum(cell_starts_.begin(), cell_starts_.end(), cell_starts_.begin());
    by_cell_.resize(by_group_.size());
    for (int group = 0; group < size(); ++group) {
      for (const auto [cell, own] : CellsOf(group)) by_cell_[cell_starts_[cell + 1]++] = {group, own};
    }
  }

  int size() const { return kinds_.size(); }
  int kind(int group) const { return kinds_[group]; }
  uint32_t forbidden(int cell) const { return forbidden_[cell]; }
  Parts CellsOf(int group) const { return Slice(by_group_, group_starts_, group); }
  Parts GroupsOf(int cell) const { return Slice(by_cell_, cell_starts_, cell); }

 private:
  static Parts Slice(const std::vector<Part>& parts, const std::vector<int32_t>& starts, int i) {
    return {parts.data() + starts[i], parts.data() + starts[i + 1]};
  }

  std::vector<Part> by_group_, by_cell_;
  std::vector<int32_t> group_starts_, cell_starts_;
  std::vector<uint8_t> kinds_;
  std::vector<uint32_t> forbidden_;
};

}  // namespace rmdc
