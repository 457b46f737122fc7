// Finds the few columns of a tile that are near a row, without testing them all.
#pragma once

#include "geometry/box.h"
#include "runtime/cpu/simd.h"

namespace rotated_ops {

// Each axis is cut into slabs. Each slab has the set of columns that start in or before it, and the set of those that
// end in or after it. So the columns near a row are the intersection of four sets of bits.
template <class T, int kMaxColumns> class ColumnIndex {
  using V = Pack<T>;
  using Ints = Like<V, Int<T>>;
  static constexpr int kWidth = kLanes<T>, kSlabs = 64, kWords = kMaxColumns / 64;

 public:
  // `list` may write this far past what it lists.
  static constexpr int kSpill = 3;

  struct Columns {
    uint64_t words[kWords];

    // These read the first `used` words.
    RO_INLINE int count(int used) const {
      int sum = 0;
      for (int w = 0; w < used; ++w) sum += __builtin_popcountll(words[w]);
      return sum;
    }

    // Writes column * kWidth + lane for each. Most words hold very few, and those cost no branch.
    RO_INLINE void list(int used, int lane, Int<T>* to) const {
      for (int w = 0; w < used; ++w) {
        uint64_t word = words[w];
        Int<T>* const end = to + __builtin_popcountll(word);
        do {
          RO_UNROLL for (int i = 0; i < kSpill; ++i, word &= word - 1) {
            *to++ = (64 * w + __builtin_ctzll(word | uint64_t(1) << 63)) * kWidth + lane;
          }
        } while (word);
        to = end;
      }
    }
  };

  // Column i has lane i % kWidth of bounds[i / kWidth].
  RO_FLATTEN void build(const Bounds<V>* bounds, int columns) {
    const int packs = int(ceil_div(columns, kWidth));
    x_.span(bounds, packs, &Bounds<V>::left, &Bounds<V>::right);
    y_.span(bounds, packs, &Bounds<V>::top, &Bounds<V>::bottom);
    for (int p = 0; p < packs; ++p) {
      const Bounds<Ints> slabs = slabs_of(bounds[p]);
      for (int lane = 0; lane < lo(kWidth, columns - p * kWidth); ++lane) {
        x_.add(p * kWidth + lane, slabs.left[lane], slabs.right[lane]);
        y_.add(p * kWidth + lane, slabs.top[lane], slabs.bottom[lane]);
      }
    }
    x_.accumulate(), y_.accumulate();
  }

  RO_INLINE Bounds<Ints> slabs_of(const Bounds<V>& bounds) const {
    return {x_.first_slab(bounds.left), x_.last_slab(bounds.right), y_.first_slab(bounds.top),
            y_.last_slab(bounds.bottom)};
  }

  // All that may meet one lane of `slabs`, and some more.
  RO_INLINE Columns near(const Bounds<Ints>& slabs, int lane) const {
    const Columns &left = x_.ending[slabs.left[lane]], &right = x_.started[slabs.right[lane]];
    const Columns &top = y_.ending[slabs.top[lane]], &bottom = y_.started[slabs.bottom[lane]];
    Columns all;
    for (int w = 0; w < kWords; ++w) all.words[w] = left.words[w] & right.words[w] & top.words[w] & bottom.words[w];
    return all;
  }

 private:
  struct Axis {
    alignas(64) Columns started[kSlabs], ending[kSlabs];
    T origin, scale;

    // Spreads the slabs over a sample of the columns, less its extremes. The outer slabs reach to infinity.
    void span(const Bounds<V>* bounds, int packs, V Bounds<V>::* start, V Bounds<V>::* end) {
      T least[2] = {kInfinity<T>, kInfinity<T>}, most[2] = {-kInfinity<T>, -kInfinity<T>};
      for (int p = 0; p < packs; ++p) {
        const T first = (bounds[p].*start)[0], last = (bounds[p].*end)[0];
        if (nan_unless_finite(first + last) != 0) continue;
        least[1] = lo(least[1], hi(least[0], first)), least[0] = lo(least[0], first);
        most[1] = hi(most[1], lo(most[0], last)), most[0] = hi(most[0], last);
      }
      origin = least[1], scale = hi(kSlabs / (most[1] - least[1]), T(0));
      memset(started, 0, sizeof(started)), memset(ending, 0, sizeof(ending));
    }

    // A bound that is NaN reaches everywhere.
    RO_INLINE Ints first_slab(V v) const {
      return cast<Int<T>>(lo(hi((v - V(origin)) * V(scale), V(0)), V(kSlabs - 1)));
    }
    RO_INLINE Ints last_slab(V v) const {
      return cast<Int<T>>(hi(lo((v - V(origin)) * V(scale), V(kSlabs - 1)), V(0)));
    }

    RO_INLINE void add(unsigned column, int64_t first, int64_t last) {
      const uint64_t bit = uint64_t(1) << column % 64;
      started[first].words[column / 64] |= bit, ending[last].words[column / 64] |= bit;
    }

    RO_INLINE void accumulate() {
      for (int k = 1; k < kSlabs; ++k) {
        for (int w = 0; w < kWords; ++w) started[k].words[w] |= started[k - 1].words[w];
        for (int w = 0; w < kWords; ++w) ending[kSlabs - 1 - k].words[w] |= ending[kSlabs - k].words[w];
      }
    }
  };

  Axis x_, y_;
};

}  // namespace rotated_ops
