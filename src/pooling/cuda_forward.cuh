// The forward pass of both poolers. One small kernel does each RoI's float64 work. Then a thread pools a
// few channels of one bin, with no shared memory and no barrier.
#pragma once

#include "pooling/cuda_pyramid.cuh"

namespace rotated_ops {

constexpr int kPoolThreads = 128;

// A thread's consecutive channels. Packed ones are adjacent in the map, and move 16 bytes at a time.
template <class S, bool kPacked> constexpr int kGroupSize = kPacked ? 16 / sizeof(S) : 4;

template <class U, int N> struct alignas(N * sizeof(U) < 16 ? N * sizeof(U) : 16) Group {
  U items[N];

  RO_INLINE U operator[](int j) const { return items[j]; }

  // Items past `valid` are outside the tensor: they load as the last valid one, and are not stored.
  static RO_INLINE Group load(bool packed, const U* from, int64_t stride, int valid) {
    if (packed) return *reinterpret_cast<const Group*>(from);
    Group group;
    for (int j = 0; j < N; ++j) group.items[j] = from[lo(j, valid - 1) * stride];
    return group;
  }

  RO_INLINE void store(bool packed, U* to, int64_t stride, int valid) const {
    if (packed) {
      *reinterpret_cast<Group*>(to) = *this;
    } else {
      for (int j = 0; j < N; ++j) {
        if (j < valid) to[j * stride] = items[j];
      }
    }
  }
};

// A block copies 32 cells of 32 channels to channels-last, so that it reads and writes whole lines.
template <class S> __global__ void __launch_bounds__(kPoolThreads) turn_maps(const Pyramid<const S> pyramid) {
  __shared__ S square[kWarpSize][kWarpSize + 1];
  uint32_t block;
  const int level = pyramid.level_of_block(block), channels = int(pyramid.shape.channels);
  const int cells = pyramid.maps[level].height * pyramid.maps[level].width;
  const uint32_t across = uint32_t(ceil_div(channels, kWarpSize)), down = uint32_t(ceil_div(cells, kWarpSize));
  const int channel = block % across * kWarpSize, cell = block / across % down * kWarpSize, lane = lane_in_warp();
  const int64_t image = block / across / down;
  const Strides strides = pyramid.maps[level].strides;
  const S* from = pyramid.maps[level].data + image * strides.item + (cell + lane) * strides.cell;
  constexpr int kWarps = kPoolThreads / kWarpSize;
  RO_UNROLL for (int k = 0, i = threadIdx.x / kWarpSize; k < kWarpSize / kWarps; ++k, i += kWarps) {
    if (channel + i < channels && cell + lane < cells) square[i][lane] = from[(channel + i) * strides.channel];
  }
  __syncthreads();
  S* to = static_cast<S*>(pyramid.maps[level].copy) + (image * cells + cell) * channels + channel + lane;
  RO_UNROLL for (int k = 0, i = threadIdx.x / kWarpSize; k < kWarpSize / kWarps; ++k, i += kWarps) {
    if (channel + lane < channels && cell + i < cells) to[int64_t(i) * channels] = square[lane][i];
  }
}

// Replaces the maps by channels-last copies, if enough of them is read.
template <class S> void turn_if_crowded(Queue queue, Pyramid<const S>& pyramid) {
  const PoolShape& shape = pyramid.shape;
  const auto cells_to_turn = [](const auto& map) {
    return map.strides.channel == 1 ? 0 : int64_t(map.height) * map.width;
  };
  int64_t cells = 0;
  for (int i = 0; i < pyramid.count; ++i) cells += shape.images * cells_to_turn(pyramid.maps[i]);
  // Estimated, not measured: the scattered reads of one bin cost as much as copying eight cells.
  if (shape.channels < 8 || cells == 0 || 8 * shape.rois * shape.bins_h * shape.bins_w < cells) return;
  with_workspace([&](Workspace& workspace) {
    for (auto& map : pyramid.maps) map.copy = workspace.take<S>(shape.images * cells_to_turn(map) * shape.channels);
  });
  const int64_t blocks = pyramid.share_out_blocks([&](const auto& map) {
    return shape.images * ceil_div(cells_to_turn(map), kWarpSize) * ceil_div(shape.channels, kWarpSize);
  });
  launch(queue, turn_maps<S>, blocks, kPoolThreads, pyramid);
  for (int i = 0; i < pyramid.count; ++i) {
    auto& map = pyramid.maps[i];
    if (const int64_t size = cells_to_turn(map) * shape.channels)
      map.data = static_cast<S*>(map.copy), map.strides = {size, 1, shape.channels};
  }
}

template <class S, class Reader> struct Source {
  Reader reader;
  const S* map;
  int64_t channel_stride, cell_stride;
};

template <class S, class Reader, class Make>
__global__ void frame_rois(const Pyramid<const S> pyramid, const Make make, Source<S, Reader>* sources) {
  const int64_t index = thread_in_grid();
  if (index >= pyramid.shape.rois) return;
  const auto placed = pyramid.place(index);
  const Strides strides = pyramid.maps[placed.level].strides;
  sources[index] = {make(placed.roi, placed.shape),
                    pyramid.maps[placed.level].data + hi<int64_t>(placed.roi.image, 0) * strides.item, strides.channel,
                    strides.cell};
}

template <class S> struct Pooled {
  S* values;
  int32_t* argmax;
  Strides strides;
  int64_t rois;
  uint32_t channels, groups, bins, bins_w;
  int run_bits;  // a warp spans 2^run_bits bins, and takes groups of channels with its other lanes
};

template <class S, class Reader, bool kPacked> __global__ void __launch_bounds__(kPoolThreads)
    pool_bins(const Source<S, Reader>* __restrict__ sources, const Pooled<S> out) {
  constexpr int N = kGroupSize<S, kPacked>;
  const uint64_t item = thread_in_grid(), run = item >> out.run_bits;
  const uint64_t bin_of_all = (run / out.groups << out.run_bits) + (item - (run << out.run_bits));
  const int64_t roi = bin_of_all / out.bins;
  if (roi >= out.rois) return;
  const uint32_t bin = uint32_t(bin_of_all % out.bins), channel = uint32_t(run % out.groups) * N;
  const int valid = out.channels - channel;

  const Source<S, Reader>& source = sources[roi];
  const int64_t channel_stride = source.channel_stride, cell_stride = source.cell_stride;
  const S* map = source.map + channel * channel_stride;
  typename Reader::template Fold<Computed<S>> folds[N];
  fold_bin(source.reader, bin / out.bins_w, bin % out.bins_w, folds,
           [&](int32_t cell) { return Group<S, N>::load(kPacked, map + cell * cell_stride, channel_stride, valid); });

  const int64_t offset = roi * out.strides.item + channel * out.strides.channel + bin * out.strides.cell;
  const bool packed = kPacked && out.strides.channel == 1;
  Group<S, N> values;
  for (int j = 0; j < N; ++j) values.items[j] = narrow<S>(folds[j].value);
  values.store(packed, out.values + offset, out.strides.channel, valid);
  if constexpr (Reader::kHasArgmax) {
    Group<int32_t, N> cells;
    for (int j = 0; j < N; ++j) cells.items[j] = int32_t(folds[j].cell);
    if (out.argmax) cells.store(packed, out.argmax + offset, out.strides.channel, valid);
  }
}

// make(roi, shape) gives a RoI's reader.
template <class S, class Make> void pool(Queue queue, Make make, const std::vector<View>& maps, const View& rois,
                                         const std::vector<Level>& levels, const View& pooled, int32_t* argmax) {
  using Reader = decltype(make(Roi(), PoolShape()));
  Pyramid<const S> pyramid(maps, rois, levels, pooled);
  const PoolShape shape = pyramid.shape;
  turn_if_crowded(queue, pyramid);
  auto* sources = with_workspace([&](Workspace& workspace) { return workspace.take<Source<S, Reader>>(shape.rois); });
  launch_threads(queue, frame_rois<S, Reader, Make>, shape.rois, pyramid, make, sources);

  constexpr int N = kGroupSize<S, true>;
  bool packed = shape.channels % N == 0;
  for (int i = 0; i < pyramid.count; ++i) {
    const Strides strides = pyramid.maps[i].strides;
    packed &= strides.channel == 1 && uintptr_t(pyramid.maps[i].data) % 16 == 0 && strides.item % N == 0 &&
              strides.cell % N == 0;
  }
  // A warp spans one bin where map and result are both channels-last, and 32 where neither is. In between,
  // 8 lets both sides use whole 32-byte sectors.
  const Strides strides = strides_of(pooled);
  const int channels_last = (pyramid.maps[0].strides.channel == 1) + (strides.channel == 1);
  const int run_bits = channels_last == 2 ? 0 : channels_last == 1 ? 3 : 5;
  const int64_t groups = ceil_div(shape.channels, packed ? N : kGroupSize<S, false>),
                bins = shape.bins_h * shape.bins_w;
  const Pooled<S> out{
      pooled.strided<S>(),    argmax,  strides, shape.rois, uint32_t(shape.channels), uint32_t(groups), uint32_t(bins),
      uint32_t(shape.bins_w), run_bits};
  const int64_t items = (ceil_div(shape.rois * bins, 1 << run_bits) << run_bits) * groups;
  launch(queue, packed ? pool_bins<S, Reader, true> : pool_bins<S, Reader, false>, ceil_div(items, kPoolThreads),
         kPoolThreads, sources, out);
}

}  // namespace rotated_ops
