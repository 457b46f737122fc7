// The smallest box around a set of points. One of its sides lies along an edge of their hull.
#pragma once

#include "geometry/overlap.h"

namespace rotated_ops {

using Vertex = Point<double>;

// Sets up to this size try every pair of points, which is faster than building a hull.
constexpr int kPairwiseSize = 4;

// The scratch, in vertices, of one set: its points, and a hull that may pass each twice.
RO_INLINE int64_t hull_scratch_size(int64_t size) { return size > kPairwiseSize ? 3 * size : 0; }

namespace enclosing_detail {

RO_INLINE Vertex operator-(Vertex a, Vertex b) { return {a.x - b.x, a.y - b.y}; }
RO_INLINE double dot(Vertex a, Vertex b) { return a.x * b.x + a.y * b.y; }
RO_INLINE double cross(Vertex a, Vertex b) { return a.x * b.y - a.y * b.x; }

// The ranges of the points along `side` and across it, in units of 1 / |side|.
RO_INLINE Bounds<double> extent_along(Vertex side, const Vertex* points, int64_t count) {
  constexpr double far = kInfinity<double>;
  Bounds<double> e{far, -far, far, -far};
  for (int64_t i = 0; i < count; ++i) {
    const double u = dot(side, points[i]), v = cross(side, points[i]);
    e = {lo(u, e.left), hi(u, e.right), lo(v, e.top), hi(v, e.bottom)};
  }
  return e;
}

struct BestSide {
  Vertex side{1, 0};
  double area = kInfinity<double>;

  // A side of no length gives NaN, and is never taken.
  RO_INLINE void offer(Vertex candidate, double along, double across) {
    const double length_squared = dot(candidate, candidate);
    const double candidate_area = along * across / length_squared;
    const bool better = (candidate_area < area) & (length_squared > 0x1p-400);
    side = {select(better, candidate.x, side.x), select(better, candidate.y, side.y)};
    area = select(better, candidate_area, area);
  }
};

RO_INLINE Vertex best_side_of_pairs(const Vertex* points) {
  BestSide best;
  for (int i = 0; i < kPairwiseSize; ++i) {
    for (int j = i + 1; j < kPairwiseSize; ++j) {
      const Bounds<double> e = extent_along(points[j] - points[i], points, kPairwiseSize);
      best.offer(points[j] - points[i], e.right - e.left, e.bottom - e.top);
    }
  }
  return best.side;
}

// Shell sort, by x and then y: it needs no stack, and device code has no std::sort.
RO_INLINE void sort_points(Vertex* points, int64_t count) {
  for (int64_t gap = count; gap > 1;) {
    gap = gap < 12 ? 1 : gap * 4 / 11 | 1;
    for (int64_t i = gap; i < count; ++i) {
      const Vertex p = points[i];
      int64_t j = i;
      for (; j >= gap && (p.x < points[j - gap].x || (p.x == points[j - gap].x && p.y < points[j - gap].y)); j -= gap) {
        points[j] = points[j - gap];
      }
      points[j] = p;
    }
  }
}

// Andrew's monotone chain over sorted points. Returns the number of edges; the first vertex is
// repeated after the last.
RO_INLINE int64_t convex_hull(const Vertex* points, int64_t count, Vertex* hull) {
  int64_t size = 0;
  for (int64_t step = 0; step < 2 * count - 1;) {
    const int64_t fixed = hi<int64_t>(size, 1), end = step == 0 ? count : 2 * count - 1;
    for (; step < end; ++step) {
      const Vertex p = points[step < count ? step : 2 * count - 2 - step];
      while (size > fixed && cross(hull[size - 1] - hull[size - 2], p - hull[size - 1]) <= 0) --size;
      hull[size++] = p;
    }
  }
  return size - 1;
}

// Rotating calipers: as the side walks round the hull, so do the three extreme vertices.
RO_INLINE Vertex best_side_of_hull(const Vertex* hull, int64_t edges) {
  const auto vertex = [&](int64_t i) { return hull[i < edges ? i : i - edges]; };
  const auto edge = [&](int64_t i) {
    return i < edges ? hull[i + 1] - hull[i] : hull[i + 1 - edges] - hull[i - edges];
  };
  BestSide best;
  int64_t front = 0, far = 0, back = 0;
  for (int64_t i = 0; i < edges; ++i) {
    const Vertex side = edge(i);
    const int64_t end = i + edges;
    for (front = hi(front, i + 1); front < end && dot(side, edge(front)) > 0;) ++front;
    for (far = hi(far, front); far < end && cross(side, edge(far)) > 0;) ++far;
    for (back = hi(back, far); back < end && dot(side, edge(back)) < 0;) ++back;
    best.offer(side, dot(side, vertex(front) - vertex(back)), magnitude(cross(side, vertex(far) - hull[i])));
  }
  return best.side;
}

// Writes the box around `points` that has a side along `side`, with w >= h and an angle in
// [-pi/2, pi/2). A square takes the angle nearer 0.
template <class T>
RO_INLINE void write_box(Vertex side, const Vertex* points, int64_t count, Vertex origin, double unit, T* out) {
  const double length = sqrt(dot(side, side));
  side = {side.x / length, side.y / length};
  const Bounds<double> e = extent_along(side, points, count);
  const double u = (e.left + e.right) / 2, v = (e.top + e.bottom) / 2;
  out[0] = T(origin.x + (u * side.x - v * side.y) * unit);
  out[1] = T(origin.y + (u * side.y + v * side.x) * unit);
  const T along = T((e.right - e.left) * unit), across = T((e.bottom - e.top) * unit);
  out[2] = hi(along, across), out[3] = lo(along, across);
  const bool turn = (along < across) | ((along == across) & (magnitude(side.x) < magnitude(side.y)));
  const T angle = T(atan(select(turn, -side.x, side.y) / select(turn, side.y, side.x)));
  out[4] = select(angle >= T(kQuarterTurn), -T(kQuarterTurn), angle + T(0));
}

}  // namespace enclosing_detail

// Fits `size` (x, y) pairs, in float64.
template <class T> RO_INLINE void fit_min_area_box(const T* xy, int64_t size, Vertex* scratch, T* out) {
  using namespace enclosing_detail;
  const Vertex origin{xy[0], xy[1]};
  const auto offset = [&](int64_t i) { return Vertex{xy[2 * i], xy[2 * i + 1]} - origin; };
  double spread = 0, poison = 0;
  for (int64_t i = 0; i < size; ++i) {
    spread = hi(hi(magnitude(offset(i).x), magnitude(offset(i).y)), spread);
    poison += nan_unless_finite(offset(i).x) + nan_unless_finite(offset(i).y);
  }
  if (poison != 0) {
    for (int k = 0; k < 5; ++k) out[k] = kNaN<T>;
    return;
  }
  const double scale = normalising_scale(spread);
  const auto scaled = [&](int64_t i) { return Vertex{offset(i).x * scale, offset(i).y * scale}; };
  if (size <= kPairwiseSize) {
    Vertex points[kPairwiseSize];
    for (int i = 0; i < kPairwiseSize; ++i) points[i] = scaled(lo<int64_t>(i, size - 1));
    write_box(best_side_of_pairs(points), points, kPairwiseSize, origin, 1 / scale, out);
  } else {
    for (int64_t i = 0; i < size; ++i) scratch[i] = scaled(i);
    sort_points(scratch, size);
    const int64_t edges = convex_hull(scratch, size, scratch + size);
    write_box(best_side_of_hull(scratch + size, edges), scratch, size, origin, 1 / scale, out);
  }
}

}  // namespace rotated_ops
