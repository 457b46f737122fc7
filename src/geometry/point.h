// Points and vectors in the plane.
#pragma once

#include "geometry/lanes.h"

namespace rotated_ops {

template <class V> struct Point {
  V x, y;
};

template <class V> RO_INLINE Point<V> operator-(Point<V> a, Point<V> b) { return {a.x - b.x, a.y - b.y}; }
template <class V> RO_INLINE V dot(Point<V> a, Point<V> b) { return a.x * b.x + a.y * b.y; }
template <class V> RO_INLINE V cross(Point<V> a, Point<V> b) { return a.x * b.y - a.y * b.x; }

// The offset (x, y) measured along the axes of a frame that points along (c, s).
template <class V> RO_INLINE Point<V> along_axes(V x, V y, V c, V s) { return {mad(x, c, y * s), mad(y, c, -(x * s))}; }

}  // namespace rotated_ops
