// The frame of both poolers' backward passes. Each task owns some channels of one image and adds to
// them in a fixed order. So there are no atomics, and the thread count does not matter.
#pragma once

#include <algorithm>
#include <optional>

#include "pooling/cpu_roi_groups.h"
#include "runtime/cpu/features.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/transpose.h"

namespace rotated_ops {

template <class T> struct SumBlock {
  int64_t first_channel, channels;
  T* sums;  // at first_channel
  Strides strides;
};

// How a task works when the result is NCHW. Channels-last tasks take as many channels as they can.
struct PlanarBlocks {
  int64_t max_channels;
  bool sum_channels_last;
};

template <class S> void store_sums(const Computed<S>* sums, int64_t count, S* to) {
  using T = Computed<S>;
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) store_features(Pack<T>::load(sums + i), to + i);
  for (; i < count; ++i) store_features(sums[i], to + i);
}

template <class S> class GradientSummer {
  using T = Computed<S>;

 public:
  GradientSummer(int available_threads, RoiTable table, const View& result, const View& grad,
                 PlanarBlocks planar_blocks)
      : shape(pool_shape(result, grad)),
        groups(table, shape),
        result_(result.strided<S>()),
        strides_(strides_of(result)),
        cells_(shape.height * shape.width) {
    const double outputs = 1.0 * groups.total() * shape.bins_h * shape.bins_w;
    threads = threads_for(available_threads, 0.1 * result.count() + outputs * (shape.channels + 10));
    const bool planar = strides_.cell == 1;
    const int64_t share = ceil_div(shape.channels, 16 * ceil_div(threads, shape.images)) * 16;  // whole registers
    width_ = lo(shape.channels, planar ? lo(share, planar_blocks.max_channels) : share);
    blocks = ceil_div(shape.channels, width_);
    channels_last_ = !planar || planar_blocks.sum_channels_last;
    // Tasks that share every cell of an image would fight over its cache lines, so they also sum apart.
    apart_ = !std::is_same_v<S, T> || (planar ? channels_last_ : blocks > 1);
  }

  // Calls add(roi, block, worker) for each RoI and block of its image.
  template <class F> void sum(F add) const {
    prefer_huge_pages(result_, shape.images * shape.channels * cells_ * sizeof(S));
    std::vector<std::optional<Scratch<T>>> own_sums(threads);
    parallel_for(shape.images * blocks, threads, [&](int64_t task, int worker) {
      const int64_t image = task / blocks, first = task % blocks * width_,
                    channels = lo(width_, shape.channels - first);
      S* to = result_ + image * strides_.item + first * strides_.channel;
      if (apart_ && !own_sums[worker]) own_sums[worker].emplace(cells_ * width_);
      const SumBlock<T> block{first, channels, apart_ ? own_sums[worker]->data() : reinterpret_cast<T*>(to),
                              apart_ && channels_last_ ? Strides{0, 1, channels} : strides_};
      std::fill_n(block.sums, cells_ * channels, T(0));
      for (int64_t i = 0; i < groups.count(image); ++i) poll_interrupt(), add(groups.rois(image)[i], block, worker);
      if (apart_) write(block.sums, channels, to);
    });
  }

  const PoolShape shape;
  RoiGroups groups;
  int threads;
  int64_t blocks;  // of each image

 private:
  void write(const T* sums, int64_t channels, S* to) const {
    if (!channels_last_) return store_sums(sums, cells_ * channels, to);
    if (strides_.cell != 1) {
      for (int64_t cell = 0; cell < cells_; ++cell)
        store_sums(sums + cell * channels, channels, to + cell * strides_.cell);
      return;
    }
    // Through a buffer, as planes that are written side by side compete for the same sets of the cache.
    constexpr int64_t kRun = 256, kPitch = kRun + kLanes<T>;
    const Scratch<T> planes(kPitch * channels);
    for (int64_t cell = 0; cell < cells_; cell += kRun) {
      const int64_t run = lo(kRun, cells_ - cell);
      transpose(sums + cell * channels, channels, planes.data(), kPitch, run, channels);
      for (int64_t c = 0; c < channels; ++c) store_sums(planes.data() + c * kPitch, run, to + c * cells_ + cell);
    }
  }

  S* result_;
  Strides strides_;
  int64_t cells_, width_;
  bool channels_last_, apart_;
};

}  // namespace rotated_ops
