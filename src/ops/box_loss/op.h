// The loss of one pair of boxes, or its gradient.
#pragma once

#include "geometry/overlap_gradient.h"
#include "kernels.h"
#include "ops/box_loss/gaussian_losses.h"
#include "ops/box_loss/overlap_losses.h"

namespace rotated_ops {

RO_ENUM(Loss, giou, diou, probiou, kld, gwd, relative_gwd, kfiou)

// With no `grad`, `out` gets the pairs' losses. With one, it gets the gradient by pred if `of_pred`, and
// otherwise by target.
void box_loss(Queue queue, const View& pred, const View& target, const View& grad, const View& out, Loss loss,
              Squashing steps, bool of_pred);
RO_EXPOSE(box_loss)

// pred(k) and target(k) give the k-th field. With N = 5, the derivatives are `upstream` times those by
// one box's fields. They are 0 where `upstream` is, so a NaN box spoils only results that are used.
template <int N, class V, class P, class Q>
RO_INLINE Dual<V, N> pair_loss(Loss kind, const Squashing& steps, P pred, Q target, bool by_pred, V upstream) {
  using D = Dual<V, N>;
  const bool on_iou = kind == Loss::giou || kind == Loss::diou;
  const BoxPair<V, N> pair(pred, target, by_pred, on_iou || kind == Loss::gwd || kind == Loss::relative_gwd,
                           on_iou ? 0 : kThinnestGaussian);
  const auto to_units = [&](int k) { return k < 4 ? pair.scale : V(1); };
  D loss;
  if (on_iou) {
    BoxGradient<V> slopes{};
    if constexpr (N > 0) {
      slopes = overlap_gradient(by_pred ? pair.pred : pair.target, by_pred ? pair.target : pair.pred, Mode::iou,
                                by_pred, V(1));
    }
    const D iou =
        D::make(overlap(pair.pred, pair.target, Mode::iou), [&](int k) { return slopes.by[k] / to_units(k); });
    loss = (-iou + V(1)) + (kind == Loss::giou ? uncovered_hull(pair, iou) : relative_distance(pair));
  } else {
    if (kind == Loss::probiou) {
      loss = hellinger(pair);
    } else if (kind == Loss::kfiou) {
      loss = kalman_mismatch(pair);
    } else {
      loss = squash(kind == Loss::kld ? kullback_leibler(pair) : wasserstein(pair, kind == Loss::relative_gwd), steps);
    }
    // An empty box shares nothing with the other, and the logarithm has to stay finite.
    const V of_empty(kind == Loss::kfiou ? 40 : 1);
    loss = choose(is_solid(pair.pred) & is_solid(pair.target), loss, D::constant(of_empty));
  }
  const V poison = nan_unless_finite(pair.pred.c + pair.target.c);
  return D::make(loss.value + poison, [&](int k) {
    // Only the slope of a loss that is flat to every digit, or of a denormal box, can overflow.
    const V slope = loss.by[k] * to_units(k), finite = select(nan_unless_finite(slope) == V(0), slope, V(0));
    return select(upstream == V(0), V(0), finite * upstream + poison);
  });
}

}  // namespace rotated_ops
