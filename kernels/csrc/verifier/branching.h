// Where to guess when inference stalls on a 9x9 board.
#pragma once

#include "bitboard.h"

namespace rmdc {
namespace {

// The cells of each band that have several candidates, and those that have exactly two.
template <typename Word>
struct OpenCells {
  Word all[3], pairs[3];
};

template <typename Word>
inline OpenCells<Word> FindOpenCells(const Bitboards<Word>& candidates) {
  OpenCells<Word> open;
  for (int band = 0; band < 3; ++band) {
    Word one = {}, two = {}, three = {};
    for (int d = 0; d < 9; ++d) {
      const Word cells = candidates.digit[d][band];
      three |= two & cells, two |= one & cells, one |= cells;
    }
    open.all[band] = two, open.pairs[band] = two & ~three;
  }
  return open;
}

inline uint32_t DigitsAt(const Grid& grid, Cell cell) {
  uint32_t digits = 0;
  for (int d = 0; d < 9; ++d) digits |= (grid.digit[d][cell.band] >> cell.bit & 1) << d;
  return digits;
}

// The open cells that have the fewest candidates.
inline void FindFewest(const Grid& grid, const OpenCells<uint32_t>& open, uint32_t (&cells)[3]) {
  if (open.pairs[0] | open.pairs[1] | open.pairs[2]) {
    for (int band = 0; band < 3; ++band) cells[band] = open.pairs[band];
    return;
  }
  uint32_t counts[4][3] = {};  // A binary number for each cell, one plane for each of its bits.
  for (int band = 0; band < 3; ++band) {
    cells[band] = open.all[band];
    for (int d = 0; d < 9; ++d) {
      uint32_t carry = grid.digit[d][band];
      for (auto& plane : counts) plane[band] ^= carry, carry &= ~plane[band];
    }
  }
  for (int bit = 3; bit >= 0; --bit) {
    const uint32_t (&plane)[3] = counts[bit];
    if ((cells[0] & ~plane[0]) | (cells[1] & ~plane[1]) | (cells[2] & ~plane[2])) {
      for (int band = 0; band < 3; ++band) cells[band] &= ~plane[band];
    }
  }
}

inline Cell FirstWithFewest(const Grid& grid, const OpenCells<uint32_t>& open) {
  uint32_t cells[3];
  FindFewest(grid, open, cells);
  const int band = cells[0] ? 0 : cells[1] ? 1 : 2;
  return {band, __builtin_ctz(cells[band])};
}

// Of the cells with the fewest candidates, the one that sees the most open cells. On hard puzzles
// this halves the guesses; finer scores saved fewer rounds than they cost.
inline Cell MostSeenWithFewest(const Grid& grid, const OpenCells<uint32_t>& open) {
  uint32_t cells[3], best = 0;
  FindFewest(grid, open, cells);
  for (int band = 0; band < 3; ++band) {
    const uint64_t elsewhere = open.all[(band + 1) % 3] | uint64_t{open.all[(band + 2) % 3]} << 32;
    for (uint32_t rest = cells[band]; rest; rest &= rest - 1) {
      const int bit = __builtin_ctz(rest);
      const uint32_t seen = __builtin_popcount(open.all[band] & kTables.row_and_box[bit]) +
                            __builtin_popcountll(elsewhere & kTables.column_twice[bit]);
      const uint32_t score = seen << 7 | band << 5 | bit;
      best = score > best ? score : best;
    }
  }
  return {int(best >> 5 & 3), int(best & 31)};
}

}  // namespace
}  // namespace rmdc
