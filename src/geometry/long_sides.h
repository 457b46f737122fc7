// Compares the directions of boxes' long sides, modulo half a turn.
#pragma once

#include "geometry/overlap.h"

namespace rotated_ops {

// The turn between two boxes' long sides, in [0, pi/2]. Either side of a square is long.
template <class V> RO_INLINE Direction<V> long_side_turn(const Box<V>& a, const Box<V>& b) {
  const Direction<V> turn = relative_direction(a, b);
  const V c = magnitude(turn.c), s = magnitude(turn.s);
  const auto square = (a.w == a.h) | (b.w == b.h);
  const auto crossed = ((a.w < a.h) & (b.w > b.h)) | ((a.w > a.h) & (b.w < b.h)) | (square & (c < s));
  return {select(crossed, s, c), select(crossed, c, s)};
}

template <class T> struct TurnLimit {
  bool applies;  // no turn exceeds a quarter
  T c, s;

  explicit TurnLimit(double angle) : applies(angle <= kQuarterTurn), c(T(cos(angle))), s(T(sin(angle))) {}

  // `mask`, where the long sides also differ by less than the limit.
  template <class Mask, class V> RO_INLINE Mask restrict(Mask mask, const Box<V>& a, const Box<V>& b) const {
    if (!applies) return mask;
    const Direction<V> turn = long_side_turn(a, b);
    return mask & (turn.s * V(c) < turn.c * V(s));
  }
};

}  // namespace rotated_ops
