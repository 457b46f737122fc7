// What GIoU and DIoU add to 1 - IoU.
#pragma once

#include "ops/box_loss/box_pair.h"

namespace rotated_ops {

template <class V, int N> RO_INLINE Dual<V, N> share_of(const Dual<V, N>& part, const Dual<V, N>& whole) {
  return choose(whole.value > V(0), part / whole, Dual<V, N>::constant(V(0)));
}

// With the prediction turned into the first quadrant, the two boxes' eight outward normals
// alternate. In each of those directions the hull runs along that normal's edge or, if the other
// box reaches further, through its corner.
template <class V, int N> RO_INLINE Dual<V, N> hull_area(const BoxPair<V, N>& pair) {
  using D = Dual<V, N>;
  using Corner = Point<D>;
  // A mirror image has the same hull.
  const V mirror = select(pair.c.value * pair.s.value < V(0), V(-1), V(1));
  const V half_turn = select(pair.c.value + pair.s.value * mirror < V(0), V(-1), V(1));
  const D c = pair.c * half_turn, s = pair.s * (half_turn * mirror), x = pair.x * V(2), y = pair.y * (mirror * V(2));

  // Corner k ends the edge with normal k: right, bottom, left, top. All are doubled.
  const D wx = pair.w * c, wy = pair.w * s, hx = -(pair.h * s), hy = pair.h * c, &tw = pair.target_w,
          &th = pair.target_h;
  const Corner first{wx + hx, wy + hy}, second{hx - wx, hy - wy};
  const Corner pred[] = {{x + first.x, y + first.y},
                         {x + second.x, y + second.y},
                         {x - first.x, y - first.y},
                         {x - second.x, y - second.y}};
  const Corner target[] = {{tw, th}, {-tw, th}, {-tw, -th}, {tw, -th}};

  const auto either = [](auto mask, const Corner& a, const Corner& b) {
    return Corner{choose(mask, a.x, b.x), choose(mask, a.y, b.y)};
  };
  Point<V> target_normal{V(1), V(0)}, pred_normal{c.value, s.value};
  const auto leads = [](const Corner& a, const Corner& b, Point<V> normal) {
    return dot<V>({a.x.value - b.x.value, a.y.value - b.y.value}, normal) >= V(0);
  };
  Corner outline[16];
  for (int k = 0; k < 4; ++k) {
    const Corner &p = pred[k], &t = target[k], &last_p = pred[(k + 3) % 4], &last_t = target[(k + 3) % 4];
    const auto target_edge = leads(t, last_p, target_normal), pred_edge = leads(p, t, pred_normal);
    outline[4 * k] = either(target_edge, last_t, last_p), outline[4 * k + 1] = either(target_edge, t, last_p);
    outline[4 * k + 2] = either(pred_edge, last_p, t), outline[4 * k + 3] = either(pred_edge, p, t);
    target_normal = {-target_normal.y, target_normal.x}, pred_normal = {-pred_normal.y, pred_normal.x};
  }
  D shoelace = D::constant(V(0));
  for (int i = 0; i < 16; ++i)
    shoelace = shoelace + outline[i].x * (outline[(i + 1) % 16].y - outline[(i + 15) % 16].y);
  return shoelace * V(0.125);
}

// The share of the convex hull that neither box covers.
template <class V, int N> RO_INLINE Dual<V, N> uncovered_hull(const BoxPair<V, N>& p, const Dual<V, N>& iou) {
  const Dual<V, N> hull = hull_area(p), covered = (p.w * p.h + p.target_w * p.target_h) / (iou + V(1));
  const Dual<V, N> share = share_of(hull - covered, hull);
  // Equal boxes sit on a kink of the hull, where its one-sided slope would push them apart.
  return choose((share.value > V(0)) & (iou.value < V(1)), share, Dual<V, N>::constant(V(0)));
}

// The squared distance of the centres, over the squared diagonal of the box around both.
template <class V, int N> RO_INLINE Dual<V, N> relative_distance(const BoxPair<V, N>& p) {
  using D = Dual<V, N>;
  const D c = absolute(p.c), s = absolute(p.s);
  const auto span = [](const D& offset, const D& own, const D& other) {
    return larger(absolute(offset) + (own + other) * V(0.5), larger(own, other));
  };
  const D width = span(p.x, p.w * c + p.h * s, p.target_w), height = span(p.y, p.w * s + p.h * c, p.target_h);
  return share_of(squared(p.x) + squared(p.y), squared(width) + squared(height));
}

}  // namespace rotated_ops
