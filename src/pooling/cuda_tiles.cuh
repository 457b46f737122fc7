// The frame of the pooling kernels. A block takes some bins and channels of one RoI. It lists each
// bin's entries once, in shared memory, and all channels use the lists.
#pragma once

#include "pooling/roi.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {

constexpr int kTileThreads = 256;

// A thread's consecutive channels. Packed ones are adjacent in the map, and move 16 bytes at a time.
template <class S, bool kPacked> constexpr int kGroupSize = kPacked ? 16 / sizeof(S) : 4;

template <class U, int N> struct alignas(N * sizeof(U) < 16 ? N * sizeof(U) : 16) Group {
  U items[N];

  // Items past `valid` are outside the tensor: they load as the last valid one, and are not stored.
  static RO_TEAM Group load(bool packed, const U* from, int64_t stride, int valid) {
    if (packed) return *reinterpret_cast<const Group*>(from);
    Group group;
    for (int j = 0; j < N; ++j) group.items[j] = from[lo(j, valid - 1) * stride];
    return group;
  }

  RO_TEAM void store(bool packed, U* to, int64_t stride, int valid) const {
    if (packed) {
      *reinterpret_cast<Group*>(to) = *this;
    } else {
      for (int j = 0; j < N; ++j) {
        if (j < valid) to[j * stride] = items[j];
      }
    }
  }
};

// Whether groups of N channels of this tensor can move packed.
inline bool can_pack(const void* data, Strides strides, const PoolShape& shape, int n) {
  return strides.channel == 1 && uintptr_t(data) % 16 == 0 && shape.channels % n == 0 && strides.item % n == 0 &&
         strides.cell % n == 0;
}

// The lists of up to kBins bins. It lives in shared memory, and the whole block calls its methods.
template <class Rule> struct BinLists {
  using Entry = typename Rule::Entry;
  using Lister = typename Rule::Lister;
  static constexpr int kBins = sizeof(Entry) > 8 ? 32 : 64, kCapacity = 64;

  Roi roi;
  Entry entries[kCapacity][kBins];
  int32_t counts[kBins];
  // The listers rest here between bufferfuls, not in every thread's registers.
  alignas(16) char listers[kBins][sizeof(Lister)];

  RO_TEAM void open(const RoiTable& table, int64_t index, const PoolShape& shape) {
    if (threadIdx.x == 0) roi = read_roi(table, index, shape);
    __syncthreads();
  }

  // Lists the first or the next bufferful of each bin, and returns whether any has more.
  RO_TEAM bool fill(const Rule& rule, const PoolShape& shape, int first_bin, int bins, bool restart) {
    const int thread = threadIdx.x, bin = first_bin + thread, bins_w = int(shape.bins_w);
    bool unfinished = false;
    if (thread < bins) {
      Lister& resting = *reinterpret_cast<Lister*>(listers[thread]);
      Lister lister = restart ? rule.lister(roi, shape, bin / bins_w, bin % bins_w) : resting;
      counts[thread] = lister.fill(roi, &entries[0][thread], kBins, kCapacity);
      unfinished = !lister.done();
      resting = lister;
    }
    return __syncthreads_or(unfinished);
  }
};

// A block's share of the pooled tensor, as items of one bin and one group of N channels each.
template <int kBins, int N> class Tile {
 public:
  int64_t roi;
  int first_bin, bins, items;

  // Splits the channels only as far as it takes to occupy a large GPU.
  static int block_channels(const PoolShape& shape) {
    return int(lo<int64_t>(ceil_div(shape.channels, 32 * ceil_div(1024, bin_tiles(shape) * shape.rois)) * 32, 4096));
  }
  static int64_t blocks(const PoolShape& shape) {
    return shape.rois * bin_tiles(shape) * ceil_div(shape.channels, block_channels(shape));
  }

  // A warp spans `run` bins. That is 1 where map and pooled tensor are both channels-last, and all
  // bins where neither is. In between, 8 lets both sides use whole 32-byte sectors.
  RO_TEAM Tile(const PoolShape& shape, int block_channels, bool map_channels_last, bool pooled_channels_last) {
    const uint32_t tiles = uint32_t(bin_tiles(shape)),
                   channel_tiles = (uint32_t(shape.channels) + block_channels - 1) / block_channels;
    roi = blockIdx.x / tiles / channel_tiles;
    first_bin = blockIdx.x % tiles * kBins;
    bins = lo(kBins, int(shape.bins_h * shape.bins_w) - first_bin);
    first_channel_ = blockIdx.x / tiles % channel_tiles * block_channels;
    groups_ = (lo(block_channels, int(shape.channels) - first_channel_) + N - 1) / N;
    run_ = map_channels_last != pooled_channels_last ? 8 : map_channels_last ? 1 : bins;
    items = (bins + run_ - 1) / run_ * run_ * groups_;
  }

  // Counted from first_bin. It is `bins` or more for an item that only pads the tile.
  RO_TEAM int bin_of(int item) const { return item / (run_ * groups_) * run_ + item % run_; }
  RO_TEAM int channel_of(int item) const { return first_channel_ + item / run_ % groups_ * N; }

 private:
  static RO_INLINE int64_t bin_tiles(const PoolShape& shape) { return ceil_div(shape.bins_h * shape.bins_w, kBins); }
  int first_channel_, groups_, run_;
};

}  // namespace rotated_ops
