// A stable radix sort of keyed indices. Sorting is a third of NMS, and comparison sorts, torch's
// among them, take several times as long.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "runtime/cpu/parallel.h"
#include "search/keys.h"

namespace rotated_ops {
namespace sort_detail {

constexpr int kMaxDigitBits = 11, kMaxBuckets = 1 << kMaxDigitBits;
constexpr int64_t kInsertionSize = 16, kUnsortedSize = 12, kCachedSize = 65536, kParallelSize = 16384;

inline int bit_width(uint64_t v) { return v ? 64 - __builtin_clzll(v) : 0; }

struct KeyRange {
  uint64_t low = ~uint64_t(0), high = 0;

  void include(const Keyed* begin, const Keyed* end) {
    for (; begin < end; ++begin) low = lo(low, begin->key), high = hi(high, begin->key);
  }
};

// The leading bits in which the keys of a range differ: about one bucket for each item.
struct Digit {
  uint64_t low;
  int shift, buckets;

  Digit(KeyRange range, int64_t count)
      : low(range.low),
        shift(hi(0, bit_width(range.high - low) - lo(kMaxDigitBits, bit_width(count)))),
        buckets(int((range.high - low) >> shift) + 1) {}
  int of(const Keyed& item) const { return int((item.key - low) >> shift); }
};

// Copies `from` to `to` in order. It is quick where items are near their places.
inline void insertion_sort(const Keyed* from, Keyed* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const Keyed item = from[i];
    int64_t j = i;
    for (; j > 0 && item.key < to[j - 1].key; --j) to[j] = to[j - 1];
    to[j] = item;
  }
}

// For keys that differ in at most three digits. It has no branch to mispredict, however the keys bunch.
inline void sort_from_last_digit(Keyed* items, Keyed* scratch, int64_t count, KeyRange range) {
  const int bits = bit_width(range.high - range.low), passes = int(ceil_div(bits, kMaxDigitBits));
  const int width = int(ceil_div(bits, passes)), buckets = 1 << width;
  const auto digit = [=](const Keyed& item, int pass) {
    return (item.key - range.low) >> pass * width & (buckets - 1);
  };
  int32_t next[3][kMaxBuckets];
  for (auto& counts : next) std::fill_n(counts, buckets, 0);
  for (int64_t i = 0; i < count; ++i) {
    ++next[0][digit(items[i], 0)], ++next[1][digit(items[i], 1)];
    if (passes > 2) ++next[2][digit(items[i], 2)];
  }
  Keyed *from = items, *to = scratch;
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    std::exclusive_scan(next[pass], next[pass] + buckets, next[pass], 0);
    for (int64_t i = 0; i < count; ++i) to[next[pass][digit(from[i], pass)]++] = from[i];
  }
  if (from != items) std::copy_n(from, count, items);
}

// Unless `exact`, runs of a few items whose keys begin alike are left as they come.
inline void sort_serially(Keyed* items, Keyed* scratch, int64_t count, bool exact) {
  if (count <= kInsertionSize && exact) return insertion_sort(items, items, count);
  KeyRange range;
  range.include(items, items + count);
  if (range.low >= range.high) return;
  if (exact && count >= 512 && count <= kCachedSize && bit_width(range.high - range.low) <= 3 * kMaxDigitBits)
    return sort_from_last_digit(items, scratch, count, range);
  const Digit digit(range, count);
  int32_t next[kMaxBuckets], large[kMaxBuckets];
  std::fill_n(next, digit.buckets, 0);
  for (int64_t i = 0; i < count; ++i) ++next[digit.of(items[i])];
  int large_count = 0;
  for (int32_t bucket = 0, start = 0; bucket < digit.buckets; ++bucket) {
    large[large_count] = bucket;
    large_count += next[bucket] > (exact ? kInsertionSize : kUnsortedSize);
    start += std::exchange(next[bucket], start);
  }
  for (int64_t i = 0; i < count; ++i) scratch[next[digit.of(items[i])]++] = items[i];
  for (int i = 0; i < large_count; ++i) {
    const int32_t start = large[i] ? next[large[i] - 1] : 0;
    sort_serially(scratch + start, items + start, next[large[i]] - start, exact);
  }
  exact ? insertion_sort(scratch, items, count) : void(std::copy_n(scratch, count, items));
}

}  // namespace sort_detail

// `scratch` has room for `count` items. With one thread it allocates nothing.
// Where the order only serves speed, it need not be `exact`.
inline void sort_by_key(Keyed* items, Keyed* scratch, int64_t count, int threads, bool exact = true) {
  using namespace sort_detail;
  if (threads == 1 || count < kParallelSize) return sort_serially(items, scratch, count, exact);

  const auto each_slice = [&](auto run) {
    parallel_for(threads, threads,
                 [&](int64_t s, int) { run(s, items + count * s / threads, items + count * (s + 1) / threads); });
  };
  std::vector<KeyRange> ranges(threads);
  each_slice([&](int64_t slice, const Keyed* begin, const Keyed* end) {
    KeyRange range;
    range.include(begin, end);
    ranges[slice] = range;
  });
  KeyRange range;
  for (KeyRange part : ranges) range = {lo(range.low, part.low), hi(range.high, part.high)};
  if (range.low == range.high) return;

  const Digit digit(range, count);
  std::vector<int32_t> next(threads * kMaxBuckets), starts(digit.buckets + 1, int32_t(count));
  each_slice([&](int64_t slice, const Keyed* item, const Keyed* end) {
    for (; item < end; ++item) ++next[slice * kMaxBuckets + digit.of(*item)];
  });
  for (int32_t bucket = 0, start = 0; bucket < digit.buckets; ++bucket) {
    starts[bucket] = start;
    for (int slice = 0; slice < threads; ++slice) start += std::exchange(next[slice * kMaxBuckets + bucket], start);
  }
  each_slice([&](int64_t slice, const Keyed* item, const Keyed* end) {
    for (; item < end; ++item) scratch[next[slice * kMaxBuckets + digit.of(*item)]++] = *item;
  });

  // A bucket that is a large share of the whole takes all threads; the others take one each.
  const int64_t large = hi(kParallelSize, count / (2 * threads));
  const auto finish = [&](int64_t bucket, bool with_all_threads) {
    const int64_t start = starts[bucket], size = starts[bucket + 1] - start;
    if ((size >= large) != with_all_threads) return;
    sort_by_key(scratch + start, items + start, size, with_all_threads ? threads : 1, exact);
    std::copy_n(scratch + start, size, items + start);
  };
  for (int bucket = 0; bucket < digit.buckets; ++bucket) finish(bucket, true);
  parallel_ranges(count, 1024, threads, [&](int64_t begin, int64_t end, int) {
    int64_t bucket = std::lower_bound(starts.begin(), starts.end(), begin) - starts.begin();
    for (; starts[bucket] < end; ++bucket) finish(bucket, false);
  });
}

}  // namespace rotated_ops
