// What the poolers do for one bin: list its entries, then go through the channels.
#pragma once

#include <vector>

#include "pooling/roi.h"
#include "runtime/cpu/simd.h"

namespace rotated_ops {

template <class Rule> struct alignas(64) BinList {
  std::vector<typename Rule::Entry> entries;
  int64_t count = 0;

  RO_INLINE void list(const Rule& rule, const Roi& roi, const PoolShape& shape, int row, int column) {
    constexpr int kBufferful = 256;
    typename Rule::Lister lister = rule.lister(roi, shape, row, column);
    count = 0;
    do {
      if (int64_t(entries.size()) < count + kBufferful) entries.resize(2 * (count + kBufferful));
      count += lister.fill(roi, entries.data() + count, 1, kBufferful);
    } while (!lister.done());
  }
};

// Bins are staged this many at a time on their way to or from NCHW.
constexpr int64_t kStagedBins = 64;

// kCount values of type V, which hold consecutive channels.
template <class V, int kCount> struct ChannelGroups {
  using Value = V;
  static constexpr int kGroups = kCount, kStep = sizeof(V) / sizeof(Scalar<V>);
};

// Covers [0, channels) with calls of run(ChannelGroups, first channel): registers where the channels
// are adjacent in memory, and single numbers for the rest.
template <class T, class F> RO_INLINE void each_channel_group(int64_t channels, bool adjacent, F run) {
  int64_t c = 0;
  const auto cover = [&](auto groups) {
    for (constexpr int size = groups.kGroups * groups.kStep; c + size <= channels; c += size) run(groups, c);
  };
  if (adjacent && channels >= kLanes<T>) {
    cover(ChannelGroups<Pack<T>, kRegisterBytes == 64 ? 8 : 4>());  // as many as fit the registers
    cover(ChannelGroups<Pack<T>, 1>());
  }
  cover(ChannelGroups<T, 3>());  // RGB in one pass
  cover(ChannelGroups<T, 1>());
}

}  // namespace rotated_ops
