// Rows of candidate cells or samples, clipped to the map before they are visited. So a bin costs no
// more than the part of the map that it covers.
#pragma once

#include "pooling/roi.h"

namespace rotated_ops {

struct Range {
  // Candidates are taken generously and then tested exactly. This exceeds the rounding error of the
  // largest RoI divided by kFlat.
  static constexpr double kSlack = 0.01;
  double low = -kInfinity<double>, high = kInfinity<double>;

  // The t where offset + t / per_slope also lies in [from, to]. A per_slope of 0 keeps all.
  RO_INLINE Range where(double from, double to, double offset, double per_slope) const {
    const double a = (from - offset) * per_slope, b = (to - offset) * per_slope;
    return per_slope == 0 ? *this : Range{hi(lo(a, b), low), lo(hi(a, b), high)};
  }

  // Drops the whole numbers that lie outside the range from [first, last].
  RO_INLINE void narrow(int& first, int& last) const {
    const double from = first, to = last;
    first = int(ceil(clamp(low - kSlack, from, to + 1)));
    last = int(floor(clamp(high + kSlack, from - 1, to)));
  }
};

// A walk over a rectangle of candidates that can pause and go on.
struct Candidates {
  // Testing this many is quicker than working out where to clip them.
  static constexpr int kFew = 6;
  int row = 0, last_row = -1, first_column = 0, last_column = -1, resume_at = 0;

  RO_INLINE bool done() const { return row > last_row || first_column > last_column; }

  RO_INLINE void narrow(Range columns, Range rows) {
    columns.narrow(first_column, last_column);
    rows.narrow(row, last_row);
  }

  // Calls visit(column) on each row while has_room(). columns_of_row() may rule some out.
  template <class Columns, class Room, class Visit>
  RO_INLINE void walk(Columns columns_of_row, Room has_room, Visit visit) {
    for (; !done(); ++row, resume_at = 0) {
      int column = first_column, last = last_column;
      if (last - column >= kFew) columns_of_row().narrow(column, last);
      for (column = hi(column, resume_at); column <= last; ++column) {
        if (!has_room()) {
          resume_at = column;
          return;
        }
        visit(column);
      }
    }
  }
};

// Evenly spaced points along a RoI's axes.
struct Lattice {
  Point<double> origin;
  double step_w, step_h;

  RO_INLINE Point<double> at(const Box<double>& box, int row, int column) const {
    const double u = column * step_w, v = row * step_h;
    return {origin.x + u * box.c - v * box.s, origin.y + u * box.s + v * box.c};
  }

  // The rows and columns of a lattice of this size that cross the window.
  RO_INLINE Candidates crossing(const Box<double>& box, int rows, int columns, const Bounds<double>& window) const {
    Candidates all{0, rows - 1, 0, columns - 1};
    if (hi(rows, columns) <= Candidates::kFew) return all;
    const double half_x = (window.right - window.left) / 2, half_y = (window.bottom - window.top) / 2;
    const Point<double> along{box.c, box.s}, middle = Point<double>{window.left + half_x, window.top + half_y} - origin;
    const double c = magnitude(box.c), s = magnitude(box.s), du = half_x * c + half_y * s, dv = half_x * s + half_y * c;
    all.narrow(Range().where(-du, du, -dot(along, middle), 1 / step_w),
               Range().where(-dv, dv, -cross(along, middle), 1 / step_h));
    return all;
  }

  RO_INLINE Range columns_in(const Roi& roi, int row, const Bounds<double>& window) const {
    const Point<double> first = at(roi.box, row, 0);
    return Range()
        .where(window.left, window.right, first.x, roi.per_c / step_w)
        .where(window.top, window.bottom, first.y, roi.per_s / step_w);
  }
};

}  // namespace rotated_ops
