// When one box suppresses another, and how far away that can happen.
#pragma once

#include "geometry/long_sides.h"
#include "geometry/quad_overlap_float.h"
#include "kernels.h"

namespace rotated_ops {

// A better box suppresses a worse one that overlaps it by more than `threshold`, provided that
// their long sides differ in direction by less than `max_angle`.
struct SuppressionRule {
  Mode mode;
  double threshold, max_angle;
  RO_FIELDS(mode, threshold, max_angle)
};

template <class T> struct Rule {
  Mode mode;
  T threshold;
  TurnLimit<T> max_turn;
  // If two boxes have IoU > t, each one's centre lies in the other scaled by 1/t - 1. (Mirror the
  // intersection in the one centre: what lands outside the other box adds to the union.)
  T reach;

  explicit Rule(const SuppressionRule& rule) : mode(rule.mode), threshold(T(rule.threshold)), max_turn(rule.max_angle) {
    const double surely_above = rule.threshold - 1e-3;  // ten times the IoU's rounding error
    reach = mode == Mode::iou && surely_above > 0 ? T(1 / surely_above - 1) : kInfinity<T>;
  }
};

template <class V> RO_INLINE auto suppresses(const Rule<Scalar<V>>& rule, const Box<V>& better, const Box<V>& worse) {
  return rule.max_turn.restrict(overlap(worse, better, rule.mode) > V(rule.threshold), worse, better);
}

template <class V> RO_INLINE auto suppresses(const Rule<Scalar<V>>& rule, const Quad<V>& better, const Quad<V>& worse) {
  return overlap(worse, better, rule.mode) > V(rule.threshold);
}

// Only a pair that is close to the threshold needs float64, so the answer is always the CPU's.
RO_INLINE bool suppresses(const Rule<float>& rule, const Quad<float>& better, const Quad<float>& worse) {
  const Estimate estimate = estimate_overlap(worse, better, rule.mode);
  const bool is_sure = estimate.error == 0 || magnitude(estimate.value - rule.threshold) > 4 * estimate.error;
  return (is_sure ? estimate.value : overlap_in_float64(worse, better, rule.mode)) > rule.threshold;
}

// The region that holds the centre of every box that can suppress, or be suppressed by, one box.
template <class V> struct Reach {
  V x, y, c, s, half_w, half_h;

  RO_INLINE Reach(const Box<V>& box, V factor) : x(box.x), y(box.y), c(box.c), s(box.s) {
    const V room = rounding_room(box) * (factor + V(1));
    half_w = mad(box.w, factor * V(0.5), room), half_h = mad(box.h, factor * V(0.5), room);
  }

  // The rule holds only for shapes that are convex and symmetric, so a quadrilateral reaches everywhere.
  RO_INLINE Reach(const Quad<V>&, V) : x(0), y(0), c(1), s(0), half_w(kInfinity<Scalar<V>>), half_h(half_w) {}

  RO_INLINE auto may_hold(Point<V> centre) const {
    const V dx = centre.x - x, dy = centre.y - y;
    return !(magnitude(dx * c + dy * s) > half_w) & !(magnitude(dy * c - dx * s) > half_h);
  }

  // For any of the centres within these bounds.
  RO_INLINE auto may_hold(const Bounds<V>& centres) const {
    const V x0 = centres.left - x, x1 = centres.right - x, y0 = centres.top - y, y1 = centres.bottom - y;
    const auto within = [&](V along_x, V along_y, V half) {
      const V a0 = x0 * along_x, a1 = x1 * along_x, b0 = y0 * along_y, b1 = y1 * along_y;
      return !(lo(a0, a1) + lo(b0, b1) > half) & !(hi(a0, a1) + hi(b0, b1) < -half);
    };
    return within(c, s, half_w) & within(-s, c, half_h);
  }
};

}  // namespace rotated_ops
