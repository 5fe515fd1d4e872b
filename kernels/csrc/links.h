// The rows of `kernels/links.py`, which both libraries read.
#pragma once

#include <cstdint>

namespace rmdc {

enum Kind { kNone = 0, kAtMostOne = 1, kAtLeastOne = 2, kExactlyOne = 3 };

struct Link {
  int32_t candidate, tag;

  int group() const { return tag >> 2; }
  int kind() const { return tag & 3; }
  // Traced tables are not checked, so anything that names no candidate counts as padding.
  bool IsWithin(int64_t candidates) const { return 0 <= candidate && candidate < candidates && tag >= 0; }
};

}  // namespace rmdc
