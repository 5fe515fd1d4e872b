// The XLA custom calls of the fused recurrence: shapes, memory and threads.
#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "graph.h"
#include "job.h"
#include "parallel.h"
#include "xla/ffi/api/ffi.h"

namespace rmdc::denoiser {
namespace {

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;
using Table = ffi::BufferR3<ffi::S32>;
using Marks = ffi::BufferR3<ffi::S8>;

int64_t ParamFloats(int width) {
  if (width == 16) return sizeof(Params<16>) / 4;
  if (width == 32) return sizeof(Params<32>) / 4;
  return width == 64 ? sizeof(Params<64>) / 4 : -1;
}

// An upper bound on what Block takes, with room to round every piece up to a cache line.
int64_t ScratchFloats(const Job& job) {
  const int64_t nodes = job.graph.padded_nodes, groups = job.graph.padded_groups;
  const int64_t tape = (6 * nodes + 4 * groups) * job.width + nodes + 512;
  const int64_t shared = (7 * nodes + 5 * groups) * job.width + 2 * ParamFloats(job.width) + 256;
  return shared + tape * (job.d_params ? job.steps : 1);
}

struct Workspace {
  GraphBuilder builder;
  std::vector<float> memory;

  float* Aligned(size_t floats) {
    if (memory.size() < floats + 16) memory.resize(floats + 16);
    void* start = memory.data();
    size_t bytes = 4 * memory.size();
    return static_cast<float*>(std::align(64, 4 * floats, start, bytes));
  }
};

// Workspaces outlive the threads that use them: fresh pages would cost more than a window does.
class Workspaces {
 public:
  Workspace Take() {
    std::lock_guard lock(mutex_);
    if (idle_.empty()) return {};
    Workspace workspace = std::move(idle_.back());
    idle_.pop_back();
    return workspace;
  }
  void Return(Workspace workspace) {
    std::lock_guard lock(mutex_);
    idle_.push_back(std::move(workspace));
  }

 private:
  std::mutex mutex_;
  std::vector<Workspace> idle_;
};

bool HasAvx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

float* Zeroed(float* all, int64_t board, int64_t floats) {
  std::fill_n(all + board * floats, floats, 0.f);
  return all + board * floats;
}

// Runs every board; attach(job, board) points the job at that board's other buffers.
template <typename Attach>
ffi::Error RunBatch(Floats params, Table table, Marks marks, Floats state, int steps, int reported,
                    int threads, bool portable, Attach attach) {
  static auto& workspaces = *new Workspaces;
  const int64_t boards = marks.dimensions()[0];
  const int cells = marks.dimensions()[1], values = marks.dimensions()[2];
  const int groups = table.dimensions()[1], members = table.dimensions()[2];
  const int width = state.dimensions().back();
  const bool own_tables = table.dimensions()[0] != 1;
  if (static_cast<int64_t>(params.element_count()) != ParamFloats(width) || reported > steps ||
      state.element_count() != marks.element_count() * width ||
      (own_tables && table.dimensions()[0] != boards)) {
    return ffi::Error::InvalidArgument("the fused recurrence was given inconsistent shapes");
  }
  const auto run = !portable && HasAvx2() ? RunAvx2 : RunPortable;
  ParallelFor(boards, 1, threads, [&](int64_t board, int64_t) {
    Workspace workspace = workspaces.Take();
    Job job{};
    job.width = width, job.candidates = cells * values, job.steps = steps, job.reported = reported;
    job.graph = workspace.builder.Build(
        table.typed_data() + own_tables * board * groups * members, groups, members,
        marks.typed_data() + board * job.candidates, cells, values);
    job.params = params.typed_data();
    job.state = state.typed_data() + board * job.candidates * width;
    attach(job, board);
    job.scratch = workspace.Aligned(ScratchFloats(job));
    if (job.graph.nodes) run(job);
    workspaces.Return(std::move(workspace));
  });
  return ffi::Error::Success();
}

ffi::Error Forward(Floats params, Table table, Marks marks, Floats state, int32_t steps,
                   int32_t threads, bool portable, ffi::Result<Floats> new_state,
                   ffi::Result<Floats> heads) {
  auto attach = [&](Job& job, int64_t board) {
    job.new_state = Zeroed(new_state->typed_data(), board, job.candidates * job.width);
    job.heads = Zeroed(heads->typed_data(), board, job.reported * kHeads * job.candidates);
  };
  const int reported = heads->dimensions()[1];
  return RunBatch(params, table, marks, state, steps, reported, threads, portable, attach);
}

// Each board gets its own row of d_params, so the sum does not depend on the number of threads.
ffi::Error Backward(Floats params, Table table, Marks marks, Floats state, Floats d_new_state,
                    Floats d_heads, int32_t steps, int32_t threads, bool portable,
                    ffi::Result<Floats> d_params, ffi::Result<Floats> d_state) {
  auto attach = [&](Job& job, int64_t board) {
    job.d_new_state = d_new_state.typed_data() + board * job.candidates * job.width;
    job.d_heads = d_heads.typed_data() + board * job.reported * kHeads * job.candidates;
    job.d_params = Zeroed(d_params->typed_data(), board, params.element_count());
    job.d_state = Zeroed(d_state->typed_data(), board, job.candidates * job.width);
  };
  const int reported = d_heads.dimensions()[1];
  return RunBatch(params, table, marks, state, steps, reported, threads, portable, attach);
}

auto Inputs() { return ffi::Ffi::Bind().Arg<Floats>().Arg<Table>().Arg<Marks>().Arg<Floats>(); }

template <typename Binding>
auto WithSettingsAndResults(Binding binding) {
  return std::move(binding)
      .template Attr<int32_t>("steps")
      .template Attr<int32_t>("threads")
      .template Attr<bool>("portable")
      .template Ret<Floats>()
      .template Ret<Floats>();
}

}  // namespace

#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_recur, Forward, WithSettingsAndResults(Inputs()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_recur_backward, Backward,
                              WithSettingsAndResults(Inputs().Arg<Floats>().Arg<Floats>()));
#pragma GCC visibility pop

}  // namespace rmdc::denoiser
