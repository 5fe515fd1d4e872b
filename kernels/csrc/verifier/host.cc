// The entry points that `kernels/host.py` calls through ctypes.
#include "ops.h"

#pragma GCC visibility push(default)
extern "C" {

int rmdc_uses_avx2() { return rmdc::UsesAvx2(); }

void rmdc_check(const rmdc::Batch* batch, const uint8_t* boards, const uint8_t* clues,
                bool* verdicts) {
  rmdc::Check(*batch, boards, clues, verdicts);
}

void rmdc_solve(const rmdc::Batch* batch, const uint8_t* boards, int32_t* counts,
                uint8_t* solutions, int32_t* guesses, int limit, int budget, int reference_rule) {
  rmdc::Solve(*batch,
              {boards, nullptr, counts, solutions, guesses, limit, budget, reference_rule != 0});
}

}  // extern "C"
#pragma GCC visibility pop
