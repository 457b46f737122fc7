// The gradient of an overlap. The intersection grows by each edge's length inside the other box
// times the edge's outward speed.
#pragma once

#include "geometry/overlap.h"

namespace rotated_ops {

// By each field of a box, such as cx, cy, w, h and angle.
template <class V, int kFields = 5> struct BoxGradient {
  V by[kFields];
};

namespace overlap_detail {

// The part of an edge that lies in a box: its length, and its first moment about the edge's middle.
template <class V> struct Inside {
  V length, moment;
};

// The edge is middle + t (dx, dy) for |t| <= half, and the box is [-hw, hw] x [-hh, hh].
template <class V> RO_INLINE Inside<V> clip_edge(Point<V> middle, V dx, V dy, V per_dx, V per_dy, V half, V hw, V hh) {
  V from = -half, to = half, share(1);
  const auto clip = [&](V start, V step, V per_step, V limit) {
    const auto along = step == V(0);
    const V a = (-limit - start) * per_step, b = (limit - start) * per_step, offset = magnitude(start);
    from = select(along, from, hi(lo(a, b), from)), to = select(along, to, lo(hi(a, b), to));
    // Two coincident edges share their length equally, so equal boxes get a gradient of 0.
    share = select(along, select(offset < limit, V(1), select(offset == limit, V(0.5), V(0))), share);
  };
  clip(middle.x, dx, per_dx, hw), clip(middle.y, dy, per_dy, hh);
  const auto any_inside = from < to;
  const V length = select(any_inside, (to - from) * share, V(0));
  return {length, select(any_inside, length * (from + to) * V(0.5), V(0))};
}

}  // namespace overlap_detail

// `upstream` times the gradient of the overlap by `own`, which is a if `own_first` and otherwise b.
// It is 0 where the overlap or `upstream` is, so a NaN box spoils only results that are used.
template <class V> RO_INLINE BoxGradient<V> overlap_gradient(const Box<V>& own, const Box<V>& other, Mode mode,
                                                             bool own_first, V upstream) {
  using namespace overlap_detail;
  const V ratio = overlap(own_first ? own : other, own_first ? other : own, mode);

  // As in skew_overlap, lengths count double, so full sides serve as half sides.
  const V scale = normalising_scale(hi(hi(own.w, own.h), hi(other.w, other.h)));
  const V w = own.w * scale, h = own.h * scale, other_w = other.w * scale, other_h = other.h * scale;
  const V dx = (own.x - other.x) * scale, dy = (own.y - other.y) * scale;
  const Point<V> centre = along_axes(dx + dx, dy + dy, other.c, other.s);
  const Direction<V> turn = relative_direction(other, own);
  const auto exact = [&](V v) {
    return select(is_parallel(turn), select(v > V(0.5), V(1), select(v < V(-0.5), V(-1), V(0))), v);
  };
  const V c = exact(turn.c), s = exact(turn.s), per_c = V(1) / c, per_s = V(1) / s;
  const auto end = [&](V u) {
    return clip_edge<V>({centre.x + u * c, centre.y + u * s}, -s, c, -per_s, per_c, h, other_w, other_h);
  };
  const auto side = [&](V v) {
    return clip_edge<V>({centre.x - v * s, centre.y + v * c}, c, s, per_c, per_s, w, other_w, other_h);
  };
  const Inside<V> right = end(w), left = end(-w), bottom = side(h), top = side(-h);

  // The ratio is shared / whole. `own_weight` is how much the whole grows with this box's area.
  const V area = w * h, other_area = other_w * other_h;
  V whole = own_first ? area : other_area, own_weight(own_first ? 1 : 0), shared_weight(1);
  if (mode == Mode::iou) {
    shared_weight = V(1) + ratio, whole = (area + other_area) / shared_weight, own_weight = V(1);
  } else if (mode == Mode::ios) {
    whole = lo(area, other_area),
    own_weight = select(area < other_area, V(1), select(area == other_area, V(0.5), V(0)));
  }
  const V per_whole = V(1) / hi(whole, V(kTiny<Scalar<V>>));
  const V by_length = shared_weight * V(0.5), by_area = ratio * own_weight;
  const Point<V> shift = along_axes(right.length - left.length, bottom.length - top.length, own.c, -own.s);
  const V numerators[] = {shift.x * by_length, shift.y * by_length,
                          (right.length + left.length) * V(0.5) * by_length - by_area * h,
                          (bottom.length + top.length) * V(0.5) * by_length - by_area * w,
                          ((left.moment - right.moment) + (bottom.moment - top.moment)) * V(0.5) * by_length};

  // A ratio of 1 is a maximum.
  const auto flat = (ratio == V(0)) | (upstream == V(0)) | (ratio == V(1));
  BoxGradient<V> gradient;
  for (int k = 0; k < 5; ++k) {
    const V derivative = numerators[k] * per_whole * (k < 4 ? scale : V(1));
    gradient.by[k] = select(flat, V(0), derivative * upstream + nan_unless_finite(ratio));
  }
  return gradient;
}

}  // namespace rotated_ops
