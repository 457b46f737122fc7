// Losses that treat a box as a Gaussian. Each distance is written as a sum of squares, so that
// nearly equal boxes lose no digits.
#pragma once

#include "ops/box_loss/box_pair.h"
#include "runtime/options.h"

namespace rotated_ops {

// Of a side over the pair's longest. Below it, squares of ratios and their gradients overflow float32.
constexpr double kThinnestGaussian = 1e-7;

// Traces of the two covariances mix those of the prediction unturned and with its sides swapped.
template <class Pair, class F> RO_INLINE auto blend_turns(const Pair& p, F term) {
  return squared(p.c) * term(p.w, p.h) + squared(p.s) * term(p.h, p.w);
}

// The steps from a distance to a loss. A `tau` of 0 leaves out the last, 1 - 1 / (tau + distance).
struct Squashing {
  double factor;
  bool sqrt, log;
  double tau;
  RO_FIELDS(factor, sqrt, log, tau)
};

template <class V, int N> RO_INLINE Dual<V, N> squash(Dual<V, N> distance, const Squashing& steps) {
  const V most(1e30);  // float32 still holds it
  distance = distance * V(steps.factor);
  distance = choose(distance.value < most, distance, Dual<V, N>::constant(most));
  if (steps.sqrt) distance = root_of(distance);
  if (steps.log) distance = log_of_one_plus(distance);
  return steps.tau > 0 ? (distance + V(steps.tau - 1)) / (distance + V(steps.tau)) : distance;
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

// Squared, in the boxes' own units or, if `relative`, in the geometric mean of their four sides.
template <class V, int N> RO_INLINE Dual<V, N> wasserstein(const BoxPair<V, N>& p, bool relative) {
  using D = Dual<V, N>;
  const D &c = p.target_w, &d = p.target_h;
  const D traces = squared(p.w) + squared(p.h) + squared(c) + squared(d);
  const D root = root_of(blend_turns(p, [&](const D& a, const D& b) { return squared(a * c + b * d); }));
  // traces - 2 root, times (traces + 2 root)
  const D product = blend_turns(
      p, [&](const D& a, const D& b) { return (squared(a - c) + squared(b - d)) * (squared(a + c) + squared(b + d)); });
  const V unit = V(1) / p.scale;
  const D distance = squared(p.x) + squared(p.y) + product / (traces + root * V(2)) * V(0.25);
  return relative ? distance / root_of(p.w * p.h * c * d) : distance * unit * unit;
}

// The determinant of the summed covariances is four times the product of the areas, plus this.
template <class V, int N> RO_INLINE Dual<V, N> excess_determinant(const BoxPair<V, N>& p) {
  using D = Dual<V, N>;
  const D &c = p.target_w, &d = p.target_h;
  return squared(p.w * p.h - c * d) + blend_turns(p, [&](const D& a, const D& b) { return squared(a * d - b * c); });
}

// -log(KFIoU), which is log(3) for equal shapes. The intersection is the area of the two Gaussians' product.
template <class V, int N> RO_INLINE Dual<V, N> kalman_mismatch(const BoxPair<V, N>& p) {
  using D = Dual<V, N>;
  const D area = p.w * p.h, target_area = p.target_w * p.target_h, areas = area * target_area;
  return logarithm((area + target_area) * root_of(areas * V(4) + excess_determinant(p)) / areas + V(-1));
}

template <class V, int N> RO_INLINE Dual<V, N> hellinger(const BoxPair<V, N>& p) {
  using D = Dual<V, N>;
  const D &c = p.target_w, &d = p.target_h, areas = (p.w * p.h) * (c * d) * V(4), excess = excess_determinant(p);
  const D u = p.x * p.c + p.y * p.s, v = p.y * p.c - p.x * p.s;
  const D offset = squared(u * p.h) + squared(v * p.w) + squared(p.x * d) + squared(p.y * c);
  return root_of(one_minus_decay(offset / (areas + excess) * V(3) + log_of_one_plus(excess / areas) * V(0.5)));
}

}  // namespace rotated_ops
