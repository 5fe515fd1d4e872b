// Lets `rmdc bench` time tdoku on a batch, without charging it a Python call for each puzzle.
#include <cstddef>
#include <cstdint>

using Tdoku = size_t (*)(const char* puzzle, size_t limit, uint32_t configuration, char* solution,
                         size_t* guesses);

// Each puzzle is 81 characters and a terminator.
extern "C" __attribute__((visibility("default"))) void rmdc_count_with_tdoku(Tdoku solve,
                                                                             const char* puzzles,
                                                                             int size, int limit,
                                                                             int32_t* counts) {
  char solution[82];
  size_t guesses;
  for (int64_t i = 0; i < size; ++i)
    counts[i] = solve(puzzles + 82 * i, limit, 0, solution, &guesses);
}
