#include "cpu/gradient_sums.h"
#include "dtypes.h"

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

void rroi_pool_backward(Queue queue, Dtype dtype, const void* grad, Strides grad_strides, RoiTable rois,
                        PoolShape shape, void* sums, Strides sum_strides, bool, const int32_t* argmax,
                        Strides argmax_strides) {
  with_feature_type(dtype, [&](auto feature) {
    using S = decltype(feature);
    using T = Computed<S>;
    const int64_t cells = shape.height * shape.width;
    const Scatter<S> scatter{static_cast<const S*>(grad), grad_strides, argmax, argmax_strides, uint32_t(cells),
                             shape.bins_h * shape.bins_w};
    const int64_t cached_planes = clamp<int64_t>(kCachedBytes / sizeof(T) / cells, 4, 32);
    sum_gradients(queue.threads, rois, shape, static_cast<T*>(sums), sum_strides, {cached_planes, false},
                  [&](int64_t roi, const SumBlock<T>& block, int) {
                    scatter.add_roi(roi, block.first_channel, block.channels, block.sums, block.strides);
                  });
  });
}

}  // namespace rotated_ops
