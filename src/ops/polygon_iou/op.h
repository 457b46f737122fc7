// The overlap of simple polygons of any size, and its gradient.
//
// As for quadrilaterals, an intersection is a signed sum over pairs of edges, so no decision can go wrong where
// edges touch. Runs of edges that share no stretch of x are skipped whole.
//
// `poll()` is called now and then during a large pair. V is the type in which several edges are taken at once.
#pragma once

#include "geometry/overlap.h"
#include "kernels.h"
#include "ops/polygon_iou/outline.h"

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
  RO_INLINE void prepare(int64_t i) const { i < a.count ? prepare_outline(a, i) : prepare_outline(b, i - a.count); }
  // The first polygon of b that polygon i of a is compared with.
  RO_INLINE int64_t first_column(int64_t i) const { return i / rows * columns; }
};

namespace polygon_detail {

constexpr int64_t kEdgesWorthPolling = 256;

template <class V> RO_INLINE V load(const double* from) {
  if constexpr (std::is_same_v<V, double>) {
    return *from;
  } else {
    return V::load(from);
  }
}

template <class V> RO_INLINE double total(V lanes) {
  if constexpr (std::is_same_v<V, double>) {
    return lanes;
  } else {
    return reduce(lanes, [](V first, V second) { return first + second; });
  }
}

// Sums twice the signed areas between edges, and the widths of those areas.
template <class V> struct Strips {
  V scale, area{0.0}, width{0.0};

  // Edge k of `own`, against the first `count` edges of `other`.
  RO_INLINE void add(const EdgeRun& own, int k, const EdgeRun& other, int count) {
    const V own_left(own.left[k]), own_right(own.right[k]), own_y(own.y_at_left[k]), own_slope(own.slope[k]);
    V sum(0.0);
    for (int i = 0; i < count; i += int(sizeof(V) / sizeof(double))) {
      const V other_left = load<V>(other.left + i), slope = load<V>(other.slope + i);
      const V left = hi(own_left, other_left), right = lo(own_right, load<V>(other.right + i));
      const V rise = own_y - load<V>(other.y_at_left + i);
      const auto gap = [&](V x) { return mad(other_left - x, slope, mad(x - own_left, own_slope, rise)) * scale; };
      // A trapezium, or two triangles where the edges cross.
      const V first = gap(left), last = gap(right), both = magnitude(first) + magnitude(last);
      const V height = mad(lo(first * last, V(0.0)) / hi(both, V(0x1p-300)), V(2.0), both);
      const V shared = hi(right - left, V(0.0)) * scale;
      sum = mad(shared * load<V>(other.sign + i), select(left < right, height, V(0.0)), sum), width = width + shared;
    }
    area = mad(sum, V(own.sign[k]), area);
  }
};

// The areas of a pair, doubled and times the square of `scale`.
struct Areas {
  double scale, shared, a, b, noise;

  RO_INLINE double whole(Mode mode) const {
    return mode == Mode::iou ? a + b - shared : mode == Mode::iof ? a : lo(a, b);
  }
  RO_INLINE double ratio(Mode mode) const {
    return shared == 0 ? 0 : shared > whole(mode) - noise ? 1 : shared / whole(mode);
  }
};

RO_INLINE bool meet(const Bounds<double>& p, const Bounds<double>& q) {
  return (p.left < q.right) & (q.left < p.right) & (p.top < q.bottom) & (q.top < p.bottom);
}

template <class V, class Poll> RO_INLINE Areas measure(const PolygonPairs& pairs, int64_t i, int64_t j, Poll poll) {
  const Outline &a = pairs.a.outlines[i], &b = pairs.b.outlines[j];
  const auto used = [](int64_t left) { return int(lo<int64_t>(left, EdgeRun::kSize)); };
  const double scale = lo(a.scale, b.scale);
  Strips<V> strips{V(scale)};
  const EdgeRun* own = pairs.a.runs_of(i);
  for (int64_t own_edges = a.edges; own_edges > 0; own_edges -= EdgeRun::kSize, ++own) {
    if (b.edges > kEdgesWorthPolling) poll();
    const EdgeRun* other = pairs.b.runs_of(j);
    for (int64_t other_edges = b.edges; other_edges > 0; other_edges -= EdgeRun::kSize, ++other) {
      if (!((own->leftmost < other->rightmost) & (other->leftmost < own->rightmost))) continue;
      for (int k = 0; k < used(own_edges); ++k) strips.add(*own, k, *other, used(other_edges));
    }
  }

  // What is within rounding of nothing, or of all, is exactly that.
  const auto area_of = [&](const Outline& o) { return magnitude(o.area) * (scale / o.scale) * (scale / o.scale); };
  const double height = (hi(a.bounds.bottom, b.bounds.bottom) - lo(a.bounds.top, b.bounds.top)) * scale;
  const double noise = 8 * kEpsilon<double> * total(strips.width) * height,
               measured = magnitude(total(strips.area)) / 2;
  return {scale, measured > noise ? lo(measured, lo(area_of(a), area_of(b))) : 0, area_of(a), area_of(b), noise};
}

// The integrals of 1 and of t over those parts of the edge from + t (to - from) that lie inside a polygon of positive
// winding. A part that lies on its outline counts half, which is the mean of the slopes on the two sides of that kink.
RO_INLINE Point<double> moments_inside(Point<double> from, Point<double> to, const double* xy, int64_t size,
                                       double scale) {
  const auto offset = [&](Point<double> p) { return Point<double>{(p.x - from.x) * scale, (p.y - from.y) * scale}; };
  const auto side_of = [](double across) { return int(across > 0) - int(across < 0); };
  const Point<double> edge = offset(to);
  Point<double> moments{0, 0}, last = offset(vertex_at(xy, size - 1));
  double last_across = cross(edge, last);
  for (int64_t k = 0; k < size; ++k) {
    const Point<double> next = offset(vertex_at(xy, k));
    const double across = cross(edge, next);
    if (const int entering = side_of(last_across) - side_of(across)) {
      const double share = last_across / (last_across - across), start = dot(edge, last);
      const double t = clamp(mad(share, dot(edge, next) - start, start) / dot(edge, edge), 0.0, 1.0);
      moments.x += entering * (1 - t) / 2, moments.y += entering * (1 - t * t) / 4;
    }
    last = next, last_across = across;
  }
  return moments;
}

}  // namespace polygon_detail

// In [0, 1]; 0 if one has no area; NaN if one is not finite.
template <class V, class Poll>
RO_INLINE double polygon_overlap(const PolygonPairs& pairs, int64_t i, int64_t j, Mode mode, Poll poll) {
  using namespace polygon_detail;
  const Outline &a = pairs.a.outlines[i], &b = pairs.b.outlines[j];
  return meet(a.bounds, b.bounds) ? measure<V>(pairs, i, j, poll).ratio(mode) : nan_unless_finite(a.area + b.area);
}

// Adds `upstream` times the overlap's gradient by polygon i of a. Moving an edge outwards adds to the polygon's area
// all along it, and to the intersection where it lies inside the other polygon.
template <class V, class Poll> RO_INLINE void add_polygon_gradient(const PolygonPairs& pairs, int64_t i, int64_t j,
                                                                   Mode mode, bool own_is_first, double upstream,
                                                                   double* out, Poll poll) {
  using namespace polygon_detail;
  const Outline &own = pairs.a.outlines[i], &other = pairs.b.outlines[j];
  const int64_t size = pairs.a.size;
  if (upstream == 0) return;  // so a NaN polygon spoils only results that are used
  if (!meet(own.bounds, other.bounds)) {
    if (nan_unless_finite(own.area + other.area) == 0) return;
    for (int64_t k = 0; k < 2 * size; ++k) out[k] = kNaN<double>;
    return;
  }
  Areas areas = measure<V>(pairs, i, j, poll);
  if (!own_is_first) areas = {areas.scale, areas.shared, areas.b, areas.a, areas.noise};
  const double ratio = areas.ratio(mode);
  if (ratio == 0 || ratio == 1) return;

  const bool own_divides = mode == Mode::iou || (mode == Mode::iof || areas.a <= areas.b) == own_is_first;
  const double per_area = (own.area > 0 ? 2 : -2) * upstream / areas.whole(mode);
  const double by_shared = (other.area > 0 ? 1 : -1) * per_area * (mode == Mode::iou ? 1 + ratio : 1);
  const double by_half_area = own_divides ? -per_area * ratio / 2 : 0, unit = areas.scale * kHeadroom;
  for (int64_t start = size - 1, end = 0; end < size; start = end++) {
    const Point<double> from = vertex_at(pairs.a.vertices_of(i), start), to = vertex_at(pairs.a.vertices_of(i), end);
    if (from.x == to.x && from.y == to.y) continue;
    if (pairs.b.size > kEdgesWorthPolling) poll();
    const bool near = !(hi(from.x, to.x) < other.bounds.left || lo(from.x, to.x) > other.bounds.right ||
                        hi(from.y, to.y) < other.bounds.top || lo(from.y, to.y) > other.bounds.bottom);
    const Point<double> inside =
        near ? moments_inside(from, to, pairs.b.vertices_of(j), pairs.b.size, areas.scale) : Point<double>{0, 0};
    const Point<double> normal{(to.y - from.y) * areas.scale, (from.x - to.x) * areas.scale};
    const auto pull = [&](int64_t vertex, double moment) {
      const double weight = mad(moment, by_shared, by_half_area);
      out[2 * vertex] += weight * normal.x * unit, out[2 * vertex + 1] += weight * normal.y * unit;
    };
    pull(start, inside.x - inside.y), pull(end, inside.y);
  }
}

}  // namespace rotated_ops
