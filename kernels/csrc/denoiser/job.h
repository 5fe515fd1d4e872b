// One board's share of a call, as plain pointers, so that files built for wider instructions
// instantiate nothing that the linker could hand to the portable path.
#pragma once

#include <cstdint>

namespace rmdc::denoiser {

enum Mark : int8_t { kOpen = 0, kChosen = 1 };  // Any other mark excludes.

constexpr int kHeads = 3;
constexpr int kPaddedHeads = 8;
constexpr int kTileRows = 6;  // Rows of one matrix tile. Node and group counts are padded to it.

// The open candidates of a board (nodes), and the groups that hold at least one of them.
struct Graph {
  int nodes, padded_nodes, padded_groups;
  const int32_t* candidate;   // [nodes]: cell * values + value
  const int32_t* first_link;  // [padded_nodes + 1]: where a node's groups start in `links`
  const int32_t* links;
  const int32_t* kind;   // [padded_groups]: a Kind of links.h
  const float* chosen;  // [padded_groups]: how many members are chosen
};

struct Job {
  Graph graph;
  int width, candidates, steps;
  bool by_kind;
  int reported;  // The heads of this many last steps are read or written.
  const float* params;
  const float* state;  // [candidates, width]
  float* scratch;      // ScratchFloats() of them, aligned to 64 bytes

  float* new_state;  // Forward outputs, zeroed by the caller.
  float* heads;      // [reported, kHeads, candidates]

  const float* d_new_state;
  const float* d_heads;
  float* d_params;  // Backward outputs, zeroed by the caller. Null asks for the forward pass.
  float* d_state;
};

// The order is that of `shapes` in kernels/recurrence.py.
template <int W, bool kByKind>
struct Params {
  static constexpr int H = 2 * W, R = kByKind ? 2 * W : W, kBiases = kByKind ? 3 : 2;
  float message[W * W], message_bias[W], chosen[W];
  float group_in[W * H], group_bias[kBiases * H], group_out[H * H];
  float rivals[R * H], own[W * H], own_bias[H], back[H * W], back_bias[W];
  float gate[W], scale[W], heads[W * kPaddedHeads], heads_bias[kPaddedHeads];
};

void RunPortable(const Job& job);
void RunAvx2(const Job& job);

}  // namespace rmdc::denoiser
