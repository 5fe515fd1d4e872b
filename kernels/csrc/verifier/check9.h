// `check` for plain 9x9 Sudoku. It shares nothing with the solvers, whose answers it judges.
#pragma once

#include <cstdint>

namespace rmdc {

inline bool CheckSudoku9(const uint8_t* board, const uint8_t* clues) {
  uint8_t is_wrong = 0;
  for (int cell = 0; cell < 81; ++cell) {
    is_wrong |= (board[cell] > 9) | ((clues[cell] != 0) & (clues[cell] != board[cell]));
  }
  if (is_wrong) return false;

  // Nine cells that hold all nine digits hold each once.
  static constexpr uint32_t kBit[10] = {0, 1, 2, 4, 8, 16, 32, 64, 128, 256};
  uint32_t in_every_group = 0x1FF, columns[9] = {};
  for (int band = 0; band < 3; ++band) {
    uint32_t boxes[3] = {};
    for (int row = 0; row < 3; ++row, board += 9) {
      uint32_t in_row = 0;
      for (int column = 0; column < 9; ++column) {
        const uint32_t bit = kBit[board[column]];
        in_row |= bit, columns[column] |= bit, boxes[column / 3] |= bit;
      }
      in_every_group &= in_row;
    }
    for (uint32_t box : boxes) in_every_group &= box;
  }
  for (uint32_t column : columns) in_every_group &= column;
  return in_every_group == 0x1FF;
}

}  // namespace rmdc
