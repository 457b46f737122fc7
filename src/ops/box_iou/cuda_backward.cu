// No atomics, so the sums repeat exactly.
#include "geometry/overlap_gradient.h"
#include "ops/box_iou/op.h"
#include "runtime/cuda/threads.cuh"

namespace rotated_ops {
namespace {

template <class Kind, class T> struct Gradients {
  const T *own, *other, *grad;
  PairStrides strides;
  T* out;
  int64_t batches, own_count, other_count;
  Mode mode;
  bool own_first;
  // The others with their sines and bounds, where each is needed more than once.
  typename Kind::template Of<T>* boxes;
  Bounds<T>* bounds;
};

template <class Kind, class T> __global__ void prepare_others(const Gradients<Kind, T> g) {
  const int64_t i = thread_in_grid();
  if (i < g.batches * g.other_count) g.bounds[i] = bounds_of(g.boxes[i] = read_shape<Kind>(g.other, i));
}

constexpr int kThreads = 256;

// kTeam threads own a box and share out the others. Each notes the near ones among 32 of its own before it works
// through them, so a warp runs the geometry only as often as its busiest lane needs.
template <class Kind, class T, int kTeam> __global__ void __launch_bounds__(kThreads)
    sum_gradients(const Gradients<Kind, T> g) {
  const int64_t index = thread_in_grid() / kTeam, batch = index / g.own_count, first_other = batch * g.other_count;
  const int member = threadIdx.x % kTeam;
  if (batch >= g.batches) return;
  const auto own = read_shape<Kind>(g.own, index);
  const Bounds<T> own_bounds = bounds_of(own);
  const T* grad = g.grad + batch * g.strides.batch + index % g.own_count * g.strides.own;
  BoxGradient<T, Kind::kFields> sum{};
  for (int64_t first = member; first < g.other_count; first += 32 * kTeam) {
    const int count = int(lo<int64_t>(ceil_div(g.other_count - first, kTeam), 32));
    uint32_t near = g.bounds ? 0 : first_bits(count);
    if (g.bounds) {
#pragma unroll 8
      for (int i = 0; i < count; ++i)
        near |= uint32_t(may_meet(own_bounds, g.bounds[first_other + first + i * kTeam])) << i;
    }
    for (; near; near &= near - 1) {
      const int64_t j = first + lowest_bit(near) * kTeam;
      const T upstream = grad[j * g.strides.other];
      if (upstream == 0) continue;
      const auto other = g.boxes ? g.boxes[first_other + j] : read_shape<Kind>(g.other, first_other + j);
      if (!g.boxes && !may_meet(own_bounds, bounds_of(other))) continue;
      const BoxGradient<T, Kind::kFields> part = overlap_gradient(own, other, g.mode, g.own_first, upstream);
      for (int k = 0; k < Kind::kFields; ++k) sum.by[k] += part.by[k];
    }
  }

  if constexpr (kTeam > 1) {
    for (int k = 0; k < Kind::kFields; ++k) sum.by[k] = reduce_warp(sum.by[k], [](T a, T b) { return a + b; });
  }
  if constexpr (kTeam > kWarpSize) {
    __shared__ BoxGradient<T, Kind::kFields> of_warp[kTeam / kWarpSize];
    if (lane_in_warp() == 0) of_warp[member / kWarpSize] = sum;
    __syncthreads();
    for (int warp = 1; member == 0 && warp < kTeam / kWarpSize; ++warp) {
      for (int k = 0; k < Kind::kFields; ++k) sum.by[k] += of_warp[warp].by[k];
    }
  }
  for (int k = 0; member == 0 && k < Kind::kFields; ++k) g.out[Kind::kFields * index + k] = sum.by[k];
}

}  // namespace

void box_iou_backward(Queue queue, const View& own, const View& other, const View& grad, const View& out, Mode mode,
                      bool own_first) {
  const int64_t batches = grad.size(0), own_count = grad.size(1), other_count = grad.size(2);
  with_box_kind(out, [&](auto kind, auto real) {
    using Kind = decltype(kind);
    using T = decltype(real);
    Gradients<Kind, T> g{own.dense<T>(), other.dense<T>(), grad.strided<T>(), pair_strides(grad),
                         out.dense<T>(), batches,          own_count,         other_count,
                         mode,           own_first};
    if (own_count > 1) {
      with_workspace([&](Workspace& workspace) {
        g.boxes = workspace.take<typename Kind::template Of<T>>(batches * other_count),
        g.bounds = workspace.take<Bounds<T>>(batches * other_count);
      });
      launch_threads(queue, prepare_others<Kind, T>, batches * other_count, g);
    }
    const auto run = [&](auto kernel, int team) {
      launch(queue, kernel, ceil_div(batches * own_count * team, kThreads), kThreads, g);
    };
    if (other_count < kWarpSize) return run(sum_gradients<Kind, T, 1>, 1);
    // A few objects against many anchors would leave a warp each with a long way to go.
    if (other_count < 8 * kThreads || other_count < 8 * own_count)
      return run(sum_gradients<Kind, T, kWarpSize>, kWarpSize);
    run(sum_gradients<Kind, T, kThreads>, kThreads);
  });
}

}  // namespace rotated_ops
