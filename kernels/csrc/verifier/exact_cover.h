// A slow but stubborn 9x9 search, for boards on which guessing at the fewest candidates gets lost.
//
// A nearly blank board can hide a small contradiction, such as three digits with two cells between
// them, under millions of guesses that have nothing to do with it. This search counts where it
// fails, and restarts from there.
#pragma once

#include <cstdint>

namespace rmdc {

struct CoverOutcome {
  int32_t count, guesses;
  bool has_solution;
};

// Boards are laid out as in `bitboard.h`.
CoverOutcome CoverSearch(const uint32_t (&candidates)[9][3], int32_t limit, int32_t budget,
                         uint32_t (&solution)[9][3]);

}  // namespace rmdc
