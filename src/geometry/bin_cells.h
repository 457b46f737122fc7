// The cells that a bin of RRoI pooling takes its maximum over. This list and the starting value
// are all that the two methods differ in.
#pragma once

#include "geometry/roi.h"

namespace rotated_ops {

// Lists a bin's cells as y * width + x, a bufferful at a time. It walks rows of candidates: rows of
// the map for "cover", rows of the sample lattice for "paper". Both are clipped to the map first.
class BinCells {
 public:
  RO_INLINE BinCells(const Roi& roi, const PoolShape& shape, PoolMethod method, int bin_row, int bin_column)
      : height_(int(shape.height)), width_(int(shape.width)), cover_(method == PoolMethod::cover) {
    const Box<double>& box = roi.box;
    if (!(roi.valid && box.w > 0 && box.h > 0)) return;
    bin_ = {bin_column * roi.bin_w - box.w / 2, (bin_column + 1) * roi.bin_w - box.w / 2,
            bin_row * roi.bin_h - box.h / 2, (bin_row + 1) * roi.bin_h - box.h / 2};
    cover_ ? start_cover(roi) : start_paper(roi);
    if (first_column_ > last_column_) last_row_ = -1;
  }

  RO_INLINE bool done() const { return row_ > last_row_ && fallback_ < 0; }

  // Writes up to `capacity` further cells, `stride` apart, and returns their number.
  RO_INLINE int fill(const Roi& roi, int32_t* cells, int stride, int capacity) {
    int count = 0;
    for (; row_ <= last_row_; ++row_, resume_at_ = 0) {
      int column = first_column_, last = last_column_;
      if (last - column >= kShortRow) (cover_ ? cover_row(roi) : paper_row(roi)).narrow(column, last);
      for (column = hi(column, resume_at_); column <= last; ++column) {
        if (count == capacity) {
          resume_at_ = column, fallback_ = -1;
          return count;
        }
        const int32_t cell = cover_ ? covered_cell(roi.box, column) : sampled_cell(roi.box, column);
        cells[stride * count] = cell;
        count += cell >= 0;
      }
    }
    if (count == 0 && fallback_ >= 0) cells[count++] = fallback_;
    fallback_ = -1;
    return count;
  }

 private:
  // Testing this many candidates is quicker than working out where the bin cuts their row.
  static constexpr int kShortRow = 6;
  // Candidates are taken generously and then tested exactly. This exceeds the rounding error of
  // the largest RoI divided by kFlat.
  static constexpr double kSlack = 0.01;

  struct Range {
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

  RO_INLINE int32_t cell_under(double x, double y) const {
    return x >= 0 && x < width_ && y >= 0 && y < height_ ? int(y) * width_ + int(x) : -1;
  }

  RO_INLINE void start_cover(const Roi& roi) {
    const Point<double> centre = on_map(roi.box, (bin_.left + bin_.right) / 2, (bin_.top + bin_.bottom) / 2);
    const double c = magnitude(roi.box.c) / 2, s = magnitude(roi.box.s) / 2;
    const double dx = roi.bin_w * c + roi.bin_h * s, dy = roi.bin_w * s + roi.bin_h * c;
    last_column_ = width_ - 1, last_row_ = height_ - 1;
    Range{centre.x - dx - 0.5, centre.x + dx - 0.5}.narrow(first_column_, last_column_);
    Range{centre.y - dy - 0.5, centre.y + dy - 0.5}.narrow(row_, last_row_);
    fallback_ = cell_under(centre.x, centre.y);
  }

  // The centre of a cell of the current row, in the RoI's frame.
  RO_INLINE Point<double> cell_centre(const Box<double>& box, int column) const {
    const double dx = (column + 0.5) - box.x, dy = (row_ + 0.5) - box.y;
    return {dy * box.s + dx * box.c, dy * box.c - dx * box.s};
  }

  RO_INLINE Range cover_row(const Roi& roi) const {
    const Point<double> first = cell_centre(roi.box, 0);
    return Range().where(bin_.left, bin_.right, first.x, roi.per_c).where(bin_.top, bin_.bottom, first.y, -roi.per_s);
  }

  RO_INLINE int32_t covered_cell(const Box<double>& box, int column) const {
    const Point<double> p = cell_centre(box, column);
    const bool inside = (p.x >= bin_.left) & (p.x < bin_.right) & (p.y >= bin_.top) & (p.y < bin_.bottom);
    return (row_ * width_ + column) | (int32_t(inside) - 1);
  }

  RO_INLINE void start_paper(const Roi& roi) {
    const Box<double>& box = roi.box;
    last_column_ = int(floor(roi.bin_w - 1)), last_row_ = int(floor(roi.bin_h - 1));
    corner_ = on_map(box, bin_.left, bin_.top);
    // The rows and columns of the lattice that cross the map.
    const Point<double> along{box.c, box.s}, middle = Point<double>{width_ / 2.0 - 0.5, height_ / 2.0 - 0.5} - corner_;
    const double c = magnitude(box.c) / 2, s = magnitude(box.s) / 2;
    const double du = width_ * c + height_ * s, dv = width_ * s + height_ * c;
    Range{dot(along, middle) - du, dot(along, middle) + du}.narrow(first_column_, last_column_);
    Range{cross(along, middle) - dv, cross(along, middle) + dv}.narrow(row_, last_row_);
  }

  RO_INLINE Point<double> sample(const Box<double>& box, int column) const {
    return {corner_.x + column * box.c - row_ * box.s + 0.5, corner_.y + column * box.s + row_ * box.c + 0.5};
  }

  RO_INLINE Range paper_row(const Roi& roi) const {
    const Point<double> first = sample(roi.box, 0);
    return Range().where(0, width_, first.x, roi.per_c).where(0, height_, first.y, roi.per_s);
  }

  RO_INLINE int32_t sampled_cell(const Box<double>& box, int column) const {
    const Point<double> p = sample(box, column);
    return cell_under(p.x, p.y);
  }

  Bounds<double> bin_{};  // in the RoI's frame
  Point<double> corner_{};
  int height_, width_;
  int row_ = 0, last_row_ = -1, first_column_ = 0, last_column_ = -1;
  int resume_at_ = 0;      // the column of the current row at which the last bufferful ended
  int32_t fallback_ = -1;  // the cell to list if no other is found
  bool cover_;
};

// The running maximum of a bin, and the cell where it was first seen. A NaN wins and stays.
template <class V> struct Maximum {
  using Cell = Like<V, Int<Scalar<V>>>;
  V value;
  Cell cell;

  // `first_cell` is the first in the bin's list, or -1 if that is empty.
  static RO_INLINE Maximum start(bool valid_roi, PoolMethod method, int32_t first_cell) {
    using T = Scalar<V>;
    if (method == PoolMethod::cover && first_cell >= 0) return {V(-kInfinity<T>), Cell(first_cell)};
    return {V(valid_roi ? T(0) : kNaN<T>), Cell(-1)};
  }

  RO_INLINE void offer(V candidate, int32_t candidate_cell) {
    const auto take = !(candidate <= value) & (value == value);
    value = select(take, candidate, value);
    cell = select(take, Cell(candidate_cell), cell);
  }
};

}  // namespace rotated_ops
