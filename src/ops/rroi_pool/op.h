// RRoI pooling: the cells that a bin lists, and their maximum. The list and the starting value are
// all that the two methods differ in.
#pragma once

#include "kernels.h"
#include "pooling/candidates.h"

namespace rotated_ops {

RO_ENUM(PoolMethod, cover, paper)

// `out` is dense, NCHW or channels-last. `argmax` is laid out like it and may be None. It receives
// the cell of each maximum, or -1.
void rroi_pool(Queue queue, const View& input, const View& rois, Level level, const View& out, const View& argmax,
               PoolMethod method);
RO_EXPOSE(rroi_pool)

// Overwrites the dense `sums`, which is float32 for 16-bit features. With `ordered`, it adds in the order
// of the RoIs, as it always does on the CPU.
void rroi_pool_backward(Queue queue, const View& grad, const View& argmax, const View& rois, Level level,
                        const View& sums, bool ordered);
RO_EXPOSE(rroi_pool_backward)

// Lists a bin's cells as y * width + x, a bufferful at a time. The candidates are cells of the map
// for "cover", and samples for "paper".
class BinCells {
 public:
  RO_INLINE BinCells(const Roi& roi, const PoolShape& shape, PoolMethod method, int row, int column)
      : height_(int(shape.height)), width_(int(shape.width)), cover_(method == PoolMethod::cover) {
    if (!roi.reads_cells()) return;
    const Box<double>& box = roi.box;
    bin_ = roi.bin(row, column);
    if (cover_) {
      const Point<double> centre = on_map(box, (bin_.left + bin_.right) / 2, (bin_.top + bin_.bottom) / 2);
      const double c = magnitude(box.c) / 2, s = magnitude(box.s) / 2;
      const double dx = roi.bin_w * c + roi.bin_h * s, dy = roi.bin_w * s + roi.bin_h * c;
      candidates_ = {0, height_ - 1, 0, width_ - 1};
      candidates_.narrow({centre.x - dx - 0.5, centre.x + dx - 0.5}, {centre.y - dy - 0.5, centre.y + dy - 0.5});
      fallback_ = cell_under(centre.x, centre.y);
    } else {
      corner_ = on_map(box, bin_.left, bin_.top);
      candidates_ = lattice().crossing(box, int(floor(roi.bin_h - 1)) + 1, int(floor(roi.bin_w - 1)) + 1, window());
    }
  }

  RO_INLINE bool done() const { return candidates_.done(); }

  // Writes up to `capacity` further cells, `stride` apart, and returns their number.
  RO_INLINE int fill(const Roi& roi, int32_t* cells, int stride, int capacity) {
    int count = 0;
    candidates_.walk(
        [&] { return cover_ ? covered_columns(roi) : lattice().columns_in(roi, candidates_.row, window()); },
        [&] { return count < capacity; },
        [&](int column) {
          const int32_t cell = cover_ ? covered_cell(roi.box, column) : sampled_cell(roi.box, column);
          cells[stride * count] = cell;
          count += cell >= 0;
        });
    if (count == 0 && fallback_ >= 0) cells[count++] = fallback_;
    fallback_ = -1;
    return count;
  }

 private:
  RO_INLINE int32_t cell_under(double x, double y) const {
    return x >= 0 && x < width_ && y >= 0 && y < height_ ? int(y) * width_ + int(x) : -1;
  }

  // The centre of a cell of the current row, in the RoI's frame.
  RO_INLINE Point<double> cell_centre(const Box<double>& box, int column) const {
    const double dx = (column + 0.5) - box.x, dy = (candidates_.row + 0.5) - box.y;
    return {dy * box.s + dx * box.c, dy * box.c - dx * box.s};
  }

  RO_INLINE Range covered_columns(const Roi& roi) const {
    const Point<double> first = cell_centre(roi.box, 0);
    return Range().where(bin_.left, bin_.right, first.x, roi.per_c).where(bin_.top, bin_.bottom, first.y, -roi.per_s);
  }

  RO_INLINE int32_t covered_cell(const Box<double>& box, int column) const {
    const Point<double> p = cell_centre(box, column);
    const bool inside = (p.x >= bin_.left) & (p.x < bin_.right) & (p.y >= bin_.top) & (p.y < bin_.bottom);
    return (candidates_.row * width_ + column) | (int32_t(inside) - 1);
  }

  RO_INLINE Lattice lattice() const { return {corner_, 1, 1}; }
  // The samples that round to a cell.
  RO_INLINE Bounds<double> window() const { return {-0.5, width_ - 0.5, -0.5, height_ - 0.5}; }

  RO_INLINE int32_t sampled_cell(const Box<double>& box, int column) const {
    const Point<double> p = lattice().at(box, candidates_.row, column);
    return cell_under(p.x + 0.5, p.y + 0.5);
  }

  Bounds<double> bin_{};  // in the RoI's frame
  Point<double> corner_{};
  Candidates candidates_;
  int height_, width_;
  int32_t fallback_ = -1;  // the cell to list if no other is found
  bool cover_;
};

// A pooling rule: how to list a bin's entries, and how to fold the features that they name.
struct MaxOfCells {
  using Lister = BinCells;
  using Entry = int32_t;
  static constexpr bool kHasArgmax = true;
  PoolMethod method;

  RO_INLINE Lister lister(const Roi& roi, const PoolShape& shape, int row, int column) const {
    return {roi, shape, method, row, column};
  }
  static RO_INLINE int32_t cell_of(Entry entry) { return entry; }

  // The maximum, and the cell where it was first seen. A NaN wins and stays.
  template <class V> struct Fold {
    using Cell = Like<V, Int<Scalar<V>>>;
    V value;
    Cell cell;

    RO_INLINE void add(V feature, Entry entry) {
      const auto take = !(feature <= value) & (value == value);
      value = select(take, feature, value);
      cell = select(take, Cell(entry), cell);
    }
  };

  template <class V> RO_INLINE Fold<V> start(const Roi& roi, const Entry* entries, int64_t count) const {
    using Cell = typename Fold<V>::Cell;
    if (method == PoolMethod::cover && count > 0) return {V(-kInfinity<Scalar<V>>), Cell(entries[0])};
    return {V(roi.blank<Scalar<V>>()), Cell(-1)};
  }
};

}  // namespace rotated_ops
