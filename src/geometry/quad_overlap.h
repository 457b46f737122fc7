// The overlap of two quadrilaterals, convex or not, with no vertex list and no in-or-out decision.
//
// A polygon is the signed sum of the strips under its edges. So an intersection is a sum over pairs
// of edges: for each, half the area between the two, over the stretch of x that they share.
#pragma once

#include "geometry/mode.h"
#include "geometry/quad.h"

namespace rotated_ops {
namespace quad_detail {

// Far below rounding, and a quotient by it does not overflow.
template <class T> constexpr T kNegligible = sizeof(T) == 4 ? 0x1p-50 : 0x1p-300;

// From left to right. `sign` says whether the outline runs that way.
template <class V> struct Edge {
  V left, right, y_at_left, slope, sign;

  RO_INLINE V y_at(V x) const { return mad(x - left, slope, y_at_left); }
};

template <class V> RO_INLINE Edge<V> make_edge(Point<V> from, Point<V> to) {
  const auto forward = from.x < to.x;
  const V left = lo(from.x, to.x), right = hi(from.x, to.x), sign = select(forward, V(1), V(-1));
  // An upright edge has no stretch of x. Its slope only has to stay finite.
  return {left, right, select(forward, from.y, to.y),
          (to.y - from.y) * sign / hi(right - left, V(kNegligible<Scalar<V>>)), sign};
}

// Twice the area between two edges.
template <class V> RO_INLINE V between(const Edge<V>& a, const Edge<V>& b) {
  const V left = hi(a.left, b.left), right = lo(a.right, b.right);
  const V first = a.y_at(left) - b.y_at(left), last = a.y_at(right) - b.y_at(right);
  // A trapezium, or two triangles where the edges cross.
  const V sum = magnitude(first) + magnitude(last), crossing = lo(first * last, V(0));
  return hi(right - left, V(0)) * mad(crossing / hi(sum, V(kNegligible<Scalar<V>>)), V(2), sum);
}

// Twice the area that two quadrilaterals share.
template <class V> RO_INLINE V double_shared_area(const Quad<V>& a, const Quad<V>& b) {
  Edge<V> edges[4];
  RO_UNROLL for (int k = 0; k < 4; ++k) edges[k] = make_edge(b.corner(k), b.corner((k + 1) % 4));
  V sum(0);
  RO_UNROLL for (int k = 0; k < 4; ++k) {
    const Edge<V> own = make_edge(a.corner(k), a.corner((k + 1) % 4));
    V part(0);
    RO_UNROLL for (int i = 0; i < 4; ++i) part = mad(between(own, edges[i]), edges[i].sign, part);
    sum = mad(part, own.sign, sum);
  }
  return magnitude(sum) * V(0.5);
}

}  // namespace quad_detail

// In [0, 1]; 0 if one has no area; NaN if one is not finite.
template <class V> RO_INLINE V overlap(const Quad<V>& first, const Quad<V>& second, Mode mode) {
  using namespace quad_detail;
  const Bounds<V> p = bounds_of(first), q = bounds_of(second);
  const auto meet = (p.left < q.right) & (q.left < p.right) & (p.top < q.bottom) & (q.top < p.bottom);
  const V apart = nan_unless_finite(first.y[0]) + nan_unless_finite(second.y[0]);
  if (!any(meet)) return apart;

  const Bounds<V> frame{lo(p.left, q.left), hi(p.right, q.right), lo(p.top, q.top), hi(p.bottom, q.bottom)};
  const Quad<V> a = normalised(first, frame), b = normalised(second, frame);

  // All areas count double. What is within rounding of nothing, or of all, is exactly that.
  const V area_a = magnitude(double_area(a)), area_b = magnitude(double_area(b)), smaller = lo(area_a, area_b);
  const Bounds<V> unit_a = bounds_of(a), unit_b = bounds_of(b);
  const V noise = (lo(unit_a.right, unit_b.right) - hi(unit_a.left, unit_b.left)) * V(kAreaNoise / 2);
  const V measured = double_shared_area(a, b), shared = select(measured < smaller - noise, measured, smaller);
  const V whole = mode == Mode::iou ? (area_a + area_b) - shared : mode == Mode::iof ? area_a : smaller;
  return select(meet & (measured > noise), shared / hi(whole, V(kTiny<double>)), apart);
}

}  // namespace rotated_ops
