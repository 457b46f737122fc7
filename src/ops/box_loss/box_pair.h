// A prediction and its target, as the box losses see them.
#pragma once

#include "geometry/box.h"
#include "geometry/dual.h"
#include "geometry/overlap.h"

namespace rotated_ops {

// The prediction in the target's frame. Lengths are in units near the pair's size, and the N
// derivatives are by one box's fields in those units.
template <class V, int N> struct BoxPair {
  using D = Dual<V, N>;
  Box<V> pred, target;
  V scale;  // from the boxes' units to ours
  D x, y, c, s, w, h, target_w, target_h;

  // p(k) and t(k) give the k-th field. The pair's size is its longest side or, `with_offset`, the
  // distance of its centres if that is more. No side is below `thinnest` of the size.
  template <class P, class Q> RO_INLINE BoxPair(P p, Q t, bool by_pred, bool with_offset, Scalar<V> thinnest)
      : pred(make_box(p)), target(make_box(t)) {
    // Halves, so that the difference cannot overflow.
    const V dx = p(0) * V(0.5) - t(0) * V(0.5), dy = p(1) * V(0.5) - t(1) * V(0.5);
    const V longest = hi(hi(p(2), p(3)), hi(t(2), t(3)));
    const V size = with_offset ? hi(longest, hi(magnitude(dx), magnitude(dy))) : longest;
    scale = select(size > V(0), normalising_scale(size), V(1));

    const V of_pred(by_pred), of_target(!by_pred), sign = of_pred - of_target;
    const auto variable = [](V value, int field, V slope) {
      return D::make(value, [&](int k) { return k == field ? slope : V(0); });
    };
    const auto side = [&](V length, int field, V slope) {
      return larger(variable(length * scale, field, slope), D::constant(hi(size * scale, V(0)) * V(thinnest)));
    };
    w = side(p(2), 2, of_pred), h = side(p(3), 3, of_pred);
    target_w = side(t(2), 2, of_target), target_h = side(t(3), 3, of_target);

    const Direction<V> turn = relative_direction(target, pred);
    c = variable(turn.c, 4, -turn.s * sign), s = variable(turn.s, 4, turn.c * sign);
    const V far(1e18);
    const auto offset = [&](V half, int field) { return variable(clamp(half * scale * V(2), -far, far), field, sign); };
    const D across = offset(dx, 0), down = offset(dy, 1);
    const D frame_c = variable(target.c, 4, -target.s * of_target);
    const D frame_s = variable(target.s, 4, target.c * of_target);
    x = across * frame_c + down * frame_s, y = down * frame_c - across * frame_s;
  }
};

}  // namespace rotated_ops
