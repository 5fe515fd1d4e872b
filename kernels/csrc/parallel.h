// Splits a batch over threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace rmdc {

// Calls work(begin, end) on pieces of [0, count), each at most `piece` long. Threads take the
// next piece as they finish, so one slow piece holds up no other.
template <typename Work>
void ParallelFor(int64_t count, int64_t piece, int threads, Work work) {
  std::atomic<int64_t> next{0};
  auto drain = [&] {
    for (int64_t at; (at = next.fetch_add(piece)) < count;) work(at, std::min(at + piece, count));
  };
  const int64_t pieces = (count + piece - 1) / piece;
  std::vector<std::thread> others;
  for (int64_t i = 1; i < std::min<int64_t>(threads, pieces); ++i) others.emplace_back(drain);
  drain();
  for (std::thread& other : others) other.join();
}

}  // namespace rmdc
