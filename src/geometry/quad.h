// A quadrilateral made ready for comparisons. That step is always in float64.
#pragma once

#include "geometry/box.h"
#include "geometry/point.h"

namespace rotated_ops {

// The corners of an outline that does not cross itself, in either winding. One without area sits at
// x = infinity, where it meets nothing. One that was not finite is NaN throughout.
template <class V> struct Quad {
  V x[4], y[4];

  RO_INLINE Point<V> corner(int k) const { return {x[k], y[k]}; }
};

template <class V, class F> RO_INLINE auto map_fields(const Quad<V>& q, F f) {
  return Quad<decltype(f(q.x[0]))>{{f(q.x[0]), f(q.x[1]), f(q.x[2]), f(q.x[3])},
                                   {f(q.y[0]), f(q.y[1]), f(q.y[2]), f(q.y[3])}};
}

template <class A, class B, class F> RO_INLINE void zip_fields(Quad<A>& a, const Quad<B>& b, F function) {
  RO_UNROLL for (int k = 0; k < 4; ++k) function(a.x[k], b.x[k]), function(a.y[k], b.y[k]);
}

template <class V> RO_INLINE auto is_solid(const Quad<V>& quad) { return quad.x[0] < V(kInfinity<Scalar<V>>); }

template <class V> RO_INLINE Bounds<V> bounds_of(const Quad<V>& q) {
  return {lo(lo(q.x[0], q.x[1]), lo(q.x[2], q.x[3])), hi(hi(q.x[0], q.x[1]), hi(q.x[2], q.x[3])),
          lo(lo(q.y[0], q.y[1]), lo(q.y[2], q.y[3])), hi(hi(q.y[0], q.y[1]), hi(q.y[2], q.y[3]))};
}

// Moves and scales a quadrilateral so that `frame` starts at 0 and has sides of 1 to 2. Ratios of
// areas stay as they are, and no product overflows or vanishes.
template <class V> RO_INLINE Quad<V> normalised(const Quad<V>& quad, const Bounds<V>& frame) {
  const V half(0.5), left = frame.left * half, top = frame.top * half;  // halves cannot overflow
  const V scale_x = normalising_scale(frame.right * half - left) * half;
  const V scale_y = normalising_scale(frame.bottom * half - top) * half;
  Quad<V> result;
  RO_UNROLL for (int k = 0; k < 4; ++k) {
    result.x[k] = mad(quad.x[k], half, -left) * scale_x, result.y[k] = mad(quad.y[k], half, -top) * scale_y;
  }
  return result;
}

// Twice the area, with the sign of the winding. Its size is the same from whichever corner.
template <class V> RO_INLINE V double_area(const Quad<V>& q) {
  return cross(q.corner(2) - q.corner(0), q.corner(3) - q.corner(1));
}

// Above all that rounding can add to twice an area that is 1 wide, in a normalised frame.
constexpr double kAreaNoise = 128 * kEpsilon<double>;

// `field(k)` gives the k-th of x0, y0, ..., x3, y3. Where two sides cross, two corners change places,
// which gives the convex hull.
template <class Field> RO_INLINE auto make_quad(Field field) {
  using V = decltype(field(0));
  Quad<V> quad{{field(0), field(2), field(4), field(6)}, {field(1), field(3), field(5), field(7)}};
  V poison(0);
  RO_UNROLL for (int k = 0; k < 4; ++k) poison = poison + (nan_unless_finite(quad.x[k]) + nan_unless_finite(quad.y[k]));

  Quad<V> unit = normalised(quad, bounds_of(quad));
  V turn[4];
  RO_UNROLL for (int k = 0; k < 4; ++k) {
    turn[k] = cross(unit.corner(k) - unit.corner((k + 3) % 4), unit.corner((k + 1) % 4) - unit.corner(k));
  }
  RO_UNROLL for (int k = 0; k < 2; ++k) {
    // The side from corner k crosses the opposite one if each parts the other's ends.
    const auto crossed = (turn[k] * turn[k + 1] < V(0)) & (turn[k + 2] * turn[(k + 3) % 4] < V(0));
    const auto untwist = [&](V* values) {
      const V first = values[k + 1], second = values[k + 2];
      values[k + 1] = select(crossed, second, first), values[k + 2] = select(crossed, first, second);
    };
    untwist(quad.x), untwist(quad.y), untwist(unit.x), untwist(unit.y);
  }

  const auto solid = magnitude(double_area(unit)) > V(2 * kAreaNoise);
  RO_UNROLL for (int k = 0; k < 4; ++k) {
    quad.x[k] = select(solid, quad.x[k], V(kInfinity<double>)) + poison, quad.y[k] = quad.y[k] + poison;
  }
  return quad;
}

}  // namespace rotated_ops
