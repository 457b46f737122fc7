// Reads boxes or quadrilaterals a register at a time.
#pragma once

#include "cpu/simd.h"
#include "geometry/shapes.h"

namespace rotated_ops {

// Lane i holds the shape at fields(i).
template <class T, class Kind = Boxes, class F> RO_INLINE auto gather_boxes(F fields) {
  return Kind::make([&](int k) { return Pack<T>::generate([&](int lane) { return fields(lane)[k]; }); });
}

// Consecutive shapes. Lanes past `available` repeat the last one.
template <class Kind = Boxes, class T>
RO_FLATTEN typename Kind::template Of<Pack<T>> load_boxes(const T* boxes, int64_t available) {
  constexpr int kFields = Kind::kFields;
  if (available >= kLanes<T>) return gather_boxes<T, Kind>([&](int lane) { return boxes + kFields * lane; });
  return gather_boxes<T, Kind>([&](int lane) { return boxes + kFields * lo<int64_t>(lane, available - 1); });
}

}  // namespace rotated_ops
