// Places on a map. They are fixed-point numbers, whose sums are exact: every backend gets the same bits
// in any order of stepping, with no float64. Only float64 features are sampled at float64 places.
#pragma once

#include "geometry/box.h"
#include "geometry/point.h"

// For loops of a few turns, where unrolling would only cost registers.
#ifdef __CUDACC__
#define RO_ROLLED _Pragma("unroll 1")
#else
#define RO_ROLLED
#endif

namespace rotated_ops {

// Holds any cell of the largest map, and the longest RoI beyond it.
using Fixed = int64_t;
constexpr int kFractionBits = 31;

template <class P> constexpr P kCell = 1;
template <> constexpr Fixed kCell<Fixed> = Fixed(1) << kFractionBits;

// Of a length in cells.
template <class P> RO_INLINE P position(double cells) {
  return std::is_same_v<P, Fixed> ? P(floor(cells * kCell<Fixed> + 0.5)) : P(cells);
}
template <class P> RO_INLINE Point<P> position(Point<double> p) { return {position<P>(p.x), position<P>(p.y)}; }
template <class P> RO_INLINE float roughly(P p) { return float(p) * (1.0f / kCell<P>); }

// Rounds down.
RO_INLINE int64_t whole_part(Fixed p) { return p >> kFractionBits; }
RO_INLINE int64_t whole_part(double p) { return int64_t(floor(p)); }
RO_INLINE float fraction(Fixed p) { return float(int32_t(p & (kCell<Fixed> - 1))) * (1.0f / kCell<Fixed>); }
RO_INLINE double fraction(double p) { return p - floor(p); }

// Evenly spaced points.
template <class P> struct Lattice {
  Point<P> origin, across, down;

  RO_INLINE Point<P> at(int row, int column) const {
    return {origin.x + column * across.x + row * down.x, origin.y + column * across.y + row * down.y};
  }
};

// With steps along the axes of the box.
template <class P> RO_INLINE Lattice<P> lattice_in(const Box<double>& box, Point<double> origin, double w, double h) {
  return {position<P>(origin), position<P>(Point<double>{w * box.c, w * box.s}),
          position<P>(Point<double>{-h * box.s, h * box.c})};
}

// Rows or columns to visit. They are narrowed generously in float32, and then tested exactly. So a bin
// costs no more than the part of the map that it covers.
struct Span {
  // Testing this many is quicker than narrowing them.
  static constexpr int kFew = 6;
  int first, last;

  RO_INLINE int count() const { return hi(last - first + 1, 0); }

  RO_INLINE void narrow(float from, float to) {
    const auto whole = [](float v) { return int(floorf(clamp(v, -0x1p23f, 0x1.fffep30f))); };
    first = hi(first, whole(from)), last = lo(last, whole(to));
  }

  // Keeps each i for which start + i * step lies in [low, high]. Half a step covers the rounding of any i of a RoI.
  template <class P> RO_INLINE void keep(P start, P step, P low, P high) {
    if (float(step) == 0) {
      if (start < low || start > high) last = first - 1;
      return;
    }
    const float per_step = 1 / float(step), a = float(low - start) * per_step, b = float(high - start) * per_step;
    if (magnitude(per_step) < kInfinity<float>) narrow(lo(a, b) + 0.5f, hi(a, b) + 0.5f);
  }
};

// Finds the rectangles of a turned grid that meet an upright window.
class GridFinder {
 public:
  GridFinder() = default;
  RO_INLINE GridFinder(const Box<double>& box, double w, double h)
      : c_(float(box.c)), s_(float(box.s)), per_w_(1 / hi(float(w), 1e-20f)), per_h_(1 / hi(float(h), 1e-20f)) {}

  template <class P> RO_INLINE void narrow(Point<P> origin, const Bounds<P>& window, Span& rows, Span& columns) const {
    const float half_x = roughly(window.right - window.left) / 2, half_y = roughly(window.bottom - window.top) / 2;
    const float x = roughly(window.left - origin.x) + half_x, y = roughly(window.top - origin.y) + half_y;
    const float slack = 0.01f + 1e-6f * (magnitude(x) + magnitude(y) + half_x + half_y);
    const float c = magnitude(c_), s = magnitude(s_);
    const float du = half_x * c + half_y * s + slack, dv = half_x * s + half_y * c + slack;
    const Point<float> middle = along_axes(x, y, c_, s_);
    columns.narrow((middle.x - du) * per_w_, (middle.x + du) * per_w_);
    rows.narrow((middle.y - dv) * per_h_, (middle.y + dv) * per_h_);
  }

 private:
  float c_, s_, per_w_, per_h_;
};

// The same small lattice of points in each bin of a RoI.
template <class P> struct BinPoints {
  Lattice<P> firsts;  // each bin's first point
  Point<P> across, down;
  GridFinder finder;
  int rows = 0, columns = 0;

  BinPoints() = default;
  RO_INLINE BinPoints(const Box<double>& box, const Lattice<P>& first_points, double step_w, double step_h, int rows,
                      int columns)
      : firsts(first_points), finder(box, step_w, step_h), rows(rows), columns(columns) {
    const Lattice<P> steps = lattice_in<P>(box, {0, 0}, step_w, step_h);
    across = steps.across, down = steps.down;
  }

  // Calls visit(point) for those of one bin that lie in the window, row by row.
  template <class F> RO_INLINE void each(int bin_row, int bin_column, const Bounds<P>& window, F visit) const {
    const Lattice<P> points{firsts.at(bin_row, bin_column), across, down};
    Span near_rows{0, rows - 1}, near_columns{0, columns - 1};
    if (hi(rows, columns) > Span::kFew) finder.narrow(points.origin, window, near_rows, near_columns);
    RO_ROLLED for (int row = near_rows.first; row <= near_rows.last; ++row) {
      Span span = near_columns;
      if (span.last - span.first > 4 * Span::kFew) {
        const Point<P> start = points.at(row, 0);
        span.keep(start.x, points.across.x, window.left, window.right);
        span.keep(start.y, points.across.y, window.top, window.bottom);
      }
      RO_ROLLED for (int column = span.first; column <= span.last; ++column) {
        const Point<P> p = points.at(row, column);
        if ((p.x >= window.left) & (p.x <= window.right) & (p.y >= window.top) & (p.y <= window.bottom)) visit(p);
      }
    }
  }
};

}  // namespace rotated_ops
