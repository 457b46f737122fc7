#include "geometry/overlap_gradient.h"
#include "ops/box_iou/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

// kTeam threads own a box and share out the others. No atomics, so the sums repeat exactly.
template <class T, int kTeam>
__global__ void sum_gradients(const T* own, const T* other, const T* grad, PairStrides strides, T* out, int64_t batches,
                              int64_t own_count, int64_t other_count, Mode mode, bool own_first) {
  const int64_t index = thread_in_grid() / kTeam, batch = index / own_count;
  const int member = threadIdx.x % kTeam;
  if (batch >= batches) return;
  const Box<T> mine = read_box(own + 5 * index);
  const Bounds<T> my_bounds = bounds_of(mine);
  BoxGradient<T> sum{};
  for (int64_t j = member; j < other_count; j += kTeam) {
    const T upstream = grad[batch * strides.batch + index % own_count * strides.own + j * strides.other];
    if (upstream == 0) continue;
    const Box<T> box = read_box(other + 5 * (batch * other_count + j));
    if (!may_meet(my_bounds, bounds_of(box))) continue;
    const BoxGradient<T> part = overlap_gradient(mine, box, mode, own_first, upstream);
    for (int k = 0; k < 5; ++k) sum.by[k] += part.by[k];
  }
  for (int k = 0; k < 5; ++k) {
    if constexpr (kTeam > 1) sum.by[k] = reduce_warp(sum.by[k], [](T a, T b) { return a + b; });
    if (member == 0) out[5 * index + k] = sum.by[k];
  }
}

}  // namespace

void box_iou_backward(Queue queue, const View& own, const View& other, const View& grad, const View& out, Mode mode,
                      bool own_first) {
  const int64_t batches = grad.size(0), own_count = grad.size(1), other_count = grad.size(2);
  with_real_type(out.dtype, [&](auto real) {
    using T = decltype(real);
    const bool by_warp = other_count >= kWarpSize;
    launch_threads(queue, by_warp ? sum_gradients<T, kWarpSize> : sum_gradients<T, 1>,
                   batches * own_count * (by_warp ? kWarpSize : 1), own.dense<T>(), other.dense<T>(), grad.strided<T>(),
                   pair_strides(grad), out.dense<T>(), batches, own_count, other_count, mode, own_first);
  });
}

}  // namespace rotated_ops
