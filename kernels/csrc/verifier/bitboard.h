// A 9x9 board's candidates as 27 words: one for each digit in each band of three rows.
//
// A word holds its rows at bits 0, 10 and 20. The spare bit above each row catches carries, so
// that one addition tests three rows.
//
// This header, and those that include it, are compiled once for each instruction set. They keep
// to unnamed namespaces and use no library templates, or the linker could hand an AVX2 copy of a
// function to the portable build.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace rmdc {
namespace {

constexpr uint32_t kRow = 0x1FF;
constexpr uint32_t kRowStarts = 1 | 1 << 10 | 1 << 20;
constexpr uint32_t kBand = kRow * kRowStarts;
constexpr uint32_t kCarries = kRowStarts << 9;
constexpr uint32_t kTriadStarts = 0111 * kRowStarts;  // A triad is where a row meets a box.

template <typename Word>
struct Bitboards {
  Word digit[9][3];
};
using Grid = Bitboards<uint32_t>;

struct Cell {
  int band, bit;
};

constexpr Cell CellAt(int index) { return {index / 27, index % 27 + index % 27 / 9}; }

// Masks of a cell's peers, by its bit.
struct Tables {
  uint32_t row_and_box[32] = {};
  uint64_t column_twice[32] = {};  // Once in each half, to cover two bands.

  constexpr Tables() {
    for (int row = 0; row < 3; ++row) {
      for (int column = 0; column < 9; ++column) {
        row_and_box[10 * row + column] = kRow << 10 * row | 7 * kRowStarts << column / 3 * 3;
        column_twice[10 * row + column] = (kRowStarts | uint64_t{kRowStarts} << 32) << column;
      }
    }
  }
};
constexpr Tables kTables;

// A bit for each of 16 bytes that equals `value`.
#ifdef __SSE2__
using Bytes = __m128i;
inline uint32_t Matches(Bytes bytes, int value) {
  return _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(value)));
}
#elif defined(__aarch64__)
using Bytes = uint8x16_t;
inline uint32_t Matches(Bytes bytes, int value) {
  const Bytes places = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  const Bytes bits = vceqq_u8(bytes, vdupq_n_u8(value)) & places;
  return vaddv_u8(vget_low_u8(bits)) | vaddv_u8(vget_high_u8(bits)) << 8;
}
#endif

// The clues of a board. A byte above 9 fills its cell with no digit, which is a contradiction.
struct Clues {
  uint32_t digit[9][3], blank[3];

  void Read(const uint8_t* board) {
#if defined(__SSE2__) || defined(__aarch64__)
    for (int band = 0; band < 3; ++band, board += 27) {
      Bytes head, tail;
      std::memcpy(&head, board, 16), std::memcpy(&tail, board + 11, 16);
      auto cells_with = [&](int value) {
        uint32_t cells = Matches(head, value) | Matches(tail, value) << 11;
        cells += cells & ~0u << 18;  // Open the gaps for the carries.
        return cells + (cells & ~0u << 9);
      };
      blank[band] = cells_with(0);
      for (int d = 0; d < 9; ++d) digit[d][band] = cells_with(d + 1);
    }
#else
    *this = {};
    for (int index = 0; index < 81; ++index) {
      const Cell cell = CellAt(index);
      if (board[index] > 9) continue;
      (board[index] ? digit[board[index] - 1] : blank)[cell.band] |= 1u << cell.bit;
    }
#endif
  }

  Grid Candidates() const {
    Grid grid;
    for (int d = 0; d < 9; ++d) {
      for (int band = 0; band < 3; ++band) grid.digit[d][band] = digit[d][band] | blank[band];
    }
    return grid;
  }
};

inline void KeepOnly(const uint32_t* allowed, Grid& grid) {
  for (int index = 0; index < 81; ++index) {
    const Cell cell = CellAt(index);
    for (uint32_t barred = ~allowed[index] & 0x1FF; barred; barred &= barred - 1) {
      grid.digit[__builtin_ctz(barred)][cell.band] &= ~(1u << cell.bit);
    }
  }
}

inline void WriteSolution(const Grid& solved, uint8_t* board) {
  for (int d = 0; d < 9; ++d) {
    for (int band = 0; band < 3; ++band) {
      uint32_t cells = solved.digit[d][band];
      for (int row = 0; row < 3; ++row, cells &= cells - 1) {
        board[27 * band + __builtin_ctz(cells) - row] = d + 1;
      }
    }
  }
}

}  // namespace
}  // namespace rmdc
