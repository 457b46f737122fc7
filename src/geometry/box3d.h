// An upright 3D box: a footprint, and a span of z. Its overlap and gradient build on the footprint's.
#pragma once

#include "geometry/overlap_gradient.h"

namespace rotated_ops {

// The footprint alone says whether the box is empty or not finite.
template <class V> struct Box3d {
  Box<V> footprint;
  V z, dz;
};

template <class V, class F> RO_INLINE auto map_fields(const Box3d<V>& box, F function) {
  return Box3d<decltype(function(box.z))>{map_fields(box.footprint, function), function(box.z), function(box.dz)};
}

template <class A, class B, class F> RO_INLINE void zip_fields(Box3d<A>& a, const Box3d<B>& b, F function) {
  zip_fields(a.footprint, b.footprint, function), function(a.z, b.z), function(a.dz, b.dz);
}

template <class V> RO_INLINE Bounds<V> bounds_of(const Box3d<V>& box) { return bounds_of(box.footprint); }

struct Boxes3d {
  static constexpr int kFields = 7;
  template <class V> using Of = Box3d<V>;

  // `field(k)` gives the k-th of x, y, z, dx, dy, dz and yaw.
  template <class Field> static RO_INLINE auto make(Field field) {
    using V = decltype(field(0));
    const V z = field(2), dz = field(5), dx = field(3);
    const auto has_height = dz > V(0);
    const V flat[] = {field(0) + (nan_unless_finite(z) + nan_unless_finite(dz)), field(1),
                      select(has_height, dx, nan_unless_finite(dx)), field(4), field(6)};
    return Box3d<V>{make_box([&](int k) { return flat[k]; }), z, select(has_height, dz, V(1))};
  }
};

namespace box3d_detail {

// The intersection as a share of each box's volume, so that no volume overflows.
template <class V> struct Shares {
  V of_a, of_b, height;
  V poison;  // NaN if a box is not finite, and otherwise 0
};

template <class V> RO_INLINE Shares<V> shares_of(const Box3d<V>& a, const Box3d<V>& b) {
  const Box<V>&p = a.footprint, &q = b.footprint;
  const V covered = overlap(p, q, Mode::ios), one(1);
  const auto ratio = [](V above, V below) { return clamp(above / below, V(1e-18), V(1e18)); };
  const V areas = ratio(p.w, q.w) * ratio(p.h, q.h);
  const V height = clamp(mad(a.dz, V(0.5), b.dz * V(0.5)) - magnitude(b.z - a.z), V(0), lo(a.dz, b.dz));
  return {covered / hi(areas, one) * (height / a.dz), covered * lo(areas, one) * (height / b.dz), height,
          nan_unless_finite(covered)};
}

template <class V> RO_INLINE V ratio_of(const Shares<V>& shares, Mode mode) {
  const V less = lo(shares.of_a, shares.of_b), more = hi(shares.of_a, shares.of_b);
  if (mode != Mode::iou) return (mode == Mode::iof ? shares.of_a : more) + shares.poison;
  return lo(less / ((V(1) - less) + less / hi(more, V(kTiny<Scalar<V>>))), less) + shares.poison;
}

// 1 where a exceeds b, and a half where they tie.
template <class V> RO_INLINE V step(V a, V b) { return select(a > b, V(1), select(a == b, V(0.5), V(0))); }

}  // namespace box3d_detail

// In [0, 1]; 0 if a box is empty; NaN if one is not finite.
template <class V> RO_INLINE V overlap(const Box3d<V>& a, const Box3d<V>& b, Mode mode) {
  return box3d_detail::ratio_of(box3d_detail::shares_of(a, b), mode);
}

// As for flat boxes. The logarithm of each share is a sum, whose terms are differentiated one by one.
template <class V> RO_INLINE BoxGradient<V, 7> overlap_gradient(const Box3d<V>& own, const Box3d<V>& other, Mode mode,
                                                                bool own_first, V upstream) {
  using namespace box3d_detail;
  const Shares<V> shares = shares_of(own_first ? own : other, own_first ? other : own);
  const V ratio = ratio_of(shares, mode), tiny(kTiny<Scalar<V>>);
  const V of_own = own_first ? shares.of_a : shares.of_b, of_other = own_first ? shares.of_b : shares.of_a;
  // The ratio's derivative by the logarithm of a share.
  const auto weight = [&](V share, V opposite, bool first) {
    if (mode == Mode::iou) return ratio * (ratio / hi(share, tiny));
    return ratio * (mode == Mode::iof ? V(first ? 1 : 0) : step(share, opposite));
  };
  // The other's share is the own share, times the own volume, over the other's.
  const V by_volume = weight(of_other, of_own, !own_first), by_share = weight(of_own, of_other, own_first) + by_volume;

  const Box<V>& base = own.footprint;
  const V covered = overlap(base, other.footprint, Mode::iof);
  const BoxGradient<V> flat = overlap_gradient(base, other.footprint, Mode::iof, true, by_share / hi(covered, tiny));
  // Whether the own top, and the own bottom, is the one that ends the shared height.
  const V rise = other.z - own.z, excess = (own.dz - other.dz) * V(0.5);
  const V top = step(rise, excess), bottom = step(-rise, excess), by_height = by_share / hi(shares.height, tiny);
  const V derivatives[] = {flat.by[0],
                           flat.by[1],
                           by_height * (top - bottom),
                           flat.by[2] + by_volume / base.w,
                           flat.by[3] + by_volume / base.h,
                           by_height * (top + bottom) * V(0.5) + (by_volume - by_share) / own.dz,
                           flat.by[4]};

  const auto is_level = (ratio == V(0)) | (upstream == V(0)) | (ratio == V(1));
  BoxGradient<V, 7> gradient;
  for (int k = 0; k < 7; ++k) gradient.by[k] = select(is_level, V(0), derivatives[k] * upstream + shares.poison);
  return gradient;
}

}  // namespace rotated_ops
