// Numbers that carry their derivatives, so that one formula gives both a value and its gradient.
#pragma once

#include "geometry/exponential.h"

namespace rotated_ops {

// With N = 0 it is a plain number.
template <class V, int N> struct Dual {
  V value, by[N + !N];

  // The k-th derivative is slope(k).
  template <class F> static RO_INLINE Dual make(V value, F slope) {
    Dual result;
    result.value = value;
    if constexpr (N > 0) {
      RO_UNROLL for (int k = 0; k < N; ++k) result.by[k] = slope(k);
    }
    return result;
  }
  static RO_INLINE Dual constant(V value) {
    return make(value, [](int) { return V(0); });
  }
  // A function of this number, from its value and its slope.
  RO_INLINE Dual chain(V result, V slope) const {
    return make(result, [&](int k) { return by[k] * slope; });
  }

  friend RO_INLINE Dual operator-(const Dual& a) {
    return make(-a.value, [&](int k) { return -a.by[k]; });
  }
  friend RO_INLINE Dual operator+(const Dual& a, const Dual& b) {
    return make(a.value + b.value, [&](int k) { return a.by[k] + b.by[k]; });
  }
  friend RO_INLINE Dual operator-(const Dual& a, const Dual& b) {
    return make(a.value - b.value, [&](int k) { return a.by[k] - b.by[k]; });
  }
  friend RO_INLINE Dual operator*(const Dual& a, const Dual& b) {
    return make(a.value * b.value, [&](int k) { return mad(a.by[k], b.value, a.value * b.by[k]); });
  }
  friend RO_INLINE Dual operator/(const Dual& a, const Dual& b) {
    const V ratio = a.value / b.value, per_b = V(1) / b.value;
    return make(ratio, [&](int k) { return mad(-ratio, b.by[k], a.by[k]) * per_b; });
  }
  friend RO_INLINE Dual operator+(const Dual& a, V b) {
    return make(a.value + b, [&](int k) { return a.by[k]; });
  }
  friend RO_INLINE Dual operator*(const Dual& a, V b) { return a.chain(a.value * b, b); }

  template <class Mask> friend RO_INLINE Dual choose(Mask mask, const Dual& yes, const Dual& no) {
    return make(select(mask, yes.value, no.value), [&](int k) { return select(mask, yes.by[k], no.by[k]); });
  }
  friend RO_INLINE Dual larger(const Dual& a, const Dual& b) { return choose(a.value > b.value, a, b); }
  friend RO_INLINE Dual absolute(const Dual& a) {
    return a.chain(magnitude(a.value), select(a.value > V(0), V(1), select(a.value < V(0), V(-1), V(0))));
  }
  friend RO_INLINE Dual squared(const Dual& a) { return a.chain(a.value * a.value, a.value + a.value); }

  // At 0 it has no slope to follow.
  friend RO_INLINE Dual root_of(const Dual& a) {
    const V root = square_root(a.value);
    return a.chain(root, select(root > V(0), V(0.5) / root, V(0)));
  }
  friend RO_INLINE Dual logarithm(const Dual& a) { return a.chain(logarithm(a.value), V(1) / a.value); }
  friend RO_INLINE Dual log_of_one_plus(const Dual& a) {
    return a.chain(log_of_one_plus(a.value), V(1) / (V(1) + a.value));
  }
  friend RO_INLINE Dual one_minus_decay(const Dual& a) {
    const Decay<V> result = decay(a.value);
    return a.chain(result.lost, select(result.lost < V(1), result.left, V(0)));
  }
};

}  // namespace rotated_ops
