// A box made ready for comparisons, and its upright bounds.
#pragma once

#include "geometry/direction.h"

namespace rotated_ops {

// Centre, sides, and the cosine and sine of the angle. An empty box sits at x = infinity, where it
// meets nothing. A box that was not finite has NaN for its centre and direction.
template <class V> struct Box {
  V x, y, w, h, c, s;
};

// `field(k)` gives the k-th of cx, cy, w, h and angle.
template <class Field> RO_INLINE auto make_box(Field field) {
  using V = decltype(field(0));
  using T = Scalar<V>;
  const V x = field(0), y = field(1), w = field(2), h = field(3), angle = field(4);
  const V poison = nan_unless_finite(x) + nan_unless_finite(y) + nan_unless_finite(w) + nan_unless_finite(h) +
                   nan_unless_finite(angle);
  const auto solid = (w > V(0)) & (h > V(0));
  const Direction<V> along = direction<T>(angle);
  return Box<V>{select(solid, x, V(kInfinity<T>)) + poison,
                y + poison,
                select(solid, w, V(1)),
                select(solid, h, V(1)),
                along.c + poison,
                along.s + poison};
}

template <class T> RO_INLINE Box<T> read_box(const T* fields) {
  return make_box([&](int k) { return fields[k]; });
}

// False for a box that is empty or not finite.
template <class V> RO_INLINE auto is_solid(const Box<V>& box) { return box.x < V(kInfinity<Scalar<V>>); }

// Applies `function` to each field: loads, broadcasts, picks a lane.
template <class V, class F> RO_INLINE auto map_fields(const Box<V>& box, F function) {
  return Box<decltype(function(box.x))>{function(box.x), function(box.y), function(box.w),
                                        function(box.h), function(box.c), function(box.s)};
}

// Calls `function(a.field, b.field)` for each field.
template <class A, class B, class F> RO_INLINE void zip_fields(Box<A>& a, const Box<B>& b, F function) {
  function(a.x, b.x), function(a.y, b.y), function(a.w, b.w);
  function(a.h, b.h), function(a.c, b.c), function(a.s, b.s);
}

// A length above any that rounding can add to the box. Shortcuts leave this much room, so they
// never disagree with the full computation.
template <class V> RO_INLINE V rounding_room(const Box<V>& box) {
  using T = Scalar<V>;
  return mad(hi(box.w, box.h), V(32 * kEpsilon<T>), V(kTiny<T>));
}

template <class V> struct Bounds {
  V left, right, top, bottom;
};

template <class V, class F> RO_INLINE auto map_fields(const Bounds<V>& bounds, F function) {
  return Bounds<decltype(function(bounds.left))>{function(bounds.left), function(bounds.right), function(bounds.top),
                                                 function(bounds.bottom)};
}

template <class V> RO_INLINE Bounds<V> bounds_of(const Box<V>& box) {
  const V c = magnitude(box.c) * V(0.5), s = magnitude(box.s) * V(0.5), room = rounding_room(box);
  const V dx = mad(box.w, c, mad(box.h, s, room)), dy = mad(box.w, s, mad(box.h, c, room));
  return {box.x - dx, box.x + dx, box.y - dy, box.y + dy};
}

// True unless the bounds are surely apart; so true for NaN.
template <class V> RO_INLINE auto may_meet(const Bounds<V>& a, const Bounds<V>& b) {
  return !(a.left > b.right) & !(b.left > a.right) & !(a.top > b.bottom) & !(b.top > a.bottom);
}

}  // namespace rotated_ops
