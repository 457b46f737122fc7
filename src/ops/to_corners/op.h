// From a box to its corners.
#pragma once

#include "geometry/direction.h"
#include "kernels.h"

namespace rotated_ops {

// boxes (..., 5) gives out (..., 4, 2).
void to_corners(Queue queue, const View& boxes, const View& out);
RO_EXPOSE(to_corners)

// `field(k)` gives the k-th of cx, cy, w, h and angle. Calls store(k, value) for x0, y0, ..., x3, y3,
// clockwise on screen from the box's own top left.
template <class Field, class Store> RO_INLINE void box_corners(Field field, Store store) {
  using V = decltype(field(0));
  const V x = field(0), y = field(1), w = field(2) * V(0.5), h = field(3) * V(0.5), angle = field(4);
  const Direction<V> along = direction<Scalar<V>>(angle);
  // The two half diagonals, towards the bottom right and the top right.
  const V down_x = w * along.c - h * along.s, down_y = w * along.s + h * along.c;
  const V up_x = w * along.c + h * along.s, up_y = w * along.s - h * along.c;
  store(0, x - down_x), store(1, y - down_y), store(2, x + up_x), store(3, y + up_y);
  store(4, x + down_x), store(5, y + down_y), store(6, x - up_x), store(7, y - up_y);
}

}  // namespace rotated_ops
