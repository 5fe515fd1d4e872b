// Lists a board's open candidates and their groups. Settled candidates cost the block nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "job.h"

namespace rmdc::denoiser {

class GraphBuilder {
 public:
  // `table` is [groups, members] of cells; anything that is not a cell is padding.
  Graph Build(const int32_t* table, int groups, int members, const int8_t* marks, int cells,
              int values) {
    groups_of_cell_.resize(cells);
    for (auto& list : groups_of_cell_) list.clear();
    // Tally c is cell c's own group; tally cells + g * values + v is value v in group g.
    tallies_.assign(cells + groups * values, Tally{});
    for (int cell = 0; cell < cells; ++cell) {
      for (int v = 0; v < values; ++v) tallies_[cell].Count(marks[cell * values + v]);
    }
    for (int group = 0; group < groups; ++group) {
      const int first = cells + group * values;
      for (int member = 0; member < members; ++member) {
        const int cell = table[group * members + member];
        if (cell < 0 || cell >= cells) continue;
        groups_of_cell_[cell].push_back(first);
        for (int v = 0; v < values; ++v) tallies_[first + v].Count(marks[cell * values + v]);
      }
    }

    candidate_.clear(), links_.clear(), kind_.clear(), chosen_.clear();
    first_link_.assign(1, 0);
    for (int cell = 0; cell < cells; ++cell) {
      for (int v = 0; v < values; ++v) {
        if (marks[cell * values + v] != kOpen) continue;
        candidate_.push_back(cell * values + v);
        Link(tallies_[cell], values);
        for (int first : groups_of_cell_[cell]) Link(tallies_[first + v], values);
        first_link_.push_back(links_.size());
      }
    }
    const int nodes = candidate_.size();
    const int padded_nodes = Padded(nodes), padded_groups = Padded(kind_.size());
    first_link_.resize(padded_nodes + 1, links_.size());
    kind_.resize(padded_groups);
    chosen_.resize(padded_groups);
    return {nodes,         padded_nodes, padded_groups,  candidate_.data(), first_link_.data(),
            links_.data(), kind_.data(), chosen_.data()};
  }

 private:
  struct Tally {
    int32_t size = 0, chosen = 0, row = -1;
    void Count(int8_t mark) { ++size, chosen += mark == kChosen; }
  };

  static int Padded(int rows) { return (rows + kTileRows - 1) / kTileRows * kTileRows; }

  void Link(Tally& tally, int values) {
    if (tally.row < 0) {
      tally.row = kind_.size();
      kind_.push_back(tally.size != values);
      chosen_.push_back(tally.chosen);
    }
    links_.push_back(tally.row);
  }

  std::vector<std::vector<int32_t>> groups_of_cell_;
  std::vector<Tally> tallies_;
  std::vector<int32_t> candidate_, first_link_, links_, kind_;
  std::vector<float> chosen_;
};

}  // namespace rmdc::denoiser
