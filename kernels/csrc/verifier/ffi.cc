// The handlers that `kernels/native.py` registers with XLA. `kernels/ops.py` has checked shapes.
#include "xla/ffi/api/ffi.h"

#include "ops.h"

namespace rmdc {
namespace {

namespace ffi = xla::ffi;
using Bytes = ffi::Buffer<ffi::U8>;
using Flags = ffi::Buffer<ffi::PRED>;
using Numbers = ffi::Buffer<ffi::S32>;
using Words = ffi::Buffer<ffi::U32>;
using Options = ffi::Dictionary;

int32_t Get(const Options& options, const char* name) { return *options.get<int32_t>(name); }

template <typename Rows>
Batch Describe(const Options& options, const Numbers& groups, const Rows& rows) {
  const auto shape = groups.dimensions();
  return {rows.dimensions()[0],    groups.typed_data(),     int32_t(shape[shape.size() - 2]),
          int32_t(shape.back()),   shape.size() == 3,       Get(options, "cells"),
          Get(options, "values"),  Get(options, "sudoku9"), Get(options, "links"),
          Get(options, "hidden_cells"), Get(options, "threads")};
}

const uint32_t* OrNull(const Words& allowed) {
  return allowed.element_count() ? allowed.typed_data() : nullptr;
}

ffi::Error RunCheck(Options options, Numbers groups, Bytes boards, Bytes clues,
                    ffi::Result<Flags> verdicts) {
  Check(Describe(options, groups, boards), boards.typed_data(), clues.typed_data(),
        verdicts->typed_data());
  return ffi::Error::Success();
}

ffi::Error RunLegalSets(Options options, Numbers groups, Bytes boards,
                        ffi::Result<Words> candidates) {
  LegalSets(Describe(options, groups, boards), boards.typed_data(), candidates->typed_data());
  return ffi::Error::Success();
}

ffi::Error RunPropagate(Options options, Numbers groups, Bytes boards, Words allowed,
                        ffi::Result<Words> candidates, ffi::Result<Flags> contradictions) {
  Propagate(Describe(options, groups, boards), boards.typed_data(), OrNull(allowed),
            Get(options, "hidden"), candidates->typed_data(), contradictions->typed_data());
  return ffi::Error::Success();
}

ffi::Error RunSolve(Options options, Numbers groups, Bytes boards, Words allowed,
                    ffi::Result<Numbers> counts, ffi::Result<Bytes> solutions,
                    ffi::Result<Numbers> guesses) {
  Solve(Describe(options, groups, boards),
        {boards.typed_data(), OrNull(allowed), counts->typed_data(), solutions->typed_data(),
         guesses->typed_data(), Get(options, "limit"), Get(options, "budget"),
         Get(options, "reference_rule") != 0});
  return ffi::Error::Success();
}

ffi::Error RunFill(Options options, Numbers groups, Words seeds, ffi::Result<Bytes> boards) {
  Fill(Describe(options, groups, seeds), {seeds.typed_data(), boards->typed_data(),
                                          Get(options, "budget"), Get(options, "attempts")});
  return ffi::Error::Success();
}

ffi::Error RunMinimise(Options options, Numbers groups, Bytes boards, Numbers orders,
                       ffi::Result<Bytes> puzzles) {
  Minimise(Describe(options, groups, boards), {boards.typed_data(), orders.typed_data(),
                                               puzzles->typed_data(), Get(options, "budget")});
  return ffi::Error::Success();
}

auto WithGroups() { return ffi::Ffi::Bind().Attrs().Arg<Numbers>(); }

}  // namespace

#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_ffi_check, RunCheck,
                              WithGroups().Arg<Bytes>().Arg<Bytes>().Ret<Flags>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_ffi_legal_sets, RunLegalSets,
                              WithGroups().Arg<Bytes>().Ret<Words>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_ffi_propagate, RunPropagate,
                              WithGroups().Arg<Bytes>().Arg<Words>().Ret<Words>().Ret<Flags>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    rmdc_ffi_solve, RunSolve,
    WithGroups().Arg<Bytes>().Arg<Words>().Ret<Numbers>().Ret<Bytes>().Ret<Numbers>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_ffi_fill, RunFill, WithGroups().Arg<Words>().Ret<Bytes>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_ffi_minimise, RunMinimise,
                              WithGroups().Arg<Bytes>().Arg<Numbers>().Ret<Bytes>());
#pragma GCC visibility pop

}  // namespace rmdc
