// Each task owns some channels of one image and adds to them in the order of the RoIs. So there are
// no atomics, and the sums do not depend on the thread count.
#include <algorithm>

#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "cpu/roi_groups.h"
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
    const Scatter<S> scatter{static_cast<const S*>(grad), grad_strides, argmax, argmax_strides, uint32_t(cells), bins};

    // NCHW tasks take the planes that fit the cache. Channels-last ones take as much as they can.
    const bool planar = strides.cell == 1;
    const int64_t share = ceil_div(shape.channels, ceil_div(threads, shape.images));
    const int64_t block = planar ? lo(share, clamp<int64_t>(kCachedBytes / sizeof(T) / cells, 4, 32)) : share;
    const int64_t blocks = ceil_div(shape.channels, block);
    // Tasks that share every cell of an image would fight over its cache lines, so they add up apart.
    const bool apart = !planar && blocks > 1;
    const Scratch<T> own_sums(apart ? threads * cells * block : 0);
    parallel_for(shape.images * blocks, threads, [&](int64_t task, int worker) {
      const int64_t image = task / blocks, channel = task % blocks * block,
                    channels = lo(block, shape.channels - channel);
      T* result = sums + image * strides.item + channel * strides.channel;
      T* to = apart ? own_sums.data() + worker * cells * block : result;
      std::fill_n(to, cells * channels, T(0));
      for (int64_t i = 0; i < groups.count(image); ++i) {
        scatter.add_roi(groups.rois(image)[i], channel, channels, to, apart ? Strides{0, 1, channels} : strides);
      }
      for (int64_t cell = 0; apart && cell < cells; ++cell)
        std::copy_n(to + cell * channels, channels, result + cell * strides.cell);
    });
  });
}

}  // namespace rotated_ops
