// The frame of both poolers' backward passes. Each task owns some channels of one image and adds to
// them in the order of the RoIs. So there are no atomics, and the thread count does not matter.
#pragma once

#include <algorithm>
#include <optional>

#include "pooling/cpu_roi_groups.h"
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

// Calls add(roi, block, worker) for each RoI and block of its image.
template <class T, class F> void sum_gradients(int available_threads, RoiTable table, PoolShape shape, T* result,
                                               Strides strides, PlanarBlocks planar_blocks, F add) {
  const RoiGroups groups(table, shape);
  const int64_t cells = shape.height * shape.width, size = shape.images * shape.channels * cells;
  const int threads =
      threads_for(available_threads, 0.1 * size + 1.0 * shape.rois * shape.channels * shape.bins_h * shape.bins_w);
  prefer_huge_pages(result, size * sizeof(T));

  const bool planar = strides.cell == 1;
  const int64_t share = ceil_div(shape.channels, 16 * ceil_div(threads, shape.images)) * 16;  // whole registers
  const int64_t width = lo(shape.channels, planar ? lo(share, planar_blocks.max_channels) : share),
                blocks = ceil_div(shape.channels, width);
  // Tasks that share every cell of an image would fight over its cache lines, so they also sum apart.
  const bool apart = planar ? planar_blocks.sum_channels_last : blocks > 1;
  std::vector<std::optional<Scratch<T>>> own_sums(threads);

  parallel_for(shape.images * blocks, threads, [&](int64_t task, int worker) {
    const int64_t image = task / blocks, first = task % blocks * width, channels = lo(width, shape.channels - first);
    T* to = result + image * strides.item + first * strides.channel;
    if (apart && !own_sums[worker]) own_sums[worker].emplace(cells * width);
    const SumBlock<T> block{first, channels, apart ? own_sums[worker]->data() : to,
                            apart ? Strides{0, 1, channels} : strides};
    std::fill_n(block.sums, cells * channels, T(0));
    for (int64_t i = 0; i < groups.count(image); ++i) add(groups.rois(image)[i], block, worker);
    if (apart && planar) {
      for (int64_t cell = 0; cell < cells; cell += 256) {
        transpose(block.sums + cell * channels, channels, to + cell, cells, lo<int64_t>(256, cells - cell), channels);
      }
    } else if (apart) {
      for (int64_t cell = 0; cell < cells; ++cell)
        std::copy_n(block.sums + cell * channels, channels, to + cell * strides.cell);
    }
  });
}

}  // namespace rotated_ops
