// The overlap of simple polygons of any size, and its gradient. `poll()` is called now and then for a large pair.
#pragma once

#include "geometry/overlap.h"
#include "kernels.h"
#include "ops/polygon_iou/strips.h"

namespace rotated_ops {

// a (batch, N, P, 2) and b (batch, M, Q, 2), both float64, give out (batch, N, M).
void polygon_iou(Queue queue, const View& a, const View& b, const View& out, Mode mode);
RO_EXPOSE(polygon_iou)

// With grad (batch, N, M), adds the gradient by `own` to `out`, which has its shape. All are float64.
void polygon_iou_backward(Queue queue, const View& own, const View& other, const View& grad, const View& out, Mode mode,
                          bool own_is_first);
RO_EXPOSE(polygon_iou_backward)

struct PolygonPairs {
  Outlines a, b;
  int64_t rows, columns;  // of each batch entry

  PolygonPairs(const View& first, const View& second, Workspace& space)
      : a(first.dense<double>(), first.count(2), first.size(-2), space),
        b(second.dense<double>(), second.count(2), second.size(-2), space),
        rows(first.size(1)),
        columns(second.size(1)) {}

  RO_INLINE int64_t count() const { return a.count + b.count; }
  RO_INLINE void prepare(int64_t i) const { summarise(i < a.count ? a[i] : b[i - a.count]); }
  // The first polygon of b that polygon i of a is compared with.
  RO_INLINE int64_t first_column(int64_t i) const { return i / rows * columns; }
};

namespace polygon_detail {

// The areas of a pair, doubled and times the square of `scale`.
struct Areas {
  double scale, shared, a, b, noise;

  RO_INLINE double whole(Mode mode) const {
    return mode == Mode::iou ? a + b - shared : mode == Mode::iof ? a : lo(a, b);
  }
  // What is within rounding of nothing, or of all, is exactly that.
  RO_INLINE double ratio(Mode mode) const {
    return shared <= noise ? 0 : shared > whole(mode) - noise ? 1 : shared / whole(mode);
  }
};

RO_INLINE bool meet(const Bounds<double>& p, const Bounds<double>& q) {
  return (p.left < q.right) & (q.left < p.right) & (p.top < q.bottom) & (q.top < p.bottom);
}

template <class V, class Poll> RO_INLINE Areas measure(const Outline& first, const Outline& second, Poll poll) {
  const Summary &a = *first.summary, &b = *second.summary;
  const double scale = lo(a.scale, b.scale);
  Strips<V> strips(first, second, scale);
  strips.add_all(poll);
  const auto area_of = [&](const Summary& own) {
    return magnitude(own.area) * (scale / own.scale) * (scale / own.scale);
  };
  const double height = (hi(a.bounds.bottom, b.bounds.bottom) - lo(a.bounds.top, b.bounds.top)) * scale;
  const double noise = 8 * kEpsilon<double> * strips.width() * height;
  return {scale, lo(strips.area(), lo(area_of(a), area_of(b))), area_of(a), area_of(b), noise};
}

// The integrals of 1 and of t over those parts of the edge from + t (to - from) that lie inside a polygon of positive
// winding. A part that lies on its outline counts half, which is the mean of the slopes on the two sides of that kink.
RO_INLINE Point<double> moments_inside(Point<double> from, Point<double> to, const Outline& polygon, double scale) {
  const auto offset = [&](Point<double> p) { return Point<double>{(p.x - from.x) * scale, (p.y - from.y) * scale}; };
  const auto side_of = [](double across) { return int(across > 0) - int(across < 0); };
  const Point<double> edge = offset(to);
  // Rounding is monotonic, so no vertex within the bounds comes out further to a side than their corners do.
  const auto reaches_line = [&](const Bounds<double>& bounds) {
    const Point<double> low = offset({bounds.left, bounds.top}), high = offset({bounds.right, bounds.bottom});
    const double p = edge.x * low.y, q = edge.x * high.y, r = edge.y * low.x, s = edge.y * high.x;
    return (lo(p, q) <= hi(r, s)) & (lo(r, s) <= hi(p, q));
  };

  Point<double> moments{0, 0};
  polygon.each_group([&](int64_t start, const Bounds<double>& group) {
    if (!reaches_line(group)) return;
    polygon.each_run(start, [&](int64_t first, const Bounds<double>& run) {
      if (!reaches_line(run)) return;
      Point<double> last = offset(polygon.vertex(first));
      for (int64_t i = first; i < polygon.end_of_run(first); ++i) {
        const Point<double> next = offset(polygon.vertex(i + 1));
        const double before = cross(edge, last), after = cross(edge, next);
        if (const int entering = side_of(before) - side_of(after)) {
          const double along = mad(before / (before - after), dot(edge, next - last), dot(edge, last));
          const double t = clamp(along / dot(edge, edge), 0.0, 1.0);
          moments.x += entering * (1 - t) / 2, moments.y += entering * (1 - t * t) / 4;
        }
        last = next;
      }
    });
  });
  return moments;
}

}  // namespace polygon_detail

RO_INLINE double overlap_if_apart(const Summary& a, const Summary& b) { return nan_unless_finite(a.area + b.area); }

// In [0, 1]; 0 if one has no area; NaN if one is not finite.
template <class V, class Poll>
RO_INLINE double polygon_overlap(const PolygonPairs& pairs, int64_t i, int64_t j, Mode mode, Poll poll) {
  using namespace polygon_detail;
  const Summary &a = pairs.a.summaries[i], &b = pairs.b.summaries[j];
  if (!meet(a.bounds, b.bounds)) return overlap_if_apart(a, b);
  return measure<V>(pairs.a[i], pairs.b[j], poll).ratio(mode);
}

// Adds `upstream` times the overlap's gradient by polygon i of a. Moving an edge outwards adds to the polygon's area
// all along it, and to the intersection where it lies inside the other polygon.
template <class V, class Poll> RO_INLINE void add_polygon_gradient(const PolygonPairs& pairs, int64_t i, int64_t j,
                                                                   Mode mode, bool own_is_first, double upstream,
                                                                   double* out, Poll poll) {
  using namespace polygon_detail;
  if (upstream == 0) return;  // so a NaN polygon spoils only results that are used
  const Outline own = pairs.a[i], other = pairs.b[j];
  const Bounds<double>& reach = other.summary->bounds;
  if (!meet(own.summary->bounds, reach)) {
    if (overlap_if_apart(*own.summary, *other.summary) == 0) return;
    for (int64_t k = 0; k < 2 * own.size; ++k) out[k] = kNaN<double>;
    return;
  }
  const Areas areas = measure<V>(own_is_first ? own : other, own_is_first ? other : own, poll);
  const double ratio = areas.ratio(mode);
  if (ratio == 0 || ratio == 1) return;

  const bool own_divides = mode == Mode::iou || (mode == Mode::iof || areas.a <= areas.b) == own_is_first;
  const double per_area = (own.summary->area > 0 ? 2 : -2) * upstream / areas.whole(mode);
  const double by_shared = (other.summary->area > 0 ? 1 : -1) * per_area * (mode == Mode::iou ? 1 + ratio : 1);
  const double by_half_area = own_divides ? -per_area * ratio / 2 : 0, unit = areas.scale * kHeadroom;
  for (int64_t start = own.size - 1, end = 0; end < own.size; start = end++) {
    const Point<double> from = own.vertex(start), to = own.vertex(end);
    if (from.x == to.x && from.y == to.y) continue;
    if (end % kEdgesInGroup == kEdgesInGroup - 1) poll();
    const bool beyond = hi(from.x, to.x) < reach.left || lo(from.x, to.x) > reach.right ||
                        hi(from.y, to.y) < reach.top || lo(from.y, to.y) > reach.bottom;
    const Point<double> inside = beyond ? Point<double>{0, 0} : moments_inside(from, to, other, areas.scale);
    const Point<double> normal{(to.y - from.y) * areas.scale, (from.x - to.x) * areas.scale};
    const auto pull = [&](int64_t vertex, double moment) {
      const double weight = mad(moment, by_shared, by_half_area);
      out[2 * vertex] += weight * normal.x * unit, out[2 * vertex + 1] += weight * normal.y * unit;
    };
    pull(start, inside.x - inside.y), pull(end, inside.y);
  }
}

}  // namespace rotated_ops
