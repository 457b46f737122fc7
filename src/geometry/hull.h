// The convex hull of many points, with no stack and no library, so that a CUDA thread can run it.
#pragma once

#include "geometry/point.h"

namespace rotated_ops {

using Vertex = Point<double>;

// Writes point(0) to point(count - 1) to `sorted`, by x and then y. A counting sort on x brings them
// near their places, and a Shell sort finishes. `starts` has room for count + 1 numbers.
template <class P, class F> RO_INLINE void sort_points(F point, int64_t count, P* sorted, double* starts) {
  double left = kInfinity<double>, right = -kInfinity<double>;
  for (int64_t i = 0; i < count; ++i) left = lo(point(i).x, left), right = hi(point(i).x, right), starts[i + 1] = 0;
  const double per_x = double(count - 1) / hi(right - left, 0x1p-500);
  const auto bucket = [&](Vertex p) { return int64_t((p.x - left) * per_x); };
  double fullest = starts[0] = 0;
  for (int64_t i = 0; i < count; ++i) fullest = hi(++starts[bucket(point(i)) + 1], fullest);
  for (int64_t i = 1; i < count; ++i) starts[i] += starts[i - 1];
  for (int64_t i = 0; i < count; ++i) sorted[int64_t(starts[bucket(point(i))]++)] = point(i);

  const auto before = [](Vertex a, Vertex b) { return (a.x < b.x) | ((a.x == b.x) & (a.y < b.y)); };
  for (int64_t gap = int64_t(fullest); gap > 1;) {
    gap = gap < 12 ? 1 : gap * 4 / 11 | 1;
    for (int64_t i = gap; i < count; ++i) {
      const P p = sorted[i];
      int64_t j = i;
      for (; j >= gap && before(p, sorted[j - gap]); j -= gap) sorted[j] = sorted[j - gap];
      sorted[j] = p;
    }
  }
}

// Andrew's monotone chain over sorted points. `hull` has room for 2 * count vertices, and gets the
// first again after the last. Returns the number of edges.
template <class P> RO_INLINE int64_t convex_hull(const P* points, int64_t count, P* hull) {
  int64_t size = 1;
  hull[0] = points[0];
  for (int step = 1; step >= -1; step -= 2) {
    const int64_t fixed = size, from = step > 0 ? 0 : count - 1, to = count - 1 - from;
    // Only points on this side of the chord between the two ends can be on this chain. They queue
    // where the chain grows, which never overtakes them.
    int64_t queued = size;
    for (int64_t i = from + step; i != to; i += step) {
      hull[queued] = points[i];
      queued += cross(points[to] - points[from], points[i] - points[from]) < 0;
    }
    hull[queued++] = points[to];
    for (int64_t i = fixed; i < queued; ++i) {
      const P p = hull[i];
      while (size > fixed && cross(hull[size - 1] - hull[size - 2], p - hull[size - 1]) <= 0) --size;
      hull[size++] = p;
    }
  }
  return size - 1;
}

}  // namespace rotated_ops
