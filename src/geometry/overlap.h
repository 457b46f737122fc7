// The overlap of two boxes, with no vertex list and no in-or-out decision.
//
// In a's frame, a is [-aw, aw] x [-ah, ah]. Clamping b's outline to that rectangle gives a closed
// curve whose area, the integral of x dy, is the intersection.
#pragma once

#include "geometry/box.h"
#include "geometry/mode.h"
#include "geometry/point.h"

namespace rotated_ops {

// The turn from a to b. It is not fused, so equal directions give a sine of exactly 0.
template <class V> RO_INLINE Direction<V> relative_direction(const Box<V>& a, const Box<V>& b) {
  return {a.c * b.c + a.s * b.s, a.c * b.s - a.s * b.c};
}

// Whether the sides of two boxes at this turn are parallel, to far below rounding.
template <class V> RO_INLINE auto is_parallel(const Direction<V>& turn) {
  using T = Scalar<V>;
  return lo(magnitude(turn.c), magnitude(turn.s)) < V(kEpsilon<T> * kEpsilon<T>);
}

namespace overlap_detail {

// The integral of clamp(x, -limit, limit) dy from y0 up to y1, along the line that is both
// x = x_at_0 + dx_dy * y and y = y_at_0 + dy_dx * x.
template <class V> RO_INLINE V edge_integral(V y0, V y1, V x_at_0, V dx_dy, V y_at_0, V dy_dx, V limit) {
  const V x0 = clamp(mad(dx_dy, y0, x_at_0), -limit, limit);
  const V x1 = clamp(mad(dx_dy, y1, x_at_0), -limit, limit);
  // x stays at x0, ramps, then stays at x1. That has the area of one step halfway up the ramp.
  const V step = clamp(mad(x0 + x1, dy_dx * V(0.5), y_at_0), y0, y1);
  return mad(x0, step - y0, x1 * (y1 - step));
}

// For boxes that are not parallel.
template <class V> RO_INLINE V skew_overlap(const Box<V>& a, const Box<V>& b, Direction<V> turn, Mode mode) {
  using T = Scalar<V>;
  const V scale = normalising_scale(hi(hi(a.w, a.h), hi(b.w, b.h)));
  // Lengths count double from here on, so full sides serve as half sides.
  V aw = a.w * scale, ah = a.h * scale, bw = b.w * scale, bh = b.h * scale;
  V dx = (b.x - a.x) * scale, dy = (b.y - a.y) * scale;
  V frame_c = a.c, frame_s = a.s;
  if (mode != Mode::iou) {
    // These modes may divide by the area of a far smaller box, which must not vanish.
    const V boost(sizeof(T) == 4 ? 0x1p50 : 0x1p400), shortest(sizeof(T) == 4 ? 0x1p-60 : 0x1p-500);
    const auto side = [&](V length) { return hi(length * boost, shortest); };
    aw = side(aw), ah = side(ah), bw = side(bw), bh = side(bh), dx = dx * boost, dy = dy * boost;
  }
  if (mode == Mode::ios) {
    // Rounding errors are relative to the frame's box, which must be the one we divide by.
    const auto swap = bw * bh < aw * ah;
    const V w = aw, h = ah;
    aw = select(swap, bw, w), ah = select(swap, bh, h);
    bw = select(swap, w, bw), bh = select(swap, h, bh);
    frame_c = select(swap, b.c, a.c), frame_s = select(swap, b.s, a.s);
    turn.s = select(swap, -turn.s, turn.s);
  }
  const Point<V> centre = along_axes(dx + dx, dy + dy, frame_c, frame_s);

  // Mirroring leaves a as it is, and brings b's direction into the first quadrant.
  const V x = centre.x, y = select(turn.c * turn.s < V(0), -centre.y, centre.y);
  const V c = magnitude(turn.c), s = magnitude(turn.s);
  const Point<V> in_b = along_axes(x, y, c, s);

  const V rise_w = bw * s, rise_h = bh * c, b_rise = rise_w + rise_h;
  const V reach_w = magnitude(in_b.x), reach_h = magnitude(in_b.y);
  const V a_along_w = mad(aw, c, ah * s), a_along_h = mad(aw, s, ah * c);
  // A separating axis makes the answer exactly 0, not rounding noise.
  const auto meet = (magnitude(x) < mad(bw, c, mad(bh, s, aw))) & (magnitude(y) < ah + b_rise) &
                    (reach_w < bw + a_along_w) & (reach_h < bh + a_along_h);

  // The y of b's four corners.
  const V low = clamp(y - b_rise, -ah, ah), high = clamp(y + b_rise, -ah, ah);
  const V right = clamp(y + (rise_w - rise_h), -ah, ah), left = clamp(y - (rise_w - rise_h), -ah, ah);
  const V per_cs = V(1) / (c * s), per_c = s * per_cs, per_s = c * per_cs;
  const V tangent = s * per_c, cotangent = c * per_s;
  const auto w_edge = [&](V y0, V y1, V offset) {
    return edge_integral(y0, y1, -offset * per_s, cotangent, offset * per_c, tangent, aw);
  };
  const auto h_edge = [&](V y0, V y1, V offset) {
    return edge_integral(y0, y1, offset * per_c, -tangent, offset * per_s, -cotangent, aw);
  };
  const V integral = (w_edge(low, right, in_b.y - bh) - h_edge(low, left, in_b.x - bw)) +
                     (h_edge(right, high, in_b.x + bw) - w_edge(left, high, in_b.y + bh));

  const V area_a = aw * ah, area_b = bw * bh;
  const V shared = clamp(integral * V(0.25), V(0), lo(area_a, area_b));
  const V whole = mode == Mode::iou ? (area_a + area_b) - shared : area_a;
  V ratio = shared / hi(whole, V(kTiny<T>));
  if (mode != Mode::iou) {
    ratio = select((reach_w + a_along_w <= bw) & (reach_h + a_along_h <= bh), V(1), ratio);
  }
  return select(meet, ratio, magnitude(nan_unless_finite(c)));
}

// One axis of two parallel boxes: a's side, b's side and the length they share, on one scale.
template <class V> struct Spans {
  Like<V, double> a, b, shared;
};

template <class V> RO_INLINE Spans<V> spans(V a, V b, V offset) {
  const V scale = normalising_scale(hi(a, b));
  a = a * scale, b = b * scale;
  const V shared = clamp((a + b) * V(0.5) - magnitude(offset) * scale, V(0), lo(a, b));
  return {cast<double>(a), cast<double>(b), cast<double>(shared)};
}

// Areas are taken in float64, so equal boxes give exactly 1, and upright integer boxes the
// correctly rounded ratio. Real labels tie with thresholds.
template <class V> RO_INLINE V parallel_overlap(const Box<V>& a, const Box<V>& b, Direction<V> turn, Mode mode) {
  using D = Like<V, double>;
  const auto crossed = magnitude(turn.c) < magnitude(turn.s);
  const Point<V> centre = along_axes(b.x - a.x, b.y - a.y, a.c, a.s);
  const Spans<V> x = spans(a.w, select(crossed, b.h, b.w), centre.x);
  const Spans<V> y = spans(a.h, select(crossed, b.w, b.h), centre.y);
  const D area_a = x.a * y.a, area_b = x.b * y.b, shared = x.shared * y.shared;
  const auto over = [&](D whole) { return cast<Scalar<V>>(shared / (whole + D(kTiny<double>))); };
  if (mode == Mode::iou) return over((area_a + area_b) - shared);
  return mode == Mode::iof ? over(area_a) : hi(over(area_a), over(area_b));
}

}  // namespace overlap_detail

// In [0, 1]; 0 if a box is empty; NaN if one is not finite.
template <class V> RO_INLINE V overlap(const Box<V>& a, const Box<V>& b, Mode mode) {
  using namespace overlap_detail;
  const Direction<V> turn = relative_direction(a, b);
  const auto parallel = is_parallel(turn);
  V ratio(0);
  if (!all(parallel)) ratio = skew_overlap(a, b, turn, mode);
  if (any(parallel)) ratio = select(parallel, parallel_overlap(a, b, turn, mode), ratio);
  return ratio;
}

}  // namespace rotated_ops
