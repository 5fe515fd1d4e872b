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
using Options = ffi::Dictionary;
using Marks = ffi::BufferR3<ffi::S8>;

template <int W>
int64_t ParamFloats(bool by_kind) {
  return (by_kind ? sizeof(Params<W, true>) : sizeof(Params<W, false>)) / 4;
}

int64_t ParamFloats(int width, bool by_kind) {
  if (width == 16) return ParamFloats<16>(by_kind);
  if (width == 32) return ParamFloats<32>(by_kind);
  return width == 64 ? ParamFloats<64>(by_kind) : -1;
}

// An upper bound on what Block takes, with room to round every piece up to a cache line.
int64_t ScratchFloats(const Job& job) {
  const int64_t nodes = job.graph.padded_nodes, groups = job.graph.padded_groups;
  const int64_t tape = ((6 + job.by_kind) * nodes + 4 * groups) * job.width + nodes + 512;
  const int64_t params = ParamFloats(job.width, job.by_kind);
  const int64_t shared = (8 * nodes + 5 * groups) * job.width + 2 * params + 256;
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
ffi::Error RunBatch(Floats params, Table table, Marks marks, Floats state, int reported,
                    const Options& options, Attach attach) {
  auto option = [&](const char* name) { return *options.get<int32_t>(name); };
  const int steps = option("steps"), groups = option("groups");
  const bool by_kind = option("by_kind");
  static auto& workspaces = *new Workspaces;
  const int64_t boards = marks.dimensions()[0];
  const int cells = marks.dimensions()[1], values = marks.dimensions()[2];
  const int link_count = table.dimensions()[1];
  const Link* links = reinterpret_cast<const Link*>(table.typed_data());
  const int width = state.dimensions().back();
  const bool own_tables = table.dimensions()[0] != 1;
  if (static_cast<int64_t>(params.element_count()) != ParamFloats(width, by_kind) ||
      reported > steps || table.dimensions()[2] != 2 ||
      state.element_count() != marks.element_count() * width ||
      (own_tables && table.dimensions()[0] != boards)) {
    return ffi::Error::InvalidArgument("the fused recurrence was given inconsistent shapes");
  }
  const auto run = !option("portable") && HasAvx2() ? RunAvx2 : RunPortable;
  ParallelFor(boards, 1, option("threads"), [&](int64_t board, int64_t) {
    Workspace workspace = workspaces.Take();
    Job job{};
    job.width = width, job.candidates = cells * values, job.steps = steps, job.reported = reported;
    job.by_kind = by_kind;
    job.graph = workspace.builder.Build(links + own_tables * board * link_count, link_count, groups,
                                        marks.typed_data() + board * job.candidates, cells, values,
                                        by_kind);
    job.params = params.typed_data();
    job.state = state.typed_data() + board * job.candidates * width;
    attach(job, board);
    job.scratch = workspace.Aligned(ScratchFloats(job));
    if (job.graph.nodes) run(job);
    workspaces.Return(std::move(workspace));
  });
  return ffi::Error::Success();
}

ffi::Error Forward(Floats params, Table table, Marks marks, Floats state, Options options,
                   ffi::Result<Floats> new_state, ffi::Result<Floats> heads) {
  auto attach = [&](Job& job, int64_t board) {
    job.new_state = Zeroed(new_state->typed_data(), board, job.candidates * job.width);
    job.heads = Zeroed(heads->typed_data(), board, job.reported * kHeads * job.candidates);
  };
  const int reported = heads->dimensions()[1];
  return RunBatch(params, table, marks, state, reported, options, attach);
}

// Each board gets its own row of d_params, so the sum does not depend on the number of threads.
ffi::Error Backward(Floats params, Table table, Marks marks, Floats state, Floats d_new_state,
                    Floats d_heads, Options options, ffi::Result<Floats> d_params,
                    ffi::Result<Floats> d_state) {
  auto attach = [&](Job& job, int64_t board) {
    job.d_new_state = d_new_state.typed_data() + board * job.candidates * job.width;
    job.d_heads = d_heads.typed_data() + board * job.reported * kHeads * job.candidates;
    job.d_params = Zeroed(d_params->typed_data(), board, params.element_count());
    job.d_state = Zeroed(d_state->typed_data(), board, job.candidates * job.width);
  };
  const int reported = d_heads.dimensions()[1];
  return RunBatch(params, table, marks, state, reported, options, attach);
}

auto Inputs() { return ffi::Ffi::Bind().Arg<Floats>().Arg<Table>().Arg<Marks>().Arg<Floats>(); }

template <typename Binding>
auto WithSettingsAndResults(Binding binding) {
  return std::move(binding).Attrs().template Ret<Floats>().template Ret<Floats>();
}

}  // namespace

#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_recur, Forward, WithSettingsAndResults(Inputs()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(rmdc_recur_backward, Backward,
                              WithSettingsAndResults(Inputs().Arg<Floats>().Arg<Floats>()));
#pragma GCC visibility pop

}  // namespace rmdc::denoiser
