// Which points of a set make up its convex hull.
#pragma once

#include "geometry/hull.h"
#include "kernels.h"
#include "ops/min_area_box/op.h"

namespace rotated_ops {

// points (..., size, 2) gives the indices out (..., size).
void convex_hull_indices(Queue queue, const View& points, const View& out);
RO_EXPOSE(convex_hull_indices)

struct NumberedVertex : Vertex {
  int64_t index;
};

// One set's points, and room for their hull.
RO_INLINE int64_t numbered_scratch_size(int64_t size) { return 3 * size; }

// The hull, and then its last point again and again. A set that is not finite keeps its order.
template <class T> RO_INLINE void write_hull(const T* xy, int64_t size, NumberedVertex* scratch, int64_t* out) {
  const auto point = [&](int64_t i) { return Vertex{xy[2 * i], xy[2 * i + 1]}; };
  const enclosing_detail::Normaliser<double> frame(point, size);
  if (size == 1 || frame.poison != 0) {
    for (int64_t i = 0; i < size; ++i) out[i] = i;
    return;
  }
  NumberedVertex* hull = scratch + size;
  sort_points([&](int64_t i) { return NumberedVertex{frame(point(i)), i}; }, size, scratch,
              reinterpret_cast<double*>(hull));
  const int64_t edges = convex_hull(scratch, size, hull);
  for (int64_t i = 0; i < size; ++i) out[i] = hull[lo(i, edges - 1)].index;
}

}  // namespace rotated_ops
