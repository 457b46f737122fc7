// With many channels, the poolers list each bin's entries once and then go through the channels.
#pragma once

#include <optional>
#include <vector>

#include "pooling/cpu_roi_groups.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd.h"

namespace rotated_ops {

// Up to this many channels, listing costs more than it saves. They go three at a time, as RGB does.
constexpr int64_t kFewChannels = 6;
constexpr int kTriple = 3;

// Bins are staged this many at a time on their way to or from NCHW.
constexpr int64_t kStagedBins = 64;

// An NCHW map is turned channels-last, or back, in slabs of this many channels, which stay in the cache.
template <class T> constexpr int64_t kSlabChannels = 4 * kLanes<T>;

// Calls visit(row, column, bin). A bin can have a million samples, so it looks out for Ctrl-C.
template <class F> RO_INLINE void each_bin(const PoolShape& shape, F visit) {
  const int rows = int(shape.bins_h), columns = int(shape.bins_w);
  for (int row = 0, bin = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column, ++bin) {
      if (__builtin_expect(bin % 32 == 31, false)) poll_interrupt();
      visit(row, column, bin);
    }
  }
}

// Writes entries to a vector that is grown ahead of them.
template <class Entry> struct Appender {
  std::vector<Entry>& entries;
  Entry *next = entries.data(), *end = next + entries.size();

  RO_INLINE int64_t count() const { return next - entries.data(); }

  RO_INLINE void make_room(int more) {
    if (__builtin_expect(end - next >= more, true)) return;
    const int64_t used = count();
    entries.resize(2 * (used + more));
    next = entries.data() + used, end = entries.data() + entries.size();
  }
};

// A pooler may overload this for its reader.
template <class Reader>
RO_INLINE void list_bin(const Reader& reader, int row, int column, Appender<typename Reader::Entry>& list) {
  reader.each_entry(row, column, [&](typename Reader::Entry entry) { list.make_room(1), *list.next++ = entry; });
}

// The entries of every bin of one RoI.
template <class Reader> struct alignas(64) BinLists {
  using Entry = typename Reader::Entry;
  std::optional<Reader> reader;
  std::vector<Entry> entries;
  std::vector<int64_t> starts;

  RO_FLATTEN void list(const Reader given, const PoolShape& shape) {
    reader = given;
    starts.resize(shape.bins_h * shape.bins_w + 1);
    Appender<Entry> list{entries};
    each_bin(shape, [&, ends = starts.data() + 1](int row, int column, int bin) {
      list_bin(given, row, column, list);
      ends[bin] = list.count();
    });
  }

  const Entry* begin(int64_t bin) const { return entries.data() + starts[bin]; }
  const Entry* end(int64_t bin) const { return entries.data() + starts[bin + 1]; }
};

// The readers and lists of the RoIs of one map. make(roi, shape) gives a reader.
template <class Make> class RoiLists {
 public:
  using Reader = decltype(std::declval<Make>()(Roi(), PoolShape()));

  RoiLists(int threads, Make make, RoiTable table, PoolShape shape)
      : make_(make), table_(table), shape_(shape), latest_(threads) {}

  Reader reader(int64_t roi) const { return make_(read_roi(table_, roi, shape_), shape_); }

  // For lists that several tasks will need. It keeps only those that are not much larger than a RoI's result.
  void keep(const int64_t* rois, int64_t count, int threads) {
    kept_.resize(shape_.rois);
    const int64_t most = shape_.bins_h * shape_.bins_w * hi<int64_t>(shape_.channels / 2, 16);
    parallel_for(count, threads, [&](int64_t i, int worker) {
      const BinLists<Reader>& lists = of(rois[i], worker);
      if (lists.starts.back() <= most)
        kept_[rois[i]] = {
            lists.reader, {lists.entries.begin(), lists.entries.begin() + lists.starts.back()}, lists.starts};
    });
  }

  // They last until the worker asks for others.
  const BinLists<Reader>& of(int64_t roi, int worker) {
    if (!kept_.empty() && !kept_[roi].starts.empty()) return kept_[roi];
    latest_[worker].list(reader(roi), shape_);
    return latest_[worker];
  }

 private:
  Make make_;
  RoiTable table_;
  PoolShape shape_;
  std::vector<BinLists<Reader>> latest_, kept_;
};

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
    if constexpr (kRegisterBytes == 64) cover(ChannelGroups<Pack<T>, 8>());  // as many as fit the registers
    cover(ChannelGroups<Pack<T>, 4>());
    cover(ChannelGroups<Pack<T>, 1>());
  }
  cover(ChannelGroups<T, kTriple>());
  cover(ChannelGroups<T, 1>());
}

}  // namespace rotated_ops
