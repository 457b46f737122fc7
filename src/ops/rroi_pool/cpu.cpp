#include "ops/rroi_pool/op.h"
#include "pooling/cpu_backward.h"
#include "pooling/cpu_forward.h"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

constexpr int64_t kCachedBytes = 512 << 10;

template <class S> struct Scatter {
  using T = Computed<S>;
  const S* grad;
  Strides grad_strides;
  const int32_t* argmax;
  Strides argmax_strides;
  uint32_t cells;
  int64_t bins;

  // Steps through gradients, their cells, and sums.
  struct Axis {
    int64_t count, from, cell, to;
  };

  // `to` points at `channel` of the RoI's image.
  void add_roi(int64_t roi, int64_t channel, int64_t channels, T* to, Strides to_strides) const {
    Axis outer{channels, grad_strides.channel, argmax_strides.channel, to_strides.channel};
    Axis inner{bins, grad_strides.cell, argmax_strides.cell, 0};
    if (argmax_strides.channel == 1) std::swap(outer, inner);
    for (int64_t i = 0; i < outer.count; ++i) {
      const S* from = grad + roi * grad_strides.item + channel * grad_strides.channel + i * outer.from;
      const int32_t* cell = argmax + roi * argmax_strides.item + channel * argmax_strides.channel + i * outer.cell;
      T* sums = to + i * outer.to;
      // The same piece of the next RoI is too far on for the hardware to foresee.
      for (int64_t j = 0; j < inner.count; j += 16) {
        __builtin_prefetch(from + grad_strides.item + j * inner.from, 0, 2);
        __builtin_prefetch(cell + argmax_strides.item + j * inner.cell, 0, 2);
      }
#pragma GCC unroll 4
      for (int64_t j = 0; j < inner.count; ++j, from += inner.from, cell += inner.cell, sums += inner.to) {
        if (uint32_t(*cell) < cells) sums[*cell * to_strides.cell] += widen(*from);
      }
    }
  }
};

}  // namespace

void rroi_pool(Queue queue, const View& input, const View& rois, Level level, const View& out, const View& argmax,
               PoolMethod method) {
  with_feature_type(input.dtype, [&](auto feature) {
    pool<decltype(feature)>(queue.threads, MaxOfCells{method}, input, roi_table(rois, level), out,
                            argmax.strided<int32_t>());
  });
}

void rroi_pool_backward(Queue queue, const View& grad, const View& argmax, const View& rois, Level level,
                        const View& sums, bool) {
  const PoolShape shape = pool_shape(sums, grad);
  with_feature_type(grad.dtype, [&](auto feature) {
    using S = decltype(feature);
    using T = Computed<S>;
    const int64_t cells = shape.height * shape.width;
    const Scatter<S> scatter{grad.strided<S>(),  strides_of(grad), argmax.strided<int32_t>(),
                             strides_of(argmax), uint32_t(cells),  shape.bins_h * shape.bins_w};
    const int64_t cached_planes = clamp<int64_t>(kCachedBytes / sizeof(T) / cells, 4, 32);
    sum_gradients(queue.threads, roi_table(rois, level), shape, sums.strided<T>(), strides_of(sums),
                  {cached_planes, false}, [&](int64_t roi, const SumBlock<T>& block, int) {
                    scatter.add_roi(roi, block.first_channel, block.channels, block.sums, block.strides);
                  });
  });
}

}  // namespace rotated_ops
