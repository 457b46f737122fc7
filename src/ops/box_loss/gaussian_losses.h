// Losses that treat a box as a Gaussian. Each distance is written as a sum of squares, so that
// nearly equal boxes lose no digits.
#pragma once

#include "ops/box_loss/box_pair.h"

namespace rotated_ops {

// Of a side over the pair's longest. Below it, squares of ratios and their gradients overflow float32.
constexpr double kThinnestGaussian = 1e-7;

// Traces of the two covariances mix those of the prediction unturned and with its sides swapped.
template <class Pair, class F> RO_INLINE auto blend_turns(const Pair& p, F term) {
  return squared(p.c) * term(p.w, p.h) + squared(p.s) * term(p.h, p.w);
}

// 1 - 1 / (1 + log(1 + distance)), with the distance capped where float32 still holds it.
template <class V, int N> RO_INLINE Dual<V, N> saturate(const Dual<V, N>& distance) {
  const V most(1e30);
  const Dual<V, N> log = log_of_one_plus(choose(distance.value < most, distance, Dual<V, N>::constant(most)));
  return log / (log + V(1));
}

template <class V, int N> RO_INLINE Dual<V, N> kullback_leibler(const BoxPair<V, N>& p) {
  using D = Dual<V, N>;
  const D per_c = D::constant(V(1)) / p.target_w, per_d = D::constant(V(1)) / p.target_h;
  const D area_ratio = (p.w / p.target_w) * (p.h / p.target_h);
  const D shape = blend_turns(
      p, [&](const D& a, const D& b) { return squared((a * p.target_h - b * p.target_w) * (per_c * per_d)); });
  const D offset = squared(p.x * per_c) + squared(p.y * per_d);
  return offset * V(2) + shape * V(0.5) + larger((area_ratio + V(-1)) - logarithm(area_ratio), D::constant(V(0)));
}

// Squared, in the boxes' own units.
template <class V, int N> RO_INLINE Dual<V, N> wasserstein(const BoxPair<V, N>& p) {
  using D = Dual<V, N>;
  const D &c = p.target_w, &d = p.target_h;
  const D traces = squared(p.w) + squared(p.h) + squared(c) + squared(d);
  const D root = root_of(blend_turns(p, [&](const D& a, const D& b) { return squared(a * c + b * d); }));
  // traces - 2 root, times (traces + 2 root)
  const D product = blend_turns(
      p, [&](const D& a, const D& b) { return (squared(a - c) + squared(b - d)) * (squared(a + c) + squared(b + d)); });
  const V unit = V(1) / p.scale;
  return (squared(p.x) + squared(p.y) + product / (traces + root * V(2)) * V(0.25)) * unit * unit;
}

template <class V, int N> RO_INLINE Dual<V, N> hellinger(const BoxPair<V, N>& p) {
  using D = Dual<V, N>;
  const D &c = p.target_w, &d = p.target_h, area = p.w * p.h, target_area = c * d, areas = area * target_area * V(4);
  // The determinant of the summed covariances is areas + excess.
  const D excess =
      squared(area - target_area) + blend_turns(p, [&](const D& a, const D& b) { return squared(a * d - b * c); });
  const D u = p.x * p.c + p.y * p.s, v = p.y * p.c - p.x * p.s;
  const D offset = squared(u * p.h) + squared(v * p.w) + squared(p.x * d) + squared(p.y * c);
  return root_of(one_minus_decay(offset / (areas + excess) * V(3) + log_of_one_plus(excess / areas) * V(0.5)));
}

}  // namespace rotated_ops
