// Reads and writes boxes or quadrilaterals a register at a time.
#pragma once

#include "geometry/shapes.h"
#include "runtime/cpu/simd.h"

namespace rotated_ops {

// Of consecutive rows of kFields numbers, gives the function from k to their k-th. Lanes past
// `available` repeat the last row.
template <int kFields, class T> RO_INLINE auto fields_of(const T* rows, int64_t available) {
  return [=](int k) {
    if (available >= kLanes<T>) return Pack<T>::generate([&](int lane) { return rows[kFields * lane + k]; });
    return Pack<T>::generate([&](int lane) { return rows[kFields * lo<int64_t>(lane, available - 1) + k]; });
  };
}

template <class Kind = Boxes, class T>
RO_FLATTEN typename Kind::template Of<Pack<T>> load_boxes(const T* boxes, int64_t available) {
  return Kind::make(fields_of<Kind::kFields>(boxes, available));
}

// Writes a row from each of the first `available` lanes.
template <int kFields, class T>
RO_INLINE void store_rows(const Pack<T> (&fields)[kFields], T* rows, int64_t available) {
  for (int lane = 0; lane < lo<int64_t>(kLanes<T>, available); ++lane) {
    RO_UNROLL for (int k = 0; k < kFields; ++k) rows[kFields * lane + k] = fields[k][lane];
  }
}

}  // namespace rotated_ops
