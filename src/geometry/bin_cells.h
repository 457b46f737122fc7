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
      : box_(roi.box), height_(int(shape.height)), width_(int(shape.width)), cover_(method == PoolMethod::cover) {
    if (!(roi.valid && box_.w > 0 && box_.h > 0)) return;
    const double bin_w = box_.w / double(shape.bins_w), bin_h = box_.h / double(shape.bins_h);
    bin_ = {bin_column * bin_w - box_.w / 2, (bin_column + 1) * bin_w - box_.w / 2, bin_row * bin_h - box_.h / 2,
            (bin_row + 1) * bin_h - box_.h / 2};
    per_c_ = magnitude(box_.c) < kFlat ? 0 : 1 / box_.c;
    per_s_ = magnitude(box_.s) < kFlat ? 0 : 1 / box_.s;
    if (cover_) {
      start_cover(bin_w, bin_h);
    } else {
      start_paper(bin_w, bin_h);
    }
  }

  RO_INLINE bool done() const { return row_ > last_row_ && column_ > last_column_ && fallback_ < 0; }

  // Writes up to `capacity` further cells, `stride` apart, and returns their number.
  RO_INLINE int fill(int32_t* cells, int stride, int capacity) {
    int count = 0;
    while (count < capacity) {
      if (column_ <= last_column_) {
        const int end = column_ + lo(last_column_ - column_ + 1, capacity - count);
        for (; column_ < end; ++column_) {
          const int32_t cell = cover_ ? (row_ - 1) * width_ + column_ : sampled_cell(row_ - 1, column_);
          if (cell >= 0) cells[stride * count++] = cell;
        }
        fallback_ = -1;
      } else if (row_ <= last_row_) {
        cover_ ? open_cover_row() : open_paper_row();
        ++row_;
      } else {
        if (fallback_ >= 0) cells[stride * count++] = fallback_;
        fallback_ = -1;
        break;
      }
    }
    return count;
  }

 private:
  // A side this near to a row's direction does not bound the row usefully.
  static constexpr double kFlat = 1e-6;
  // Candidates are taken generously and then tested exactly. This exceeds the rounding error of
  // the largest RoI divided by kFlat.
  static constexpr double kSlack = 0.01;

  struct Range {
    double low, high;

    // Keeps the t where offset + t / per_slope lies in [from, to]. A per_slope of 0 keeps all.
    RO_INLINE void restrict(double from, double to, double offset, double per_slope) {
      if (per_slope == 0) return;
      const double a = (from - offset) * per_slope, b = (to - offset) * per_slope;
      low = hi(lo(a, b), low), high = lo(hi(a, b), high);
    }

    // The whole numbers in the range, among 0 to size - 1.
    RO_INLINE void whole_numbers(int size, int& first, int& last) const {
      first = int(ceil(clamp(low - kSlack, 0.0, double(size))));
      last = int(floor(clamp(high + kSlack, -1.0, size - 1.0)));
    }
  };

  RO_INLINE int32_t cell_under(double x, double y) const {
    return x >= 0 && x < width_ && y >= 0 && y < height_ ? int(y) * width_ + int(x) : -1;
  }

  RO_INLINE void start_cover(double bin_w, double bin_h) {
    const Point<double> centre = on_map(box_, (bin_.left + bin_.right) / 2, (bin_.top + bin_.bottom) / 2);
    const double c = magnitude(box_.c) / 2, s = magnitude(box_.s) / 2;
    const double dx = bin_w * c + bin_h * s, dy = bin_w * s + bin_h * c;
    columns_ = {centre.x - dx - 0.5, centre.x + dx - 0.5};
    Range{centre.y - dy - 0.5, centre.y + dy - 0.5}.whole_numbers(height_, row_, last_row_);
    fallback_ = cell_under(centre.x, centre.y);
  }

  RO_INLINE void open_cover_row() {
    const double dy = (row_ + 0.5) - box_.y, u_of_row = dy * box_.s, v_of_row = dy * box_.c;
    Range range = columns_;
    range.restrict(bin_.left, bin_.right, u_of_row + (0.5 - box_.x) * box_.c, per_c_);
    range.restrict(bin_.top, bin_.bottom, v_of_row - (0.5 - box_.x) * box_.s, -per_s_);
    range.whole_numbers(width_, column_, last_column_);
    const auto inside = [&](int column) {
      const double dx = (column + 0.5) - box_.x, u = u_of_row + dx * box_.c, v = v_of_row - dx * box_.s;
      return (u >= bin_.left) & (u < bin_.right) & (v >= bin_.top) & (v < bin_.bottom);
    };
    // u and v are monotonic along a row, rounding included, so only its ends need the test.
    while (column_ <= last_column_ && !inside(column_)) ++column_;
    while (column_ <= last_column_ && !inside(last_column_)) --last_column_;
  }

  RO_INLINE void start_paper(double bin_w, double bin_h) {
    corner_ = on_map(box_, bin_.left, bin_.top);
    columns_ = {0, floor(bin_w - 1)};
    // The lattice rows that cross the map.
    const double middle = (height_ / 2.0 - 0.5 - corner_.y) * box_.c - (width_ / 2.0 - 0.5 - corner_.x) * box_.s;
    const double half = (height_ * magnitude(box_.c) + width_ * magnitude(box_.s)) / 2;
    Range{middle - half, middle + half}.whole_numbers(int(floor(bin_h - 1)) + 1, row_, last_row_);
  }

  RO_INLINE void open_paper_row() {
    Range range = columns_;
    range.restrict(0, width_, corner_.x - row_ * box_.s + 0.5, per_c_);
    range.restrict(0, height_, corner_.y + row_ * box_.c + 0.5, per_s_);
    range.whole_numbers(int(columns_.high) + 1, column_, last_column_);
  }

  RO_INLINE int32_t sampled_cell(int k, int l) const {
    return cell_under(corner_.x + l * box_.c - k * box_.s + 0.5, corner_.y + l * box_.s + k * box_.c + 0.5);
  }

  Box<double> box_;
  Bounds<double> bin_{};  // in the RoI's frame
  Point<double> corner_{};
  Range columns_{};
  double per_c_ = 0, per_s_ = 0;
  int height_, width_;
  int row_ = 0, last_row_ = -1;        // the rows not yet opened
  int column_ = 0, last_column_ = -1;  // what is left of the open row
  int32_t fallback_ = -1;              // the cell to list if no other is found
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
