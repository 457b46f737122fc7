// The overlap of two float32 quadrilaterals on a GPU. Most GPUs run float64 32 to 64 times slower than float32, so
// this estimates the overlap and its error in float32, and leaves only the doubtful pairs to float64.
//
// An affine map keeps ratios of areas. The one used here turns the larger shape's diagonals into the unit vectors,
// so that shape is fat however thin it was, and a shape like it is too.
#pragma once

#include "geometry/quad_overlap.h"

namespace rotated_ops {
namespace quad_detail {

// a - b with nothing rounded away, as the sum of two numbers.
struct Difference {
  float high, low;

  RO_INLINE Difference(float a, float b) : high(a - b) {
    const float part_of_b = a - high;
    low = (a - (high + part_of_b)) + (part_of_b - b);
  }
};

struct Arrow {
  Difference x, y;

  RO_INLINE Arrow(Point<float> from, Point<float> to) : x(to.x, from.x), y(to.y, from.y) {}
  RO_INLINE float size() const { return magnitude(x.high) + magnitude(y.high); }
};

// Good to its last digits even where the arrows are nearly parallel.
RO_INLINE float cross(const Arrow& a, const Arrow& b) {
  const float second = a.y.high * b.x.high, rounded_away = std::fma(-a.y.high, b.x.high, second);
  const float small = mad(a.x.high, b.y.low, a.x.low * b.y.high) - mad(a.y.high, b.x.low, a.y.low * b.x.high);
  return std::fma(a.x.high, b.y.high, -second) + (rounded_away + small);
}

RO_INLINE float careful_double_area(const Quad<float>& q) {
  return cross(Arrow(q.corner(0), q.corner(2)), Arrow(q.corner(1), q.corner(3)));
}

// Whether a line along one of a's sides passes between the two, with this much room.
RO_INLINE bool are_parted(const Quad<float>& a, const Quad<float>& b, float room) {
  bool parted = false;
  RO_UNROLL for (int k = 0; k < 4; ++k) {
    const Point<float> side = a.corner((k + 1) % 4) - a.corner(k);
    Quad<float> depths;  // of a's corners in x, and of b's in y
    RO_UNROLL for (int i = 0; i < 4; ++i) {
      depths.x[i] = mad(side.x, a.y[i], -(side.y * a.x[i])), depths.y[i] = mad(side.x, b.y[i], -(side.y * b.x[i]));
    }
    const Bounds<float> d = bounds_of(depths);
    parted |= hi(d.top - d.right, d.left - d.bottom) > room * (magnitude(side.x) + magnitude(side.y));
  }
  return parted;
}

RO_INLINE bool has_upright_side(const Quad<float>& q) { return q.x[0] == q.x[1] || q.y[0] == q.y[1]; }

}  // namespace quad_detail

struct Estimate {
  float value, error;
};

RO_INLINE Estimate estimate_overlap(const Quad<float>& first, const Quad<float>& second, Mode mode) {
  using namespace quad_detail;
  const Bounds<float> p = bounds_of(first), q = bounds_of(second);
  if (!((p.left < q.right) & (q.left < p.right) & (p.top < q.bottom) & (q.top < p.bottom)))
    return {nan_unless_finite(first.y[0]) + nan_unless_finite(second.y[0]), 0};

  const float first_area = careful_double_area(first), second_area = careful_double_area(second);
  const bool swap = magnitude(first_area) < magnitude(second_area);
  Quad<float> a = first, b = second;
  zip_fields(a, second, [&](float& own, float other) { own = swap ? other : own; });
  zip_fields(b, first, [&](float& own, float other) { own = swap ? other : own; });
  const float area = swap ? second_area : first_area, per_area = 1 / area;
  const Arrow across(a.corner(0), a.corner(2)), down(a.corner(1), a.corner(3));
  const Point<float> origin = a.corner(0);
  // Products must neither vanish nor overflow, and `cross` cannot rescue the very thinnest shapes.
  if (!(magnitude(area) > hi(0x1p-60f, across.size() * down.size() * 0x1p-16f) && magnitude(area) < 0x1p60f))
    return {0, kInfinity<float>};
  const auto map = [&](Quad<float>& quad) {
    RO_UNROLL for (int k = 0; k < 4; ++k) {
      const Arrow arrow(origin, quad.corner(k));
      quad.x[k] = cross(arrow, down) * per_area, quad.y[k] = cross(across, arrow) * per_area;
    }
  };
  map(a), map(b);

  // All areas count double, and a's is 1. Rounding moves each corner by a few last digits of the largest coordinate.
  const Bounds<float> u = bounds_of(a), v = bounds_of(b);
  const auto extent = [](const Bounds<float>& r) { return hi(hi(-r.left, r.right), hi(-r.top, r.bottom)); };
  const float blur = hi(extent(u), extent(v)) * (4 * kEpsilon<float>);
  if (are_parted(a, b, 2 * blur) || are_parted(b, a, 2 * blur)) return {0, 0};
  const float noise = blur * extent(u), smaller = magnitude((swap ? first_area : second_area) / area);
  const float measured = double_shared_area(a, b);
  const float shared = measured <= noise ? 0 : measured < smaller - noise ? measured : smaller;
  const float whole = mode == Mode::iou ? (1 + smaller) - shared : mode == Mode::iof && !swap ? 1 : smaller;
  // The shared area is wrong by up to twice the noise once it is rounded to nothing or to all. It is part of a union
  // too.
  const float value = shared / whole;
  return {value, 2 * noise / whole * (mode == Mode::iou ? 1 + value : 1)};
}

RO_RARE float overlap_in_float64(Quad<float> first, Quad<float> second, Mode mode) {
  const auto wide = [](float v) { return double(v); };
  return float(overlap(map_fields(first, wide), map_fields(second, wide), mode));
}

// Within 5e-6, exactly 1 for equal shapes, and 0 only where the CPU's is. Upright labels tie with thresholds, so they
// get the correctly rounded ratio.
RO_INLINE float overlap(const Quad<float>& first, const Quad<float>& second, Mode mode) {
  using namespace quad_detail;
  const Estimate estimate = estimate_overlap(first, second, mode);
  const bool may_be_equal = estimate.value > 1 - estimate.error && estimate.value != 1;
  const bool will_do = estimate.error < 5e-6f && estimate.value > 0 && !may_be_equal &&
                       !(has_upright_side(first) && has_upright_side(second));
  return estimate.error == 0 || will_do ? estimate.value : overlap_in_float64(first, second, mode);
}

// The overlap as an Out. On a GPU, quadrilaterals that were widened from float32 take the way above.
template <class Out, class Shape> RO_INLINE auto overlap_as(const Shape& a, const Shape& b, Mode mode) {
  if constexpr (std::is_same_v<Out, float> && std::is_same_v<Shape, Quad<double>>) {
    const auto narrow = [](double v) { return float(v); };
    return overlap(map_fields(a, narrow), map_fields(b, narrow), mode);
  } else {
    return cast<Out>(overlap(a, b, mode));
  }
}

}  // namespace rotated_ops
