// Each task owns some channels of one image and adds to them in the order of the RoIs. So there are
// no atomics, and the sums do not depend on the thread count.
#include <algorithm>

#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "cpu/roi_groups.h"
#include "dtypes.h"

namespace rotated_ops {
namespace {

template <class S> struct Scatter {
  using T = Computed<S>;
  const S* grad;
  Strides grad_strides;
  const int32_t* argmax;
  Strides argmax_strides;
  uint32_t cells;
  int64_t bins;

  // Adds `count` gradients that lie along one axis, of channels or of bins.
  RO_INLINE void add_line(const S* from, int64_t from_step, const int32_t* cell, int64_t cell_step, T* to,
                          int64_t to_step, int64_t to_cell_stride, int64_t count) const {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t target = cell[i * cell_step];
      if (target < cells) to[i * to_step + target * to_cell_stride] += widen(from[i * from_step]);
    }
  }

  // `to` points at `channel` of the RoI's image.
  void add_roi(int64_t roi, int64_t channel, int64_t channels, T* to, Strides to_strides) const {
    const S* from = grad + roi * grad_strides.item + channel * grad_strides.channel;
    const int32_t* cell = argmax + roi * argmax_strides.item + channel * argmax_strides.channel;
    if (argmax_strides.channel == 1 && to_strides.channel == 1 && channels > 1) {
      for (int64_t b = 0; b < bins; ++b) {
        add_line(from + b * grad_strides.cell, grad_strides.channel, cell + b * argmax_strides.cell, 1, to, 1,
                 to_strides.cell, channels);
      }
    } else {
      for (int64_t c = 0; c < channels; ++c) {
        add_line(from + c * grad_strides.channel, grad_strides.cell, cell + c * argmax_strides.channel,
                 argmax_strides.cell, to + c * to_strides.channel, 0, to_strides.cell, bins);
      }
    }
  }
};

}  // namespace

void rroi_pool_backward(Queue queue, Dtype dtype, const void* grad, Strides grad_strides, const int32_t* argmax,
                        Strides argmax_strides, Dtype roi_dtype, const void* rois, PoolShape shape, bool,
                        void* grad_input, Strides strides) {
  RoiGroups groups({rois, roi_dtype}, shape);
  with_feature_type(dtype, [&](auto feature) {
    using S = decltype(feature);
    using T = Computed<S>;
    T* sums = static_cast<T*>(grad_input);
    const int64_t bins = shape.bins_h * shape.bins_w, cells = shape.height * shape.width;
    const int64_t size = shape.images * shape.channels * cells;
    const int threads = threads_for(queue.threads, 0.1 * size + 1.0 * shape.rois * shape.channels * bins);
    prefer_huge_pages(sums, size * sizeof(T));
    parallel_ranges(size, 1 << 20, threads,
                    [&](int64_t begin, int64_t end, int) { std::fill(sums + begin, sums + end, T(0)); });

    const Scatter<S> scatter{static_cast<const S*>(grad), grad_strides, argmax, argmax_strides, uint32_t(cells), bins};
    // Whole cache lines of channels, so that threads share none.
    const int64_t share = ceil_div(shape.channels, 16 * threads) * 16;
    const int64_t block = strides.channel == 1 ? share : lo<int64_t>(32, ceil_div(shape.channels, threads));
    const int64_t blocks = ceil_div(shape.channels, block);
    parallel_for(shape.images * blocks, threads, [&](int64_t task, int) {
      const int64_t image = task / blocks, channel = task % blocks * block;
      for (int64_t i = 0; i < groups.count(image); ++i) {
        scatter.add_roi(groups.rois(image)[i], channel, lo(block, shape.channels - channel),
                        sums + image * strides.item + channel * strides.channel, strides);
      }
    });
  });
}

}  // namespace rotated_ops
