// Finds the few columns of a tile that are near a row, without testing them all.
#pragma once

#include "runtime/cpu/simd.h"
#include "runtime/cpu/sort.h"

namespace rotated_ops {

// The columns' bounds, in packs of neighbours, under the bounds of each pack.
template <class T, int kMaxColumns> class ColumnIndex {
  using V = Pack<T>;
  using Ints = Like<V, Int<T>>;
  static constexpr int kWidth = kLanes<T>, kMaxPacks = kMaxColumns / kWidth;

 public:
  // Column i has lane i % kWidth of bounds[i / kWidth].
  RO_FLATTEN void build(const Bounds<V>* bounds, int columns) {
    const auto bounds_at = [&](int i) {
      return map_fields(bounds[i / kWidth], [&](const V& v) { return v[i % kWidth]; });
    };
    Keyed order[kMaxColumns], scratch[kMaxColumns];
    for (int i = 0; i < columns; ++i) {
      const Bounds<T> own = bounds_at(i);
      const T x = (own.left + own.right) / 2, y = (own.top + own.bottom) / 2;
      const bool finite = nan_unless_finite(x + y) == 0;
      order[i] = {place_key(Place<T>{x, y, finite}, nullptr, i), i};
    }
    sort_by_key(order, scratch, columns, 1);

    packs_ = int(ceil_div(columns, kWidth));
    for (int p = 0; p < packs_; ++p) {
      // The last pack repeats a column, which at worst is computed twice.
      const auto column = [&](int lane) { return order[lo(p * kWidth + lane, columns - 1)].index; };
      columns_[p] = Ints::generate([&](int lane) { return Int<T>(column(lane)); });
      const auto gather = [&](V Bounds<V>::* side) {
        return V::generate([&](int lane) { return (bounds[column(lane) / kWidth].*side)[column(lane) % kWidth]; });
      };
      const Bounds<V>& own = bounds_[p] = {gather(&Bounds<V>::left), gather(&Bounds<V>::right), gather(&Bounds<V>::top),
                                           gather(&Bounds<V>::bottom)};
      // Bounds that are NaN meet everything, and so must their pack's.
      const V far(kInfinity<T>);
      const auto lowest = [&](V v) { return reduce(hi(v, -far), [](V a, V b) { return lo(a, b); }); };
      const auto highest = [&](V v) { return reduce(lo(v, far), [](V a, V b) { return hi(a, b); }); };
      around_.left[p] = lowest(own.left), around_.right[p] = highest(own.right);
      around_.top[p] = lowest(own.top), around_.bottom[p] = highest(own.bottom);
    }
  }

  // Calls visit(columns, lanes) with the lanes that may meet `row`, for each pack that may.
  template <class Visit> RO_INLINE void search(const Bounds<V>& row, Visit visit) const {
    for (int first = 0; first < packs_; first += 64) {
      uint64_t near = 0;
      for (int p = first; p < lo(first + 64, packs_); p += kWidth) {
        const Bounds<V> around = map_fields(around_, [&](const T* sides) { return V::load(sides + p); });
        near |= uint64_t(may_meet(row, around).bits() & first_bits(packs_ - p)) << (p - first);
      }
      for (; near; near &= near - 1) {
        const int p = first + __builtin_ctzll(near);
        visit(columns_[p], may_meet(row, bounds_[p]).bits());
      }
    }
  }

 private:
  Bounds<V> bounds_[kMaxPacks];
  Ints columns_[kMaxPacks];
  alignas(kRegisterBytes) Bounds<T[kMaxPacks]> around_{};
  int packs_;
};

}  // namespace rotated_ops
