// One round of inference on many 9x9 boards at once, a board in each lane of a vector.
#pragma once

#include "bitboard.h"

namespace rmdc {
namespace {

#ifdef __AVX2__
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Lanes = uint32_t __attribute__((vector_size(4 * kLanes)));

// A bit for each lane that is not zero.
inline uint32_t NonZero(Lanes words) {
  const auto is_zero = words == 0;
#if defined(__AVX2__)
  return _mm256_movemask_ps(__m256(is_zero)) ^ 0xFF;
#elif defined(__SSE2__)
  return _mm_movemask_ps(__m128(is_zero)) ^ 0xF;
#elif defined(__aarch64__)
  return vaddvq_u32(~Lanes(is_zero) & Lanes{1, 2, 4, 8});
#else
  uint32_t lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) lanes |= ~is_zero[lane] & 1 << lane;
  return lanes;
#endif
}

// Every cell of each row that has any of `cells`.
template <typename Word>
inline Word RowsWith(Word cells) {
  const Word carries = (cells + kBand) & kCarries;
  return carries - (carries >> 9);
}

// All but the first cell of each row: adding kBand takes one from each row, and never borrows.
inline Lanes LaterInRow(Lanes cells) { return cells & (cells + kBand); }

inline Lanes AloneInRow(Lanes cells) { return cells & ~RowsWith(LaterInRow(cells)); }

// Each row takes the cells of the next, cyclically. Bits 30 and 31 are left dirty.
inline Lanes NextRow(Lanes cells) { return cells >> 10 | cells << 20; }

// Bit (row b, column c) says whether band b has any cell in column c.
inline Lanes ColumnsByBand(const Lanes (&w)[3]) {
  return ((w[0] | w[0] >> 10 | w[0] >> 20) & kRow) |
         ((w[1] | w[1] << 10 | w[1] >> 10) & kRow << 10) |
         ((w[2] | w[2] << 10 | w[2] << 20) & kRow << 20);
}

// One row of `cells`, copied to all three.
inline Lanes RepeatRow(Lanes cells, int row) { return (cells >> 10 * row & kRow) * kRowStarts; }

// `matrices` is three 3x3 matrices, whose columns are `step` bits apart. An entry is of use only
// if the other two rows can take the other two columns. Row r of the result says so for row r-1.
template <int step>
inline Lanes CompletesPermutation(Lanes matrices) {
  constexpr uint32_t first = step == 1 ? kTriadStarts : 7 * kRowStarts, last = first << 2 * step;
  const Lanes next = (matrices >> step & (kBand ^ last)) | (matrices << 2 * step & last);
  const Lanes previous = (matrices << step & (kBand ^ first)) | (matrices >> 2 * step & first);
  return (next & NextRow(previous)) | (previous & NextRow(next));
}

// Within a band, a digit pairs the three rows with the three boxes.
inline void PairRowsWithBoxes(Lanes (&w)[3]) {
  const Lanes triads = ((w[0] | w[0] >> 1 | w[0] >> 2) & kTriadStarts) |
                       ((w[1] | w[1] << 1 | w[1] >> 1) & kTriadStarts << 1) |
                       ((w[2] | w[2] << 1 | w[2] << 2) & kTriadStarts << 2);
  const Lanes useful = NextRow(CompletesPermutation<3>(triads));
  for (int band = 0; band < 3; ++band) w[band] &= (useful >> band & kTriadStarts) * 7;
}

// Within a stack, a digit pairs the three columns with the three boxes.
inline void PairColumnsWithBoxes(Lanes (&w)[3]) {
  const Lanes useful = CompletesPermutation<1>(ColumnsByBand(w));
  for (int band = 0; band < 3; ++band) w[band] &= RepeatRow(useful, (band + 1) % 3);
}

struct Findings {
  Lanes broken = {};   // Not zero: a contradiction.
  Lanes clashes = {};  // The same, but only if the round changed nothing.
};

// A rule narrows one digit's cells `w`, given the cells that other digits may take. It returns in
// `placed` the cells that the digit must take.

// Singles and locked candidates. Once rows and columns are paired with boxes, every hidden single
// is alone in its row, and a digit that is alone in its row has left its box and column.
struct LockedCandidates {
  static constexpr bool kIsReference = false;

  static void Narrow(Lanes (&w)[3], const Lanes (&others)[3], Lanes (&placed)[3], Findings& found) {
    for (int band = 0; band < 3; ++band) {
      const Lanes naked = w[band] & ~others[band];
      found.broken |= LaterInRow(naked);
      w[band] &= ~(RowsWith(naked) & others[band]);
    }
    PairRowsWithBoxes(w);
    PairColumnsWithBoxes(w);
    for (int band = 0; band < 3; ++band) placed[band] = AloneInRow(w[band]);
    found.broken |= Lanes(w[0] == 0) | Lanes(w[1] == 0) | Lanes(w[2] == 0);
  }
};

// Naked and hidden singles and nothing more: the reference rule.
struct Singles {
  static constexpr bool kIsReference = true;

  static Lanes Any(Lanes x, int step) { return x | x >> step | x >> 2 * step; }
  static Lanes Several(Lanes x, int step) {
    return (x & x >> step) | ((x | x >> step) & x >> 2 * step);
  }
  // From marks on boxes and on columns, to marks on (band, column).
  static Lanes Spread(Lanes boxes, Lanes columns) {
    return (boxes & kTriadStarts) * 7 | RepeatRow(columns, 0);
  }

  static void Narrow(Lanes (&w)[3], const Lanes (&others)[3], Lanes (&placed)[3], Findings& found) {
    const Lanes once = ColumnsByBand(w);
    Lanes twice = {};
    for (int band = 0; band < 3; ++band) twice |= (Several(w[band], 10) & kRow) << 10 * band;
    const Lanes open_boxes = Any(twice, 1) | Several(once, 1);
    const Lanes open_columns = Any(twice, 10) | Several(once, 10);
    const Lanes hidden = Spread(~open_boxes, ~open_columns);
    found.broken |= (~Any(once, 1) & kTriadStarts) | (~Any(once, 10) & kRow);
    for (int band = 0; band < 3; ++band) {
      found.broken |= ~(w[band] + kBand) & kCarries;
      placed[band] = AloneInRow(w[band]) | (w[band] & (~others[band] | RepeatRow(hidden, band)));
      found.broken |= LaterInRow(placed[band]);
    }
    const Lanes taken = ColumnsByBand(placed);
    const Lanes taken_boxes = Any(taken, 1), taken_columns = Any(taken, 10);
    found.clashes |=
        (taken_boxes & open_boxes & kTriadStarts) | (taken_columns & open_columns & kRow);
    const Lanes seen = Spread(taken_boxes, taken_columns);
    for (int band = 0; band < 3; ++band) {
      w[band] = placed[band] | (w[band] & ~(RepeatRow(seen, band) | RowsWith(placed[band])));
    }
  }
};

struct LaneBoards {
  Bitboards<Lanes> candidates = {};
  // The cells that each digit took in the last round, which the digits before it have yet to leave.
  Bitboards<Lanes> placed = {};
  Lanes is_continuing = {};  // Zero where a lane has new candidates, so that `placed` is stale.
};

struct RoundResult {
  uint32_t changed, contradicted;  // A bit for each lane.
};

// Narrows the digits in turn, each seeing what those before it found.
template <typename Rule>
inline RoundResult Round(LaneBoards& boards) {
  Lanes later[9][3], taken[3] = {}, earlier[3] = {}, changes = {};
  for (int band = 0; band < 3; ++band) {
    Lanes cells = {};
    for (int d = 8; d >= 0; --d) {
      later[d][band] = cells;
      cells |= boards.candidates.digit[d][band];
      taken[band] |= boards.placed.digit[d][band];
    }
    taken[band] &= boards.is_continuing;
  }
  Findings found;
  for (int d = 0; d < 9; ++d) {
    Lanes w[3], others[3], placed[3];
    for (int band = 0; band < 3; ++band) {
      taken[band] ^= boards.placed.digit[d][band] & boards.is_continuing;
      w[band] = boards.candidates.digit[d][band] & ~taken[band];
      others[band] = earlier[band] | later[d][band];
    }
    Rule::Narrow(w, others, placed, found);
    for (int band = 0; band < 3; ++band) {
      changes |= w[band] ^ boards.candidates.digit[d][band];
      // Only the reference rule must not guess while an earlier digit has a cell to leave.
      if (Rule::kIsReference) changes |= placed[band] & earlier[band];
      boards.candidates.digit[d][band] = w[band];
      boards.placed.digit[d][band] = placed[band];
      earlier[band] |= w[band];
      taken[band] |= placed[band];
    }
  }
  boards.is_continuing = ~Lanes{};
  found.broken |= (earlier[0] & earlier[1] & earlier[2]) ^ kBand;
  const uint32_t changed = NonZero(changes);
  return {changed, NonZero(found.broken) | (NonZero(found.clashes) & ~changed)};
}

}  // namespace
}  // namespace rmdc
