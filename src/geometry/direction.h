// Cosine and sine that vectorise, and that give the same bits on every CPU and on CUDA.
#pragma once

#include "geometry/lanes.h"

namespace rotated_ops {

constexpr double kQuarterTurn = 1.57079632679489661923;

template <class V> struct Direction {
  V c, s;
};

namespace direction_detail {

// Pi/2 in three parts. The first two have 33 bits, so their products with a count of quarter
// turns are exact up to kReducible radians.
constexpr double kQuarterHigh = 0x1.921fb544p0;
constexpr double kQuarterMiddle = 0x1.0b4611a6p-34;
constexpr double kQuarterLow = 0x1.3198a2e037073p-69;
constexpr double kReducible = 1.5e6;

// 1/first! - x/(first + 2)! + x^2/(first + 4)! ... up to 1/last!
template <int first, int last, class D> RO_INLINE D series(D x) {
  constexpr double term = kInverseFactorial<first>;
  if constexpr (first == last) {
    return D(term);
  } else {
    return D(term) - x * series<first + 2, last>(x);
  }
}

RO_RARE double library_cos(double angle) { return cos(angle); }
RO_RARE double library_sin(double angle) { return sin(angle); }

}  // namespace direction_detail

// (cos, sin) with lanes of type Out. The number nearest to one, two or three quarter turns counts
// as exactly that, so that upright boxes stay upright whichever side they call w.
template <class Out, class V> RO_INLINE Direction<Like<V, Out>> direction(V angle) {
  using namespace direction_detail;
  using T = Scalar<V>;
  using D = Like<V, double>;
  using R = Like<V, Out>;
  constexpr bool precise = std::is_same_v<Out, double>;

  const D wide = cast<double>(angle);
  const D turns = nearest_integer(wide * D(1 / kQuarterTurn));
  D rest = (wide - turns * D(kQuarterHigh)) - turns * D(kQuarterMiddle);
  if constexpr (precise) rest = rest - turns * D(kQuarterLow);
  const D square = rest * rest;
  constexpr int order = precise ? 16 : 10;
  const auto upright = (angle == cast<T>(turns * D(kQuarterTurn))) & (magnitude(angle) < V(5));
  const R c = select(upright, R(1), cast<Out>(series<0, order>(square)));
  const R s = select(upright, R(0), cast<Out>(rest * series<1, order + 1>(square)));

  const R count = cast<Out>(turns);
  const R quadrant = count - R(4) * nearest_integer(count * R(0.25));  // -2 to 2
  const R quadrant_c = R(1) - magnitude(quadrant);
  const R quadrant_s = quadrant * (R(2) - magnitude(quadrant));
  Direction<R> result{c * quadrant_c - s * quadrant_s, s * quadrant_c + c * quadrant_s};

  const auto huge = magnitude(angle) > V(T(kReducible));
  if (any(huge)) {
    const R given = cast<Out>(angle);
    result.c = select(huge, each_lane(given, [](Out v) { return Out(library_cos(v)); }), result.c);
    result.s = select(huge, each_lane(given, [](Out v) { return Out(library_sin(v)); }), result.s);
  }
  return result;
}

}  // namespace rotated_ops
