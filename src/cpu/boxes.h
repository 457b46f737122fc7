// Reads boxes a register at a time.
#pragma once

#include "cpu/simd.h"
#include "geometry/box.h"

namespace rotated_ops {

// Lane i holds the box at fields(i).
template <class T, class F> RO_INLINE Box<Pack<T>> gather_boxes(F fields) {
  return make_box([&](int k) { return Pack<T>::generate([&](int lane) { return fields(lane)[k]; }); });
}

// Consecutive boxes. Lanes past `available` repeat the last one.
template <class T> RO_FLATTEN Box<Pack<T>> load_boxes(const T* boxes, int64_t available) {
  if (available >= kLanes<T>) return gather_boxes<T>([&](int lane) { return boxes + 5 * lane; });
  return gather_boxes<T>([&](int lane) { return boxes + 5 * lo<int64_t>(lane, available - 1); });
}

}  // namespace rotated_ops
