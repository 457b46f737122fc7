// Cheap proofs that an IoU is below a number. Where they give none, as for NaN, it may still be below.
#pragma once

#include "geometry/overlap.h"

namespace rotated_ops {

// Ten times the IoU's rounding error.
constexpr double kBoundRoom = 1e-3;
// Areas between its inverse and this neither overflow nor lose digits.
constexpr double kSafeArea = 1e30;

// For any box whose area lies in [least, most], against one of `area`. An IoU is at most the ratio of the areas.
template <class V> RO_INLINE auto sizes_keep_iou_below(V least, V most, V area, V iou) {
  const V ratio = iou - V(kBoundRoom), floor(1 / kSafeArea);
  return ((area + floor < ratio * least) | (most + floor < ratio * area)) & (most + area < V(kSafeArea));
}

template <class V> RO_INLINE auto iou_is_below(const Box<V>& a, const Box<V>& b, V iou) {
  // To reach it, the two must share this much.
  const V ratio = iou - V(kBoundRoom), areas = mad(a.w, a.h, b.w * b.h);
  const V needed = mad(areas, ratio / (V(1) + ratio), V(-1 / kSafeArea));

  // They share no more than one shares with the other's bounds, taken along its own axes.
  const Direction<V> turn = relative_direction(a, b);
  const V c = magnitude(turn.c), s = magnitude(turn.s), dx = b.x - a.x, dy = b.y - a.y;
  const V room = rounding_room(a) + rounding_room(b);
  const auto shared_length = [&](V own, V other, V offset) {
    return lo(mad(own + other, V(0.5), room) - magnitude(offset), own);
  };
  const auto within = [&](const Box<V>& own, const Box<V>& other) {
    const Point<V> centre = along_axes(dx, dy, own.c, own.s);
    const V along = shared_length(own.w, mad(other.w, c, other.h * s), centre.x);
    const V across = shared_length(own.h, mad(other.w, s, other.h * c), centre.y);
    // Boxes that are apart share less than any amount, even 0.
    return (lo(along, across) < V(0)) | (along * across < needed);
  };
  // Nor more than the parallelogram in which two endless strips of their widths cross.
  const V blur(4 * kEpsilon<Scalar<V>>);
  const auto crossing =
      (lo(a.h * b.h, a.w * b.w) < needed * (s - blur)) | (lo(a.h * b.w, a.w * b.h) < needed * (c - blur));
  return (within(a, b) | within(b, a) | (crossing & (needed > V(0)))) & (areas < V(kSafeArea));
}

}  // namespace rotated_ops
