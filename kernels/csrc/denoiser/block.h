// The equivariant block of rmdc/nets/equivariant.py, forward and backward, on one board.
#pragma once

#include <cstring>

#include "job.h"
#include "links.h"
#include "vectors.h"

namespace rmdc::denoiser {
namespace {

constexpr float kTotalFloor = 0.1f, kRivalGain = 0.25f, kNormEpsilon = 1e-6f;
constexpr float kLift = 1 - kTotalFloor;

// Hands out pieces of the scratch memory.
struct Arena {
  float* next;
  float* Take(int64_t floats) {
    float* piece = next;
    next += (floats + 15) / 16 * 16;
    return piece;
  }
};

template <int W, bool kByKind>
class Block {
  using Weights = Params<W, kByKind>;
  static constexpr int H = Weights::H, R = Weights::R;

  // What one application computes, and its backward pass reads.
  struct Tape {
    float *root, *total, *heard, *group_hidden, *rivals, *hidden, *unit, *inverse_norm, *state;
  };

 public:
  explicit Block(const Job& job)
      : job_(job),
        graph_(job.graph),
        nodes_(graph_.padded_nodes),
        groups_(graph_.padded_groups),
        arena_{job.scratch} {
    // Copied so that the weights are aligned.
    p_ = static_cast<const Weights*>(
        std::memcpy(arena_.Take(sizeof(Weights) / 4), job.params, sizeof(Weights)));
    answer_ = arena_.Take(groups_ * H);
    heads_ = arena_.Take(nodes_ * kPaddedHeads);
    first_state_ = Gather(job.state);
  }

  void Forward() {
    Tape tape = TapeAt(0);
    tape.state = first_state_;  // Without a backward pass, the state is updated in place.
    for (int step = 0; step < job_.steps; ++step) {
      Apply(tape.state, tape);
      const int report = step - (job_.steps - job_.reported);
      if (report >= 0) WriteHeads(tape.state, job_.heads + HeadsOffset(report));
    }
    Scatter(tape.state, job_.new_state);
  }

  // Runs the window again rather than keep a whole batch's tapes: one board's stay in cache.
  void Backward() {
    d_ = reinterpret_cast<Weights*>(job_.d_params);
    d_state_ = Gather(job_.d_new_state);
    d_hidden_ = arena_.Take(nodes_ * H);
    d_root_ = arena_.Take(nodes_ * R);
    d_group_hidden_ = arena_.Take(groups_ * H);
    d_total_ = arena_.Take(groups_ * W);
    TransposeWeights();
    auto state_before = [&](int step) { return step ? TapeAt(step - 1).state : first_state_; };
    for (int step = 0; step < job_.steps; ++step) Apply(state_before(step), TapeAt(step));
    for (int step = job_.steps - 1; step >= 0; --step) {
      const Tape tape = TapeAt(step);
      const int report = step - (job_.steps - job_.reported);
      if (report >= 0) UndoHeads(tape.state, job_.d_heads + HeadsOffset(report));
      UndoNorm(state_before(step), tape);
      UndoUpdate(state_before(step), tape);
      UndoGroups(tape);
      UndoRivals(tape);
      UndoChosen();
      UndoMessages(state_before(step), tape);
    }
    Scatter(d_state_, job_.d_state);
  }

 private:
  static constexpr auto Zero = [](int, int) { return Vec{}; };

  static auto Bias(const float* bias) {
    return [bias](int, int column) { return Load(bias + column); };
  }
  template <int N>
  static auto From(const float* in) {
    return [in](int row, int column) { return Load(in + row * N + column); };
  }
  template <int N>
  static auto Into(float* out) {
    return [out](int row, int column, Vec x) { Store(out + row * N + column, x); };
  }
  template <int N>
  static auto ReluInto(float* out) {
    return [out](int row, int column, Vec x) { Store(out + row * N + column, Relu(x)); };
  }
  template <int N>
  static auto UndoReluInto(float* out, const float* activated) {
    return [=](int row, int column, Vec x) {
      Store(out + row * N + column, WherePositive(Load(activated + row * N + column), x));
    };
  }

  static int BiasRow(int kind) { return kByKind ? kExactlyOne - kind : kind != kExactlyOne; }

  int64_t HeadsOffset(int report) const { return int64_t{report} * kHeads * job_.candidates; }

  // Tapes lie after everything else, so ask for them only once the arena is shared out.
  Tape TapeAt(int step) const {
    auto carve = [&](Arena& arena) {
      auto by_node = [&](int width) { return arena.Take(nodes_ * width + kLanes); };
      auto by_group = [&](int width) { return arena.Take(groups_ * width); };
      return Tape{by_node(W), by_group(W), by_group(W), by_group(H), by_node(R),
                  by_node(H), by_node(W),  by_node(1),  by_node(W)};
    };
    Arena arena = arena_;
    carve(arena);
    arena.next = arena_.next + step * (arena.next - arena_.next);
    return carve(arena);
  }

  float* Gather(const float* by_candidate) {
    float* rows = arena_.Take(nodes_ * W);
    for (int node = 0; node < graph_.nodes; ++node) {
      std::memcpy(rows + node * W, by_candidate + graph_.candidate[node] * W, 4 * W);
    }
    std::memset(rows + graph_.nodes * W, 0, 4 * W * (nodes_ - graph_.nodes));
    return rows;
  }

  void Scatter(const float* rows, float* by_candidate) const {
    for (int node = 0; node < graph_.nodes; ++node) {
      std::memcpy(by_candidate + graph_.candidate[node] * W, rows + node * W, 4 * W);
    }
  }

  // Adds send(node's row) to the row of each of its groups.
  template <int N, typename Send>
  RMDC_INLINE void NodesToGroups(const float* by_node, float* by_group, Send send) const {
    const int32_t *first_link = graph_.first_link, *links = graph_.links;
    for (int node = 0, nodes = graph_.nodes; node < nodes; ++node) {
      Vec sent[N / kLanes];
      RMDC_UNROLL for (int j = 0; j < N / kLanes; ++j) {
        sent[j] = send(Load(by_node + node * N + j * kLanes));
      }
      for (int link = first_link[node], end = first_link[node + 1]; link < end; ++link) {
        float* row = by_group + links[link] * N;
        RMDC_UNROLL for (int j = 0; j < N / kLanes; ++j) Add(row + j * kLanes, sent[j]);
      }
    }
  }

  // finish(node, column, start(node, column) + the sum over the node's groups).
  template <int N, typename Start, typename Finish>
  RMDC_INLINE void GroupsToNodes(const float* by_group, int begin, int end, Start start,
                                 Finish finish) const {
    const int32_t *first_link = graph_.first_link, *links = graph_.links;
    for (int node = begin; node < end; ++node) {
      Vec sums[N / kLanes];
      RMDC_UNROLL for (int j = 0; j < N / kLanes; ++j) sums[j] = start(node, j * kLanes);
      for (int link = first_link[node], last = first_link[node + 1]; link < last; ++link) {
        const float* row = by_group + links[link] * N;
        RMDC_UNROLL for (int j = 0; j < N / kLanes; ++j) sums[j] += Load(row + j * kLanes);
      }
      RMDC_UNROLL for (int j = 0; j < N / kLanes; ++j) finish(node, j * kLanes, sums[j]);
    }
  }

  void Apply(const float* state, const Tape tape) {
    Multiply<W, W>(state, p_->message, nodes_, Bias(p_->message_bias), ReluInto<W>(tape.root));
    AnswerGroups(tape);
    WeighRivals(tape);
    Update(state, tape);
    Normalise(tape);
  }

  void AnswerGroups(const Tape tape) {
    const Weights& p = *p_;
    const float* chosen = graph_.chosen;
    const int32_t* kind = graph_.kind;
    const int groups = groups_;
    for (int group = 0; group < groups; ++group) {
      const Vec count = Splat(chosen[group]);
      RMDC_UNROLL for (int c = 0; c < W; c += kLanes) {
        Store(tape.total + group * W + c, Fma(count, Load(p.chosen + c), Splat(kTotalFloor)));
      }
    }
    NodesToGroups<W>(tape.root, tape.total, [](Vec root) { return root * root; });
    for (int i = 0; i < groups * W; i += kLanes) Store(tape.heard + i, Log(Load(tape.total + i)));
    auto bias = [&p, kind](int group, int c) {
      return Load(p.group_bias + BiasRow(kind[group]) * H + c);
    };
    Multiply<W, H>(tape.heard, p.group_in, groups, bias, ReluInto<H>(tape.group_hidden));
    Multiply<H, H>(tape.group_hidden, p.group_out, groups, Zero, Into<H>(answer_));
  }

  // The sums over a node's groups of logs of what the other members sent, as logs of products.
  void WeighRivals(const Tape tape) {
    constexpr int kVecs = W / kLanes, kFactors = 4;  // More could overflow.
    constexpr int kAtOnce = kByKind ? 2 : kVecs;     // Vectors whose products fit in registers.
    const int32_t *first_link = graph_.first_link, *links = graph_.links, *kinds = graph_.kind;
    for (int node = 0, nodes = nodes_; node < nodes; ++node) {
      for (int column = 0; column < W; column += kAtOnce * kLanes) {
        Vec own[kAtOnce], sums[kAtOnce] = {}, support[kAtOnce] = {};
        RMDC_UNROLL for (int j = 0; j < kAtOnce; ++j) {
          own[j] = Load(tape.root + node * W + column + j * kLanes);
          own[j] *= own[j];
        }
        for (int link = first_link[node], last = first_link[node + 1]; link < last;) {
          Vec products[kAtOnce], above[kAtOnce], below[kAtOnce];
          RMDC_UNROLL for (int j = 0; j < kAtOnce; ++j) products[j] = above[j] = below[j] = Splat(1);
          for (const int end = link + kFactors < last ? link + kFactors : last; link < end; ++link) {
            const float* total = tape.total + links[link] * W + column;
            const int kind = kinds[links[link]];
            RMDC_UNROLL for (int j = 0; j < kAtOnce; ++j) {
              const Vec others = Load(total + j * kLanes) - own[j];
              if (!kByKind) products[j] *= others;
              if (kByKind && kind & kAtMostOne) products[j] *= others + kLift;
              if (kByKind && kind & kAtLeastOne) above[j] *= others + kLift, below[j] *= others;
            }
          }
          RMDC_UNROLL for (int j = 0; j < kAtOnce; ++j) {
            sums[j] += Log(products[j]);
            if (kByKind) support[j] += Log(above[j] / below[j]);
          }
        }
        float* rivals = tape.rivals + node * R + column;
        RMDC_UNROLL for (int j = 0; j < kAtOnce; ++j) {
          Store(rivals + j * kLanes, kRivalGain * sums[j]);
          if (kByKind) Store(rivals + W + j * kLanes, kRivalGain * support[j]);
        }
      }
    }
  }

  // Leaves the state before its norm in tape.unit.
  void Update(const float* state, const Tape tape) {
    constexpr int kChunk = 4 * kTileRows;  // Keeps the hidden rows in the first-level cache.
    const Weights& p = *p_;
    for (int at = 0; at < nodes_; at += kChunk) {
      const int rows = nodes_ - at < kChunk ? nodes_ - at : kChunk;
      const float* own = state + at * W;
      float* hidden = tape.hidden + at * H;
      GroupsToNodes<H>(answer_, at, at + rows, Bias(p.own_bias), Into<H>(tape.hidden));
      Multiply<R, H>(tape.rivals + at * R, p.rivals, rows, From<H>(hidden), Into<H>(hidden));
      Multiply<W, H>(own, p.own, rows, From<H>(hidden), ReluInto<H>(hidden));
      auto kept = [&p, own](int row, int c) {
        return Fma(Load(own + row * W + c), Load(p.gate + c), Load(p.back_bias + c));
      };
      Multiply<H, W>(hidden, p.back, rows, kept, Into<W>(tape.unit + at * W));
    }
  }

  void Normalise(const Tape tape) {
    const float* scale = p_->scale;
    const int nodes = nodes_;
    for (int node = 0; node < nodes; ++node) {
      Vec squares = {};
      RMDC_UNROLL for (int c = 0; c < W; c += kLanes) {
        const Vec x = Load(tape.unit + node * W + c);
        squares = Fma(x, x, squares);
      }
      tape.inverse_norm[node] = Sum(squares);
    }
    Store(tape.inverse_norm + nodes, Vec{});
    for (int node = 0; node < nodes; node += kLanes) {
      const Vec mean = Load(tape.inverse_norm + node) * (1.f / W);
      Store(tape.inverse_norm + node, 1.f / Sqrt(mean + kNormEpsilon));
    }
    for (int node = 0; node < nodes; ++node) {
      const Vec inverse_norm = Splat(tape.inverse_norm[node]);
      RMDC_UNROLL for (int c = 0; c < W; c += kLanes) {
        const Vec unit = Load(tape.unit + node * W + c) * inverse_norm;
        Store(tape.unit + node * W + c, unit);
        Store(tape.state + node * W + c, unit * Load(scale + c));
      }
    }
  }

  void WriteHeads(const float* state, float* out) {
    constexpr int N = kPaddedHeads;
    Multiply<W, N>(state, p_->heads, nodes_, Bias(p_->heads_bias), Into<N>(heads_));
    for (int node = 0; node < graph_.nodes; ++node) {
      for (int head = 0; head < kHeads; ++head) {
        out[head * job_.candidates + graph_.candidate[node]] = heads_[node * N + head];
      }
    }
  }

  void TransposeWeights() {
    auto* t = reinterpret_cast<Weights*>(arena_.Take(sizeof(Weights) / 4));
    Transpose<W, W>(p_->message, t->message);
    Transpose<W, H>(p_->group_in, t->group_in);
    Transpose<H, H>(p_->group_out, t->group_out);
    Transpose<R, H>(p_->rivals, t->rivals);
    Transpose<W, H>(p_->own, t->own);
    Transpose<H, W>(p_->back, t->back);
    Transpose<W, kPaddedHeads>(p_->heads, t->heads);
    transposed_ = t;
  }

  void UndoHeads(const float* state, const float* d_out) {
    constexpr int N = kPaddedHeads;
    std::memset(heads_, 0, 4 * nodes_ * N);
    for (int node = 0; node < graph_.nodes; ++node) {
      for (int head = 0; head < kHeads; ++head) {
        heads_[node * N + head] = d_out[head * job_.candidates + graph_.candidate[node]];
      }
    }
    AddRows<N>(heads_, nodes_, d_->heads_bias);
    AddOuterProducts<W, N>(state, heads_, nodes_, d_->heads);
    Multiply<N, W>(heads_, transposed_->heads, nodes_, From<W>(d_state_), Into<W>(d_state_));
  }

  // Turns d_state_ into the gradient of the state before its norm.
  void UndoNorm(const float* before, const Tape tape) {
    constexpr int kVecs = W / kLanes;
    const float* scale = p_->scale;
    float* d_state = d_state_;
    Vec d_scale[kVecs] = {}, d_gate[kVecs] = {};
    for (int node = 0, nodes = nodes_; node < nodes; ++node) {
      Vec along = {};
      RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
        const int at = node * W + j * kLanes;
        const Vec product = Load(d_state + at) * Load(tape.unit + at);
        d_scale[j] += product;
        along = Fma(product, Load(scale + j * kLanes), along);
      }
      along = Splat(Sum(along) * (1.f / W));
      RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
        const int at = node * W + j * kLanes;
        const Vec d_unit = Load(d_state + at) * Load(scale + j * kLanes);
        const Vec d = (d_unit - Load(tape.unit + at) * along) * tape.inverse_norm[node];
        d_gate[j] = Fma(d, Load(before + at), d_gate[j]);
        Store(d_state + at, d);
      }
    }
    for (int j = 0; j < kVecs; ++j) {
      Add(d_->scale + j * kLanes, d_scale[j]);
      Add(d_->gate + j * kLanes, d_gate[j]);
    }
  }

  void UndoUpdate(const float* before, const Tape tape) {
    AddRows<W>(d_state_, nodes_, d_->back_bias);
    AddOuterProducts<H, W>(tape.hidden, d_state_, nodes_, d_->back);
    Multiply<W, H>(d_state_, transposed_->back, nodes_, Zero,
                   UndoReluInto<H>(d_hidden_, tape.hidden));
    AddRows<H>(d_hidden_, nodes_, d_->own_bias);
    AddOuterProducts<W, H>(before, d_hidden_, nodes_, d_->own);
    auto kept = [d = d_state_, gate = p_->gate](int row, int c) {
      return Load(d + row * W + c) * Load(gate + c);
    };
    Multiply<H, W>(d_hidden_, transposed_->own, nodes_, kept, Into<W>(d_state_));
  }

  void UndoGroups(const Tape tape) {
    float* d_answer = answer_;
    std::memset(d_answer, 0, 4 * groups_ * H);
    NodesToGroups<H>(d_hidden_, d_answer, [](Vec d) { return d; });
    AddOuterProducts<H, H>(tape.group_hidden, d_answer, groups_, d_->group_out);
    Multiply<H, H>(d_answer, transposed_->group_out, groups_, Zero,
                   UndoReluInto<H>(d_group_hidden_, tape.group_hidden));
    AddOuterProducts<W, H>(tape.heard, d_group_hidden_, groups_, d_->group_in);
    auto undo_log = [d = d_total_, total = tape.total](int group, int c, Vec x) {
      Store(d + group * W + c, x / Load(total + group * W + c));
    };
    Multiply<H, W>(d_group_hidden_, transposed_->group_in, groups_, Zero, undo_log);
    for (int group = 0; group < groups_; ++group) {
      float* d_bias = d_->group_bias + BiasRow(graph_.kind[group]) * H;
      RMDC_UNROLL for (int c = 0; c < H; c += kLanes) {
        Add(d_bias + c, Load(d_group_hidden_ + group * H + c));
      }
    }
  }

  // Leaves in d_root_ the gradient of a message through being left out of its own totals.
  void UndoRivals(const Tape tape) {
    AddOuterProducts<R, H>(tape.rivals, d_hidden_, nodes_, d_->rivals);
    Multiply<H, R>(d_hidden_, transposed_->rivals, nodes_, Zero, Into<R>(d_root_));
    constexpr int kVecs = W / kLanes;
    const int32_t *first_link = graph_.first_link, *links = graph_.links;
    float *d_total = d_total_, *d_root = d_root_;
    for (int node = 0, nodes = nodes_; node < nodes; ++node) {
      Vec own[kVecs], d_rivals[R / kLanes], d_own[kVecs] = {};
      RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
        own[j] = Load(tape.root + node * W + j * kLanes);
        own[j] *= own[j];
      }
      RMDC_UNROLL for (int j = 0; j < R / kLanes; ++j) {
        d_rivals[j] = kRivalGain * Load(d_root + node * R + j * kLanes);
      }
      for (int link = first_link[node], last = first_link[node + 1]; link < last; ++link) {
        const int row = links[link] * W, kind = graph_.kind[links[link]];
        RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
          const Vec others = Load(tape.total + row + j * kLanes) - own[j];
          Vec d;
          if constexpr (kByKind) {
            d = kind & kAtMostOne ? d_rivals[j] * others : Vec{};
            if (kind & kAtLeastOne) d -= kLift * d_rivals[kVecs + j];
            d /= others * (others + kLift);
          } else {
            d = d_rivals[j] / others;
          }
          Add(d_total + row + j * kLanes, d);
          d_own[j] -= d;
        }
      }
      RMDC_UNROLL for (int j = 0; j < kVecs; ++j) Store(d_root + node * W + j * kLanes, d_own[j]);
    }
  }

  void UndoChosen() {
    for (int group = 0; group < groups_; ++group) {
      RMDC_UNROLL for (int c = 0; c < W; c += kLanes) {
        Add(d_->chosen + c, Load(d_total_ + group * W + c) * graph_.chosen[group]);
      }
    }
  }

  void UndoMessages(const float* before, const Tape tape) {
    auto undo_square = [d = d_root_, root = tape.root](int node, int c, Vec x) {
      Store(d + node * W + c, 2.f * x * Load(root + node * W + c));
    };
    GroupsToNodes<W>(d_total_, 0, nodes_, From<W>(d_root_), undo_square);
    AddRows<W>(d_root_, nodes_, d_->message_bias);
    AddOuterProducts<W, W>(before, d_root_, nodes_, d_->message);
    Multiply<W, W>(d_root_, transposed_->message, nodes_, From<W>(d_state_), Into<W>(d_state_));
  }

  const Job& job_;
  const Graph& graph_;
  const int nodes_, groups_;
  Arena arena_;
  const Weights *p_, *transposed_;
  Weights* d_;
  float *answer_, *heads_, *first_state_;
  float *d_state_, *d_hidden_, *d_root_, *d_group_hidden_, *d_total_;
};

template <int W>
void RunAtWidth(const Job& job) {
  auto run = [&](auto block) { job.d_params ? block.Backward() : block.Forward(); };
  job.by_kind ? run(Block<W, true>(job)) : run(Block<W, false>(job));
}

void Run(const Job& job) {
  if (job.width == 16) RunAtWidth<16>(job);
  if (job.width == 32) RunAtWidth<32>(job);
  if (job.width == 64) RunAtWidth<64>(job);
}

}  // namespace
}  // namespace rmdc::denoiser
