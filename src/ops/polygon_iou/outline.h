// A polygon made ready for comparisons. Polygons are always computed in float64.
#pragma once

#include "geometry/box.h"
#include "geometry/point.h"
#include "runtime/workspace.h"

namespace rotated_ops {

// Coordinates are read times this, so that no difference or sum of a few overflows.
constexpr double kHeadroom = 0.125;

// Consecutive edges form runs, and consecutive runs form groups. Each has bounds, so that it can be passed over whole.
constexpr int kEdgesInRun = 8, kRunsInGroup = 8, kEdgesInGroup = kEdgesInRun * kRunsInGroup;

struct Summary {
  Bounds<double> bounds;  // one without area starts at infinity, where it meets nothing
  double scale;           // brings its longer side near 1
  double area;            // doubled, signed and scaled. NaN if a vertex is not finite
};

// Edge i leads from vertex i to the next.
struct Outline {
  const double* xy;
  int64_t size;
  Summary* summary;
  Bounds<double>*runs, *groups;

  // Past the last vertex, it is the first.
  RO_INLINE Point<double> vertex(int64_t i) const {
    i = i < size ? i : 0;
    return {xy[2 * i] * kHeadroom, xy[2 * i + 1] * kHeadroom};
  }

  // Calls visit(first edge, bounds) for each group, or for each run of the group that starts at edge `first`.
  template <class F> RO_INLINE void each_group(F visit) const {
    for (int64_t i = 0; i * kEdgesInGroup < size; ++i) visit(i * kEdgesInGroup, groups[i]);
  }
  template <class F> RO_INLINE void each_run(int64_t first, F visit) const {
    const int64_t end = lo(first + kEdgesInGroup, size);
    for (Bounds<double>* run = runs + first / kEdgesInRun; first < end; first += kEdgesInRun) visit(first, *run++);
  }
  RO_INLINE int64_t end_of_run(int64_t first) const { return lo(first + kEdgesInRun, size); }
};

// Polygons of `size` vertices each.
struct Outlines {
  const double* xy;
  int64_t count, size, runs, groups;
  Summary* summaries;
  Bounds<double>* parts;

  Outlines(const double* xy, int64_t count, int64_t size, Workspace& space)
      : xy(xy),
        count(count),
        size(size),
        runs(ceil_div(size, kEdgesInRun)),
        groups(ceil_div(size, kEdgesInGroup)),
        summaries(space.take<Summary>(count)),
        parts(space.take<Bounds<double>>(count * (runs + groups))) {}

  RO_INLINE Outline operator[](int64_t i) const {
    Bounds<double>* own = parts + i * (runs + groups);
    return {xy + 2 * size * i, size, summaries + i, own, own + runs};
  }
};

RO_INLINE void widen(Bounds<double>& all, const Bounds<double>& part) {
  all = {lo(part.left, all.left), hi(part.right, all.right), lo(part.top, all.top), hi(part.bottom, all.bottom)};
}

RO_INLINE void summarise(const Outline& polygon) {
  const auto of_point = [](Point<double> p) { return Bounds<double>{p.x, p.x, p.y, p.y}; };
  Bounds<double> bounds = of_point(polygon.vertex(0));
  polygon.each_group([&](int64_t start, Bounds<double>& group) {
    group = of_point(polygon.vertex(start));
    polygon.each_run(start, [&](int64_t first, Bounds<double>& run) {
      Bounds<double> so_far = of_point(polygon.vertex(first));
      for (int64_t i = first; i < polygon.end_of_run(first); ++i) widen(so_far, of_point(polygon.vertex(i + 1)));
      widen(group, run = so_far);
    });
    widen(bounds, group);
  });
  const double height = bounds.bottom - bounds.top, scale = normalising_scale(hi(bounds.right - bounds.left, height));

  double area = 0, widths = 0;
  Point<double> from = polygon.vertex(0);
  for (int64_t i = 1; i <= polygon.size; ++i) {
    const Point<double> to = polygon.vertex(i);
    const double step = (from.x - to.x) * scale;
    area += step * (((from.y - bounds.top) + (to.y - bounds.top)) * scale), widths += magnitude(step), from = to;
  }
  const double poison = nan_unless_finite(area);
  const bool solid = poison == 0 && magnitude(area) > 16 * kEpsilon<double> * widths * (height * scale);
  if (!solid) bounds.left = kInfinity<double>;
  *polygon.summary = {bounds, scale, solid ? area : poison};
}

}  // namespace rotated_ops
