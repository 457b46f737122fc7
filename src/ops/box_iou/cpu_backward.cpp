// A lane owns a box and adds up its gradient in a fixed order.
#include "geometry/overlap_gradient.h"
#include "ops/box_iou/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {
namespace {

template <class Kind, class T> struct Backward {
  using V = Pack<T>;
  using Shapes = typename Kind::template Of<V>;
  static constexpr int kFields = Kind::kFields, kWidth = kLanes<T>, kOwnPacks = 16;
  const T *own, *other, *grad;
  PairStrides strides;
  T* out;
  Mode mode;
  bool own_first;

  static RO_INLINE V gather(const T* from, int64_t stride, int64_t available) {
    if (stride == 1 && available >= kWidth) return V::load(from);
    return V::generate([&](int lane) { return from[lo<int64_t>(lane, available - 1) * stride]; });
  }

  RO_FLATTEN void aligned(int64_t begin, int64_t end) const {
    for (int64_t i = begin; i < end; i += kWidth) {
      const V upstream = gather(grad + i * strides.batch, strides.batch, end - i);
      const Shapes a = load_boxes<Kind>(own + kFields * i, end - i), b = load_boxes<Kind>(other + kFields * i, end - i);
      store_rows(overlap_gradient(a, b, mode, own_first, upstream).by, out + kFields * i, end - i);
    }
  }

  // Up to kOwnPacks registers of a batch's own boxes, from `first` on, against all its others.
  RO_FLATTEN void strip(int64_t batch, int64_t first, int64_t own_count, int64_t other_count) const {
    const int64_t start = batch * own_count + first, left = own_count - first;
    const int packs = int(lo<int64_t>(kOwnPacks, ceil_div(left, kWidth)));
    Shapes boxes[kOwnPacks];
    Bounds<V> bounds[kOwnPacks];
    BoxGradient<V, kFields> sums[kOwnPacks] = {};
    for (int p = 0; p < packs; ++p) {
      boxes[p] = load_boxes<Kind>(own + kFields * (start + p * kWidth), left - p * kWidth);
      bounds[p] = bounds_of(boxes[p]);
    }
    for (int64_t j = 0; j < other_count; j += kWidth) {
      const Shapes others = load_boxes<Kind>(other + kFields * (batch * other_count + j), other_count - j);
      const Bounds<V> others_bounds = bounds_of(others);
      for (int lane = 0; lane < lo<int64_t>(kWidth, other_count - j); ++lane) {
        const auto broadcast = [&](const V& lanes) { return V(lanes.raw[lane]); };
        const T* upstreams = grad + batch * strides.batch + first * strides.own + (j + lane) * strides.other;
        for (int p = 0; p < packs; ++p) {
          const auto near = may_meet(bounds[p], map_fields(others_bounds, broadcast));
          if (!any(near)) continue;
          const V upstream = gather(upstreams + p * kWidth * strides.own, strides.own, left - p * kWidth);
          if (!any(near & !(upstream == V(0)))) continue;
          const BoxGradient<V, kFields> part =
              overlap_gradient(boxes[p], map_fields(others, broadcast), mode, own_first, upstream);
          for (int k = 0; k < kFields; ++k) sums[p].by[k] = sums[p].by[k] + part.by[k];
        }
      }
    }
    for (int p = 0; p < packs; ++p) store_rows(sums[p].by, out + kFields * (start + p * kWidth), left - p * kWidth);
  }
};

}  // namespace

void box_iou_backward(Queue queue, const View& own, const View& other, const View& grad, const View& out, Mode mode,
                      bool own_first) {
  const int64_t batches = grad.size(0), own_count = grad.size(1), other_count = grad.size(2);
  with_box_kind(out, [&](auto kind, auto real) {
    using Kind = decltype(kind);
    using T = decltype(real);
    const Backward<Kind, T> backward{
        own.dense<T>(), other.dense<T>(), grad.strided<T>(), pair_strides(grad), out.dense<T>(), mode, own_first};
    const int threads = threads_for(queue.threads, 1.0 * batches * own_count * (other_count + 8));
    if (own_count == 1 && other_count == 1) {
      return parallel_ranges(batches, 2048, threads,
                             [&](int64_t begin, int64_t end, int) { backward.aligned(begin, end); });
    }
    const int64_t strip = Backward<Kind, T>::kOwnPacks * kLanes<T>, strips = ceil_div(own_count, strip);
    parallel_for(batches * strips, threads, [&](int64_t task, int) {
      backward.strip(task / strips, task % strips * strip, own_count, other_count);
    });
  });
}

}  // namespace rotated_ops
