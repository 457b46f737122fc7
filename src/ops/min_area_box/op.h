// The smallest box around a set of points. One of its sides lies along an edge of their hull.
// Everything is in float64. `point(i)` gives a set's points, and `emit(k, value)` takes its box.
#pragma once

#include "geometry/box.h"
#include "geometry/hull.h"
#include "kernels.h"

namespace rotated_ops {

// points (..., size, 2) gives out (..., 5).
void min_area_box(Queue queue, const View& points, const View& out);
RO_EXPOSE(min_area_box)

// Sets up to this size try every pair of points, which has no branch and needs no scratch.
constexpr int kSmallSet = 4;

// The scratch, in vertices, of one set: its points and their hull.
RO_INLINE int64_t hull_scratch_size(int64_t size) { return size > kSmallSet ? 3 * size : 0; }

namespace enclosing_detail {

// Puts a set's first point at the origin and its spread near 1.
template <class D> struct Normaliser {
  Point<D> origin;
  D scale, poison;

  template <class F> RO_INLINE Normaliser(F point, int64_t count) : origin(point(0)), poison(0) {
    D spread(0);
    for (int64_t i = 1; i < count; ++i) {
      const Point<D> offset = point(i) - origin;
      spread = hi(hi(magnitude(offset.x), magnitude(offset.y)), spread);
      poison = poison + (nan_unless_finite(offset.x) + nan_unless_finite(offset.y));
    }
    scale = normalising_scale(spread);
  }

  RO_INLINE Point<D> operator()(Point<D> p) const { return {(p.x - origin.x) * scale, (p.y - origin.y) * scale}; }
};

// The ranges of the points along `side` and across it, times the length of `side`.
template <class D> RO_INLINE Bounds<D> extent_along(Point<D> side, const Point<D>* points, int64_t count) {
  const D far(kInfinity<double>);
  Bounds<D> e{far, -far, far, -far};
  for (int64_t i = 0; i < count; ++i) {
    const D u = dot(side, points[i]), v = cross(side, points[i]);
    e = {lo(u, e.left), hi(u, e.right), lo(v, e.top), hi(v, e.bottom)};
  }
  return e;
}

template <class D> struct BestSide {
  Point<D> side{D(1), D(0)};
  D area{kInfinity<double>};

  RO_INLINE void offer(Point<D> candidate, D along, D across) {
    const D length_squared = dot(candidate, candidate), candidate_area = along * across / length_squared;
    // Products of a shorter side would underflow.
    const auto better = (candidate_area < area) & (length_squared > D(0x1p-400));
    side = {select(better, candidate.x, side.x), select(better, candidate.y, side.y)};
    area = select(better, candidate_area, area);
  }
};

// Rotating calipers: as the side walks round the hull, so do the three extreme vertices.
RO_INLINE Vertex best_side_of_hull(const Vertex* hull, int64_t edges) {
  const auto vertex = [&](int64_t i) { return hull[i < edges ? i : i - edges]; };
  const auto edge = [&](int64_t i) {
    return i < edges ? hull[i + 1] - hull[i] : hull[i + 1 - edges] - hull[i - edges];
  };
  BestSide<double> best;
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

// Emits the box around `points` that has a side along `side`, with w >= h and an angle in
// [-pi/2, pi/2) once rounded to T. A square takes the angle nearer 0.
template <class T, class D, class Emit>
RO_INLINE void emit_box(Point<D> side, const Point<D>* points, int64_t count, const Normaliser<D>& frame, Emit emit) {
  const auto rounded = [](D v) { return cast<double>(cast<T>(v)); };
  const D length = each_lane(dot(side, side), [](double v) { return sqrt(v); }), unit = D(1) / frame.scale;
  side = {side.x / length, side.y / length};
  const Bounds<D> e = extent_along(side, points, count);
  const D u = (e.left + e.right) * D(0.5), v = (e.top + e.bottom) * D(0.5);
  const D along = rounded((e.right - e.left) * unit), across = rounded((e.bottom - e.top) * unit);
  const auto turn = (along < across) | ((along == across) & (magnitude(side.x) < magnitude(side.y)));
  const D slope = select(turn, -side.x, side.y) / select(turn, side.y, side.x);
  const D angle = rounded(each_lane(slope, [](double v) { return atan(v); })), limit = rounded(D(kQuarterTurn));
  const D fields[] = {frame.origin.x + (u * side.x - v * side.y) * unit,
                      frame.origin.y + (u * side.y + v * side.x) * unit, hi(along, across), lo(along, across),
                      select(angle >= limit, -limit, angle)};
  for (int k = 0; k < 5; ++k) emit(k, cast<T>(fields[k] + frame.poison));
}

}  // namespace enclosing_detail

// Each lane is a set of its own.
template <class T, class F, class Emit> RO_INLINE void fit_small_set(F point, int size, Emit emit) {
  using namespace enclosing_detail;
  using D = decltype(point(0).x);
  Point<D> points[kSmallSet];
  for (int i = 0; i < kSmallSet; ++i) points[i] = point(lo(i, size - 1));
  const Normaliser<D> frame([&](int64_t i) { return points[i]; }, kSmallSet);
  for (Point<D>& p : points) p = frame(p);
  BestSide<D> best;
  for (int i = 0; i < kSmallSet; ++i) {
    for (int j = i + 1; j < kSmallSet; ++j) {
      const Bounds<D> e = extent_along(points[j] - points[i], points, kSmallSet);
      best.offer(points[j] - points[i], e.right - e.left, e.bottom - e.top);
    }
  }
  emit_box<T>(best.side, points, kSmallSet, frame, emit);
}

// One set of any size, as (x, y) pairs.
template <class T> RO_INLINE void fit_set(const T* xy, int64_t size, Vertex* scratch, T* box) {
  using namespace enclosing_detail;
  const auto point = [&](int64_t i) { return Vertex{xy[2 * i], xy[2 * i + 1]}; };
  const auto emit = [&](int k, T value) { box[k] = value; };
  if (size <= kSmallSet) return fit_small_set<T>(point, int(size), emit);
  const Normaliser<double> frame(point, size);
  if (frame.poison != 0) {
    for (int k = 0; k < 5; ++k) emit(k, kNaN<T>);
    return;
  }
  Vertex* hull = scratch + size;
  sort_points([&](int64_t i) { return frame(point(i)); }, size, scratch, reinterpret_cast<double*>(hull));
  emit_box<T>(best_side_of_hull(hull, convex_hull(scratch, size, hull)), scratch, size, frame, emit);
}

}  // namespace rotated_ops
