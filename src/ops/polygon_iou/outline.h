// A polygon made ready for comparisons. Polygons are always computed in float64.
#pragma once

#include "geometry/box.h"
#include "geometry/point.h"
#include "runtime/workspace.h"

namespace rotated_ops {

// Coordinates are read times this, so that no difference or sum of a few overflows.
constexpr double kHeadroom = 0.125;

RO_INLINE Point<double> vertex_at(const double* xy, int64_t i) {
  return {xy[2 * i] * kHeadroom, xy[2 * i + 1] * kHeadroom};
}

// Consecutive edges, each from left to right. `sign` says whether the outline runs that way. Unused places have no
// width.
struct EdgeRun {
  static constexpr int kSize = 8;  // fills the widest register
  double left[kSize], right[kSize], y_at_left[kSize], slope[kSize], sign[kSize];
  double leftmost, rightmost;
};

struct Outline {
  Bounds<double> bounds;  // one without area starts at infinity, where it meets nothing
  double scale;           // brings its longer side near 1
  double area;            // doubled, signed and scaled. NaN if a vertex is not finite
  int64_t edges;          // in its runs, which leave out upright edges and repeated points
};

// Polygons of `size` vertices each.
struct Outlines {
  const double* xy;
  int64_t count, size;
  Outline* outlines;
  EdgeRun* runs;

  Outlines(const double* xy, int64_t count, int64_t size, Workspace& space)
      : xy(xy),
        count(count),
        size(size),
        outlines(space.take<Outline>(count)),
        runs(space.take<EdgeRun>(count * ceil_div(size, EdgeRun::kSize))) {}

  RO_INLINE const double* vertices_of(int64_t i) const { return xy + 2 * size * i; }
  RO_INLINE EdgeRun* runs_of(int64_t i) const { return runs + i * ceil_div(size, EdgeRun::kSize); }
};

RO_INLINE void append_edge(EdgeRun* runs, int64_t index, Point<double> from, Point<double> to) {
  EdgeRun& run = runs[index / EdgeRun::kSize];
  const int k = int(index % EdgeRun::kSize);
  if (k == 0) run = {}, run.leftmost = kInfinity<double>, run.rightmost = -kInfinity<double>;
  const bool forward = from.x < to.x;
  const double slope = (to.y - from.y) / (to.x - from.x);
  run.left[k] = lo(from.x, to.x), run.right[k] = hi(from.x, to.x);
  run.y_at_left[k] = forward ? from.y : to.y, run.sign[k] = forward ? 1 : -1;
  run.slope[k] = nan_unless_finite(slope) == 0 ? slope : 0;  // too narrow to matter
  run.leftmost = lo(run.left[k], run.leftmost), run.rightmost = hi(run.right[k], run.rightmost);
}

RO_INLINE void prepare_outline(const Outlines& all, int64_t i) {
  const double* xy = all.vertices_of(i);
  const double far = kInfinity<double>;
  Bounds<double> bounds{far, -far, far, -far};
  double poison = 0;
  for (int64_t k = 0; k < all.size; ++k) {
    const Point<double> p = vertex_at(xy, k);
    bounds = {lo(p.x, bounds.left), hi(p.x, bounds.right), lo(p.y, bounds.top), hi(p.y, bounds.bottom)};
    poison += nan_unless_finite(p.x) + nan_unless_finite(p.y);
  }
  const double width = bounds.right - bounds.left, height = bounds.bottom - bounds.top;
  const double scale = normalising_scale(hi(width, height));

  double area = 0, widths = 0;
  int64_t edges = 0;
  Point<double> from = vertex_at(xy, all.size - 1);
  for (int64_t k = 0; k < all.size; ++k) {
    const Point<double> to = vertex_at(xy, k);
    const double step = (from.x - to.x) * scale;
    area = mad(step, ((from.y - bounds.top) + (to.y - bounds.top)) * scale, area), widths += magnitude(step);
    if (from.x != to.x) append_edge(all.runs_of(i), edges++, from, to);
    from = to;
  }
  const bool solid = poison == 0 && magnitude(area) > 16 * kEpsilon<double> * widths * (height * scale);
  if (!solid) bounds.left = far;
  all.outlines[i] = {bounds, scale, solid ? area : poison, edges};
}

}  // namespace rotated_ops
