// The forward pass of both poolers.
#pragma once

#include "pooling/cuda_tiles.cuh"

namespace rotated_ops {

template <class S> struct Pooling {
  const S* input;
  Strides in;
  RoiTable table;
  PoolShape shape;
  S* out;
  int32_t* argmax;
  Strides to;
};

template <class S, class Rule, bool kPacked> __global__ void __launch_bounds__(kTileThreads)
    pool_bins(const Pooling<S> p, const Rule rule, int block_channels) {
  using T = Computed<S>;
  constexpr int N = kGroupSize<S, kPacked>;
  __shared__ BinLists<Rule> lists;
  const Tile<BinLists<Rule>::kBins, N> tile(p.shape, block_channels, p.in.channel == 1, p.to.channel == 1);
  if (!is_on_level(p.table, tile.roi)) return;
  lists.open(p.table, tile.roi, p.shape);
  const S* map = p.input + hi<int64_t>(lists.roi.image, 0) * p.in.item;

  // Lists that fit their buffers serve all items. Longer ones are made anew for each blockful of
  // items, whose folds stay in registers.
  bool fits = false;
  for (int first = 0; first < tile.items; first += kTileThreads) {
    const int item = first + threadIdx.x, bin = tile.bin_of(item), channel = tile.channel_of(item);
    const int valid = int(p.shape.channels) - channel;
    const bool active = bin < tile.bins;
    typename Rule::template Fold<T> folds[N] = {};
    for (bool restart = true, more = true; more; restart = false) {
      more = !fits && lists.fill(rule, p.shape, tile.first_bin, tile.bins, restart);
      fits = restart && !more;
      const int count = active ? lists.counts[bin] : 0;
      if (active && restart) {
        for (auto& fold : folds) fold = rule.template start<T>(lists.roi, &lists.entries[0][bin], count);
      }
#pragma unroll 4
      for (int i = 0; i < count; ++i) {
        const auto entry = lists.entries[i][bin];
        const S* from = map + channel * p.in.channel + Rule::cell_of(entry) * p.in.cell;
        const auto features = Group<S, N>::load(kPacked, from, p.in.channel, valid);
        for (int j = 0; j < N; ++j) folds[j].add(widen(features.items[j]), entry);
      }
      if (!fits) __syncthreads();
    }
    if (!active) continue;

    const int64_t offset = tile.roi * p.to.item + channel * p.to.channel + (tile.first_bin + bin) * p.to.cell;
    const bool packed = kPacked && p.to.channel == 1;
    Group<S, N> values;
    for (int j = 0; j < N; ++j) values.items[j] = narrow<S>(folds[j].value);
    values.store(packed, p.out + offset, p.to.channel, valid);
    if constexpr (Rule::kHasArgmax) {
      Group<int32_t, N> cells;
      for (int j = 0; j < N; ++j) cells.items[j] = int32_t(folds[j].cell);
      if (p.argmax) cells.store(packed, p.argmax + offset, p.to.channel, valid);
    }
  }
}

template <class S, class Rule>
void pool(Queue queue, Rule rule, const View& maps, RoiTable table, const View& pooled, int32_t* argmax) {
  const Pooling<S> p{maps.strided<S>(), strides_of(maps), table, pool_shape(maps, pooled), pooled.strided<S>(), argmax,
                     strides_of(pooled)};
  using Tiles = Tile<BinLists<Rule>::kBins, 1>;
  const bool packed = can_pack(p.input, p.in, p.shape, kGroupSize<S, true>);
  launch(queue, packed ? pool_bins<S, Rule, true> : pool_bins<S, Rule, false>, Tiles::blocks(p.shape), kTileThreads, p,
         rule, Tiles::block_channels(p.shape));
}

}  // namespace rotated_ops
