// Logarithms and exponentials that vectorise.
#pragma once

#include "geometry/lanes.h"

namespace rotated_ops {

constexpr double kLog2 = 0.69314718055994530942;

namespace exponential_detail {

// What adding 1 to its exponent adds to the bits of a number.
template <class T> constexpr T kExponentStep = 1 / kEpsilon<T>;

// 1/first + x/(first + 2) + x^2/(first + 4) ... up to 1/last
template <int first, int last, class V> RO_INLINE V odd_reciprocals(V x) {
  if constexpr (first == last) {
    return V(1.0 / last);
  } else {
    return mad(x, odd_reciprocals<first + 2, last>(x), V(1.0 / first));
  }
}

// 1/first! + x/(first + 1)! + x^2/(first + 2)! ... up to 1/last!
template <int first, int last, class V> RO_INLINE V inverse_factorials(V x) {
  constexpr double term = kInverseFactorial<first>;
  if constexpr (first == last) {
    return V(term);
  } else {
    return mad(x, inverse_factorials<first + 1, last>(x), V(term));
  }
}

}  // namespace exponential_detail

// Of a positive number that is not denormal. Infinity counts as about the largest finite one.
template <class V> RO_INLINE V logarithm(V x) {
  using namespace exponential_detail;
  using T = Scalar<V>;
  using Bits = Like<V, Int<T>>;
  x = lo(x, V(T(0.25) / kTiny<T>));
  const V scale = normalising_scale(x * V(2.8284271247461901)), near_one = x * scale;
  const V octaves = cast<T>(bit_cast<Bits>(V(1)) - bit_cast<Bits>(scale)) * V(1 / kExponentStep<T>);
  const V z = (near_one - V(1)) / (near_one + V(1));
  return mad(octaves, V(kLog2), (z + z) * odd_reciprocals<1, sizeof(T) == 4 ? 9 : 21>(z * z));
}

// For x >= 0.
template <class V> RO_INLINE V log_of_one_plus(V x) {
  const V rounded = V(1) + x;
  return logarithm(rounded) + select(x < V(2), (x - (rounded - V(1))) / rounded, V(0));
}

template <class V> struct Decay {
  V left, lost;  // exp(-x) and 1 - exp(-x), each to all its digits
};

// For x >= 0. Above 50 it counts as 50, so that no number becomes denormal, which is slow.
template <class V> RO_INLINE Decay<V> decay(V x) {
  using namespace exponential_detail;
  using T = Scalar<V>;
  using Bits = Like<V, Int<T>>;
  x = lo(x, V(50));
  const V octaves = nearest_integer(x * V(1 / kLog2)), rest = mad(octaves, V(kLog2), -x);
  const V power = bit_cast<V>(bit_cast<Bits>(V(1)) - cast<Int<T>>(octaves * V(kExponentStep<T>)));
  const V change = power * rest * inverse_factorials<1, sizeof(T) == 4 ? 7 : 13>(rest);
  return {power + change, (V(1) - power) - change};
}

}  // namespace rotated_ops
