#include "ops/rroi_align/op.h"
#include "pooling/cuda_forward.cuh"
#include "pooling/cuda_tiles.cuh"

namespace rotated_ops {
namespace {

template <class S> struct Spreading {
  const S* grad;
  Strides from;
  bool packed_grad;
  RoiTable table;
  PoolShape shape;
  MeanOfSamples<Computed<S>> rule;
  Computed<S>* sums;
  Strides to;
};

template <class S> using Lists = BinLists<MeanOfSamples<Computed<S>>>;

// Four channels a thread whatever the dtype, so that a warp's atomics touch adjacent sums.
constexpr int kChannels = 4;

template <class S, bool kPacked> __global__ void __launch_bounds__(kTileThreads)
    spread_atomically(const Spreading<S> p, int block_channels) {
  using T = Computed<S>;
  __shared__ Lists<S> lists;
  const Tile<Lists<S>::kBins, kChannels> tile(p.shape, block_channels, p.to.channel == 1, p.from.channel <= 1);
  if (!is_on_level(p.table, tile.roi)) return;
  lists.open(p.table, tile.roi, p.shape);
  for (bool restart = true, more = true; more; restart = false) {
    more = lists.fill(p.rule, p.shape, tile.first_bin, tile.bins, restart);
    for (int item = threadIdx.x; item < tile.items; item += kTileThreads) {
      const int bin = tile.bin_of(item), channel = tile.channel_of(item), valid = int(p.shape.channels) - channel;
      if (bin >= tile.bins || lists.counts[bin] == 0) continue;
      const S* from = p.grad + tile.roi * p.from.item + channel * p.from.channel + (tile.first_bin + bin) * p.from.cell;
      const auto gradients = Group<S, kChannels>::load(p.packed_grad, from, p.from.channel, valid);
      for (int i = 0; i < lists.counts[bin]; ++i) {
        const Tap<T> tap = lists.entries[i][bin];
        T* sums = p.sums + lists.roi.image * p.to.item + channel * p.to.channel + tap.cell * p.to.cell;
        T parts[kChannels];
        for (int j = 0; j < kChannels; ++j) parts[j] = widen(gradients.items[j]) * tap.weight;
        if constexpr (kPacked) {
          add_atomically(sums, parts);
        } else {
          for (int j = 0; j < kChannels; ++j) {
            if (j < valid) atomicAdd(sums + j * p.to.channel, parts[j]);
          }
        }
      }
    }
    if (more) __syncthreads();
  }
}

constexpr int kBandRows = 4;

// A block owns a band of rows of one image, and a thread one channel of it. They go through the RoIs
// that reach the band in order, so the sums repeat exactly.
template <class S> __global__ void __launch_bounds__(kTileThreads) spread_in_order(const Spreading<S> p) {
  using T = Computed<S>;
  __shared__ Lists<S> lists;
  const int64_t bands = ceil_div(p.shape.height, kBandRows), channel_blocks = ceil_div(p.shape.channels, kTileThreads);
  const int64_t image = blockIdx.x / bands / channel_blocks, top = blockIdx.x % bands * kBandRows;
  const int64_t channel = blockIdx.x / bands % channel_blocks * kTileThreads + threadIdx.x;
  const int all_bins = int(p.shape.bins_h * p.shape.bins_w);
  for (int64_t roi = 0; roi < p.shape.rois; ++roi) {
    const auto scaled = [&](int k) { return roi_field(p.table, roi, k) * p.table.spatial_scale; };
    const bool near = magnitude(scaled(2) - (top + kBandRows / 2)) < (scaled(3) + scaled(4)) / 2 + kBandRows / 2 + 2;
    if (!near || roi_image(p.table, roi, p.shape.images) != image || !is_on_level(p.table, roi)) continue;
    lists.open(p.table, roi, p.shape);
    for (int first_bin = 0; first_bin < all_bins; first_bin += Lists<S>::kBins) {
      const int bins = lo(Lists<S>::kBins, all_bins - first_bin);
      for (bool restart = true, more = true; more; restart = false) {
        more = lists.fill(p.rule, p.shape, first_bin, bins, restart);
        for (int bin = 0; bin < bins && channel < p.shape.channels; ++bin) {
          const T gradient =
              widen(p.grad[roi * p.from.item + channel * p.from.channel + (first_bin + bin) * p.from.cell]);
          for (int i = 0; i < lists.counts[bin]; ++i) {
            const Tap<T> tap = lists.entries[i][bin];
            if (tap.cell < top * p.shape.width || tap.cell >= (top + kBandRows) * p.shape.width) continue;
            p.sums[image * p.to.item + channel * p.to.channel + tap.cell * p.to.cell] += gradient * tap.weight;
          }
        }
        __syncthreads();
      }
    }
  }
}

}  // namespace

// Estimated, not measured: a copy costs as much as pooling a bin for every two cells from NCHW.
bool wants_channels_last(Queue, const View& maps, const View& pooled) {
  const PoolShape shape = pool_shape(maps, pooled);
  return shape.channels >= 8 &&
         2 * shape.rois * shape.bins_h * shape.bins_w > shape.images * shape.height * shape.width;
}

void rroi_align(Queue queue, const View& input, const View& rois, Level level, const View& out, int sampling_ratio) {
  with_feature_type(input.dtype, [&](auto feature) {
    using S = decltype(feature);
    pool<S>(queue, MeanOfSamples<Computed<S>>{sampling_ratio}, input, roi_table(rois, level), out, nullptr);
  });
}

void rroi_align_backward(Queue queue, const View& grad, const View& rois, Level level, const View& sums, bool ordered,
                         int sampling_ratio) {
  const PoolShape shape = pool_shape(sums, grad);
  const RoiTable table = roi_table(rois, level);
  const Strides from = strides_of(grad), to = strides_of(sums);
  with_feature_type(grad.dtype, [&](auto feature) {
    using S = decltype(feature);
    using Tiles = Tile<Lists<S>::kBins, 1>;
    const Spreading<S> p{
        grad.strided<S>(),           from, can_pack(grad.data, from, shape, kChannels), table, shape, {sampling_ratio},
        sums.strided<Computed<S>>(), to};
    fill_zero(queue, p.sums, sums.count() * sizeof(Computed<S>));
    if (shape.rois == 0) return;
    if (ordered) {
      const int64_t blocks = shape.images * ceil_div(shape.height, kBandRows) * ceil_div(shape.channels, kTileThreads);
      return launch(queue, spread_in_order<S>, blocks, kTileThreads, p);
    }
    launch(queue, can_pack(p.sums, to, shape, kChannels) ? spread_atomically<S, true> : spread_atomically<S, false>,
           Tiles::blocks(shape), kTileThreads, p, Tiles::block_channels(shape));
  });
}

}  // namespace rotated_ops
