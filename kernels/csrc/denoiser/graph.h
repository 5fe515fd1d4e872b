// Lists a board's open candidates and their groups. Settled candidates cost the block nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "job.h"
#include "links.h"

namespace rmdc::denoiser {

class GraphBuilder {
 public:
  // With `by_kind`, a group that no choice among the open candidates can break is left out.
  Graph Build(const Link* links, int link_count, int groups, const int8_t* marks, int cells,
              int values, bool by_kind) {
    const int candidates = cells * values;
    tallies_.assign(groups, Tally{});
    last_.assign(candidates, -1), earlier_.resize(link_count);
    // Backwards, so that each candidate's chain of links comes out in the table's order.
    for (int i = link_count - 1; i >= 0; --i) {
      const Link link = links[i];
      if (!link.IsWithin(candidates) || link.group() >= groups || link.kind() == kNone) continue;
      const int8_t mark = marks[link.candidate];
      tallies_[link.group()].Count(mark);
      if (mark == kOpen) earlier_[i] = last_[link.candidate], last_[link.candidate] = i;
    }

    candidate_.clear(), links_.clear(), kind_.clear(), chosen_.clear();
    first_link_.assign(1, 0);
    for (int first = 0; first < candidates; first += values) {
      Tally cell;
      for (int v = 0; v < values; ++v) cell.Count(marks[first + v]);
      for (int candidate = first; candidate < first + values; ++candidate) {
        if (marks[candidate] != kOpen) continue;
        candidate_.push_back(candidate);
        Join(cell, kExactlyOne);
        for (int i = last_[candidate]; i >= 0; i = earlier_[i]) {
          Tally& tally = tallies_[links[i].group()];
          if (!by_kind || !tally.IsSafe(links[i].kind())) Join(tally, links[i].kind());
        }
        first_link_.push_back(links_.size());
      }
    }
    const int nodes = candidate_.size();
    const int padded_nodes = Padded(nodes), padded_groups = Padded(kind_.size());
    first_link_.resize(padded_nodes + 1, links_.size());
    kind_.resize(padded_groups, kExactlyOne);
    chosen_.resize(padded_groups);
    return {nodes,         padded_nodes, padded_groups,  candidate_.data(), first_link_.data(),
            links_.data(), kind_.data(), chosen_.data()};
  }

 private:
  struct Tally {
    int32_t open = 0, chosen = 0, row = -1;
    void Count(int8_t mark) { open += mark == kOpen, chosen += mark == kChosen; }
    bool IsSafe(int kind) const {
      return (kind == kAtLeastOne && chosen) || (kind == kAtMostOne && open + chosen < 2);
    }
  };

  static int Padded(int rows) { return (rows + kTileRows - 1) / kTileRows * kTileRows; }

  void Join(Tally& tally, int kind) {
    if (tally.row < 0) {
      tally.row = kind_.size();
      kind_.push_back(kind);
      chosen_.push_back(tally.chosen);
    }
    links_.push_back(tally.row);
  }

  std::vector<Tally> tallies_;
  std::vector<int32_t> last_, earlier_, candidate_, first_link_, links_, kind_;
  std::vector<float> chosen_;
};

}  // namespace rmdc::denoiser
