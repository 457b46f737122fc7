// Whether a shape holds a point. It holds its own border, and nothing if it is empty or not finite.
#pragma once

#include "geometry/quad.h"
#include "kernels.h"

namespace rotated_ops {

// Whether each of points (batches, rows, 2) lies in each of shapes (batches, columns), which are boxes or
// quadrilaterals of the points' dtype.
void points_in_boxes(Queue queue, const View& points, const View& shapes, const View& out);
RO_EXPOSE(points_in_boxes)

template <class V> RO_INLINE auto holds(const Box<V>& box, Point<V> point) {
  const Point<V> offset = along_axes(point.x - box.x, point.y - box.y, box.c, box.s);
  return (magnitude(offset.x) <= box.w * V(0.5)) & (magnitude(offset.y) <= box.h * V(0.5));
}

// Each corner makes a triangle with its neighbours. Two opposite ones cover the outline and, if it
// is concave, the other two cover its hull.
template <class V> RO_INLINE auto holds(const Quad<V>& quad, Point<V> point) {
  const auto side = [&](int from, int to, Point<V> p) {
    return cross(quad.corner(to % 4) - quad.corner(from % 4), p - quad.corner(from % 4));
  };
  const auto in_triangle = [&](int k) {
    const V turn = side(k + 3, k, quad.corner((k + 1) % 4)), zero(0);
    // Both triangles on a diagonal measure from the same end, so no point falls between them.
    const V diagonal = k < 2 ? side(k + 1, k + 3, point) : -side(k + 3, k + 1, point);
    const V before = side(k + 3, k, point), after = side(k, k + 1, point);
    return (turn > zero) & (before >= zero) & (after >= zero) & (diagonal >= zero) |
           (turn < zero) & (before <= zero) & (after <= zero) & (diagonal <= zero);
  };
  return (in_triangle(0) | in_triangle(2)) & (in_triangle(1) | in_triangle(3));
}

}  // namespace rotated_ops
