// The search tree with a warp as the team.
#pragma once

#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"
#include "search/job.h"

namespace rotated_ops {

// All lanes of a warp take the same path through the tree, so each of these runs on all of them.
template <class T> struct WarpTeam {
  using Real = T;
  using Reals = T;
  static constexpr int kLog2Width = 5;

  template <class F> static RO_TEAM auto generate(F function) { return function(lane_in_warp()); }
  template <class U> static RO_TEAM U load(const U* lanes) { return lanes[lane_in_warp()]; }
  template <class U> static RO_TEAM void store(U* lanes, U value) { lanes[lane_in_warp()] = value; }
  static RO_TEAM uint32_t vote(bool mask) { return __ballot_sync(kWholeWarp, mask); }
  template <class U> static RO_TEAM U lowest(U v) {
    return reduce_warp(v, [](U a, U b) { return lo(a, b); });
  }
  template <class U> static RO_TEAM U highest(U v) {
    return reduce_warp(v, [](U a, U b) { return hi(a, b); });
  }

  static RO_TEAM void poll() {}  // nothing can stop a kernel on a GPU

  // Words that other warps use at the same time. Lane 0 acts for the warp, so all see one value.
  template <class U> static RO_TEAM U read(const U* word) {
    return __shfl_sync(kWholeWarp, *static_cast<const volatile U*>(word), 0);
  }
  template <class U> static RO_TEAM void write(U* word, U value) {
    if (lane_in_warp() == 0) *static_cast<volatile U*>(word) = value;
  }
  static RO_TEAM void acquire() { __threadfence(); }
  static RO_TEAM void set_bits(uint32_t* word, uint32_t bits) {
    if (lane_in_warp() == 0) atomicOr(word, bits);
  }
  static RO_TEAM bool replace(int32_t* word, int32_t expected, int32_t value) {
    return vote(lane_in_warp() == 0 && atomicCAS(word, expected, value) == expected);
  }
  static RO_TEAM uint32_t clear_bits(uint32_t* word, uint32_t bits) {
    uint32_t before = 0;
    __threadfence();
    if (lane_in_warp() == 0) before = atomicAnd(word, ~bits);
    return __shfl_sync(kWholeWarp, before, 0) & ~bits;
  }
};

template <class T, class Kind = Boxes> struct BoxTree : TreeJob<WarpTeam<T>, Kind> {
  size_t scratch_bytes;
  char* scratch;

  BoxTree(Queue queue, int64_t count, Workspace& workspace);

  static BoxTree lay_out(Queue queue, int64_t count) {
    return with_workspace([&](Workspace& workspace) { return BoxTree(queue, count, workspace); });
  }

  // A tree that is laid out can be built again and again.
  BoxTree build(Queue queue, TreeInput<T> input) const;
  void build_levels(Queue queue, int first) const;
};

}  // namespace rotated_ops
