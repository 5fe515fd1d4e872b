// The counter hash behind `fill`, as in `kernels/xla.py`.
#pragma once

#include <cstdint>

namespace rmdc {
namespace {  // Each instruction set compiles its own copy.

// MurmurHash3's finaliser.
inline uint32_t Mix(uint32_t word) {
  word = (word ^ word >> 16) * 0x85EBCA6Bu;
  word = (word ^ word >> 13) * 0xC2B2AE35u;
  return word ^ word >> 16;
}

// One of the set bits of `options`.
inline uint32_t HashedChoice(uint32_t options, const uint32_t* seed, uint32_t counter) {
  const uint32_t random = Mix(Mix(Mix(counter) ^ seed[0]) ^ seed[1]) >> 16;
  for (int rank = random * __builtin_popcount(options) >> 16; rank; --rank) options &= options - 1;
  return options & -options;
}

}  // namespace
}  // namespace rmdc
