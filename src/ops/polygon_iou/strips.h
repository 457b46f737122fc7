// The area that two polygons share.
//
// As for quadrilaterals, it is a signed sum over pairs of edges, of the area between the two over the stretch of x that
// they share. So no decision can go wrong where edges touch. V is the type in which several edges are taken at once.
#pragma once

#include "ops/polygon_iou/outline.h"

namespace rotated_ops {

template <class V> class Strips {
 public:
  RO_INLINE Strips(const Outline& a, const Outline& b, double scale) : a_(a), b_(b), scale_(scale) {}

  // `poll()` is called now and then for a large pair.
  template <class Poll> RO_INLINE void add_all(Poll poll) {
    const auto share_x = [](const Bounds<double>& p, const Bounds<double>& q) {
      return hi(p.left, q.left) < lo(p.right, q.right);
    };
    a_.each_group([&](int64_t own_start, const Bounds<double>& own_group) {
      if (own_start > 0) poll();
      b_.each_group([&](int64_t other_start, const Bounds<double>& other_group) {
        if (!share_x(own_group, other_group)) return;
        a_.each_run(own_start, [&](int64_t i, const Bounds<double>& own) {
          if (!share_x(own, other_group)) return;
          b_.each_run(other_start, [&](int64_t j, const Bounds<double>& other) {
            if (!share_x(own, other)) return;
            if (own.top < other.bottom && other.top < own.bottom) return add_near_runs(i, j);
            const double below = own.top >= other.bottom ? 1 : -1;
            add_heights(a_, i, b_, j, own.top, below), add_heights(b_, j, a_, i, own.top, -below);
          });
        });
      });
    });
  }

  // Doubled and scaled.
  RO_INLINE double area() const { return magnitude(total(area_)) / 2; }
  // Of all the strips. Rounding grows with it.
  RO_INLINE double width() const { return total(width_); }

 private:
  static constexpr int kAtOnce = sizeof(V) / sizeof(double);

  // From left to right. `sign` says whether the outline runs that way.
  struct Edges {
    V left, right, y_at_left, slope, sign;
  };

  static RO_INLINE Point<V> vertices(const Outline& polygon, int64_t first) {
    if constexpr (kAtOnce == 1) {
      return polygon.vertex(first);
    } else if (first + kAtOnce <= polygon.size) {
      const double* xy = polygon.xy + 2 * first;
      return {V::generate([&](int lane) { return xy[2 * lane]; }) * V(kHeadroom),
              V::generate([&](int lane) { return xy[2 * lane + 1]; }) * V(kHeadroom)};
    } else {
      return {V::generate([&](int lane) { return polygon.vertex(first + lane).x; }),
              V::generate([&](int lane) { return polygon.vertex(first + lane).y; })};
    }
  }

  static RO_INLINE Edges edges_from(const Outline& polygon, int64_t first) {
    const Point<V> from = vertices(polygon, first), to = vertices(polygon, first + 1);
    // An edge that is too steep for a slope is too narrow to matter.
    const V slope = (to.y - from.y) / (to.x - from.x);
    const auto forward = from.x < to.x;
    return {lo(from.x, to.x), hi(from.x, to.x), select(forward, from.y, to.y),
            select(nan_unless_finite(slope) == V(0.0), slope, V(0.0)), select(forward, V(1.0), V(-1.0))};
  }

  static RO_INLINE double lane_of(const V& lanes, int lane) {
    if constexpr (kAtOnce == 1) {
      return lanes;
    } else {
      return lanes[lane];
    }
  }

  static RO_INLINE double total(V lanes) {
    if constexpr (kAtOnce == 1) {
      return lanes;
    } else {
      return reduce(lanes, [](V first, V second) { return first + second; });
    }
  }

  // Adds twice a strip's area, from the sum of its heights at its two ends.
  RO_INLINE void add_strip(V left, V right, V heights, V sign) {
    const V shared = hi(right - left, V(0.0)) * scale_;
    area_ = mad(shared * sign, select(left < right, heights, V(0.0)), area_), width_ = width_ + shared;
  }

  // Each edge of one run against each of the other.
  RO_INLINE void add_near_runs(int64_t own_first, int64_t other_first) {
    Edges others[kEdgesInRun / kAtOnce];
    const int count = int(ceil_div(b_.end_of_run(other_first) - other_first, kAtOnce));
    for (int k = 0; k < count; ++k) others[k] = edges_from(b_, other_first + k * kAtOnce);
    Edges owns;
    for (int i = 0; own_first + i < a_.end_of_run(own_first); ++i) {
      if (i % kAtOnce == 0) owns = edges_from(a_, own_first + i);
      const auto lane = [&](const V& values) { return V(lane_of(values, i % kAtOnce)); };
      const Edges own{lane(owns.left), lane(owns.right), lane(owns.y_at_left), lane(owns.slope), lane(owns.sign)};
      for (int k = 0; k < count; ++k) {
        const Edges& other = others[k];
        const V left = hi(own.left, other.left), right = lo(own.right, other.right);
        const V rise = own.y_at_left - other.y_at_left;
        const auto gap = [&](V x) {
          return mad(other.left - x, other.slope, mad(x - own.left, own.slope, rise)) * scale_;
        };
        // A trapezium, or two triangles where the edges cross.
        const V first = gap(left), last = gap(right), both = magnitude(first) + magnitude(last);
        const V heights = mad(lo(first * last, V(0.0)) / hi(both, V(0x1p-300)), V(2.0), both);
        add_strip(left, right, heights, other.sign * own.sign);
      }
    }
  }

  // Where one run lies wholly below another, the area between them is the difference of their heights over any `level`.
  // This adds the heights of `own`. The other's edges count only through their stretches of x, which add up to the
  // stretch between its two ends.
  RO_INLINE void add_heights(const Outline& own, int64_t own_first, const Outline& other, int64_t other_first,
                             double level, double sign) {
    const double start = other.vertex(other_first).x, end = other.vertex(other.end_of_run(other_first)).x;
    for (int64_t i = own_first; i < own.end_of_run(own_first); i += kAtOnce) {
      const Edges edges = edges_from(own, i);
      const V left = hi(edges.left, V(lo(start, end))), right = lo(edges.right, V(hi(start, end)));
      const V heights =
          mad((left - edges.left) + (right - edges.left), edges.slope, (edges.y_at_left - V(level)) * V(2.0));
      add_strip(left, right, heights * scale_, edges.sign * V(start < end ? sign : -sign));
    }
  }

  const Outline &a_, &b_;
  V scale_, area_{0.0}, width_{0.0};
};

}  // namespace rotated_ops
