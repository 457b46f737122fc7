// RRoI pooling: the cells that a bin reads, and their maximum. The cells and the starting value are
// all that the two methods differ in.
#pragma once

#include "kernels.h"
#include "pooling/roi.h"

namespace rotated_ops {

RO_ENUM(PoolMethod, cover, paper)

// `out` is dense, NCHW or channels-last. `argmax` is laid out like it and may be None. It receives
// the cell of each maximum, or -1.
void rroi_pool(Queue queue, const View& input, const View& rois, Level level, const View& out, const View& argmax,
               PoolMethod method);
RO_EXPOSE(rroi_pool)

// Overwrites the dense `input_grad`. Every backend adds in the order of the RoIs and their bins.
void rroi_pool_backward(Queue queue, const View& grad, const View& argmax, const View& rois, Level level,
                        const View& input_grad);
RO_EXPOSE(rroi_pool_backward)

// The maximum, and the cell where it was first seen. A NaN wins and stays.
template <class V> struct Maximum {
  using Cell = Like<V, Int<Scalar<V>>>;
  V value;
  Cell cell;

  RO_INLINE void add(V feature, int32_t from) {
    const auto take = !(feature <= value) & (value == value);
    value = select(take, feature, value);
    cell = select(take, Cell(from), cell);
  }
};

// What the readers of both methods share. An entry is a cell, as y * width + x.
class MaxReader {
 public:
  using Entry = int32_t;
  template <class V> using Fold = Maximum<V>;
  static constexpr bool kHasArgmax = true;

  static RO_INLINE int32_t cell_of(Entry entry) { return entry; }
  template <class V> RO_INLINE Fold<V> blank() const { return {V(blank_), typename Fold<V>::Cell(-1)}; }

 protected:
  RO_INLINE MaxReader(const Roi& roi, const PoolShape& shape)
      : height_(int(shape.height)), width_(int(shape.width)), blank_(roi.valid ? 0 : kNaN<float>) {}

  // A point in each bin. They are raised by as much as their steps can have lost to rounding, so that one
  // which lies on the edge between two cells falls into the later.
  static RO_INLINE Lattice<Fixed> point_in_each_bin(const Roi& roi, const PoolShape& shape, Point<double> first) {
    Lattice<Fixed> points = lattice_in<Fixed>(roi.box, first, roi.bin_w, roi.bin_h);
    points.origin.x += (shape.bins_h + shape.bins_w) / 2, points.origin.y += (shape.bins_h + shape.bins_w) / 2;
    return points;
  }

  // Or -1.
  RO_INLINE int32_t cell_under(Point<Fixed> p) const {
    const int64_t x = whole_part(p.x), y = whole_part(p.y);
    return (uint64_t(x) < uint64_t(width_)) & (uint64_t(y) < uint64_t(height_)) ? int32_t(y * width_ + x) : -1;
  }

  int height_, width_;
  float blank_;
};

// "paper": points a cell apart from each bin's corner, rounded to cells.
class PaperReader : public MaxReader {
 public:
  RO_INLINE PaperReader(const Roi& roi, const PoolShape& shape) : MaxReader(roi, shape) {
    if (!roi.reads_cells) return;
    const Lattice<Fixed> corners = point_in_each_bin(roi, shape, roi.on_map(0, 0) - Point<double>{-0.5, -0.5});
    points_ = {roi.box, corners, 1, 1, int(floor(roi.bin_h - 1)) + 1, int(floor(roi.bin_w - 1)) + 1};
  }

  template <class V> RO_INLINE Fold<V> start(Entry) const { return blank<V>(); }

  template <class F> RO_INLINE void each_entry(int row, int column, F visit) const {
    const Bounds<Fixed> map{0, width_ * kCell<Fixed> - 1, 0, height_ * kCell<Fixed> - 1};
    points_.each(row, column, map, [&](Point<Fixed> p) { visit(cell_under(p)); });
  }

 private:
  BinPoints<Fixed> points_{};
};

// "cover": the cells whose centres lie in a bin or, failing those, the cell under its centre.
class CoverReader : public MaxReader {
 public:
  RO_INLINE CoverReader(const Roi& roi, const PoolShape& shape) : MaxReader(roi, shape) {
    if (!roi.reads_cells) return;
    const Box<double>& box = roi.box;
    centres_ = point_in_each_bin(roi, shape, roi.on_map(roi.bin_w / 2, roi.bin_h / 2));
    anchor_ = {int(clamp(box.x, 0.0, width_ - 1.0)), int(clamp(box.y, 0.0, height_ - 1.0))};
    const double dx = (anchor_.x + 0.5) - box.x, dy = (anchor_.y + 0.5) - box.y;
    const Point<double> anchor{(dy * box.s + dx * box.c) + box.w / 2, (dy * box.c - dx * box.s) + box.h / 2};
    cells_ = lattice_in<Fixed>({0, 0, 0, 0, box.c, -box.s}, anchor, 1, 1);
    size_ = position<Fixed>(Point<double>{box.w, box.h});
    // Rounded down, so that a centre on the edge between two bins is in the later.
    bin_size_ = {hi<Fixed>(size_.x / shape.bins_w, 1), hi<Fixed>(size_.y / shape.bins_h, 1)};
    bins_ = {int(shape.bins_w), int(shape.bins_h)};
    const double c = magnitude(box.c) / 2, s = magnitude(box.s) / 2, slack = 0.01;
    reach_ =
        position<Fixed>(Point<double>{roi.bin_w * c + roi.bin_h * s + slack, roi.bin_w * s + roi.bin_h * c + slack});
  }

  template <class V> RO_INLINE Fold<V> start(Entry first) const {
    return {V(-kInfinity<Scalar<V>>), typename Fold<V>::Cell(first)};
  }

  template <class F> RO_INLINE void each_entry(int row, int column, F visit) const {
    const auto end = [](int bin, int bins, Fixed step, Fixed size) {
      return (bin + 1 < bins ? lo((bin + 1) * step, size) : size) - 1;
    };
    const Bounds<Fixed> bin{column * bin_size_.x, end(column, bins_.x, bin_size_.x, size_.x), row * bin_size_.y,
                            end(row, bins_.y, bin_size_.y, size_.y)};
    const Point<Fixed> centre = centres_.at(row, column);
    bool found = false;
    each_cell(bin, centre, centre, [&](int32_t cell, Point<Fixed>) { found = true, visit(cell); });
    if (const int32_t cell = cell_under(centre); !found && cell >= 0) visit(cell);
  }

  // For a caller that takes a whole RoI at once: the cell under a bin's centre, or -1...
  RO_INLINE int32_t cell_under_bin(int row, int column) const { return cell_under(centres_.at(row, column)); }

  // ...and visit(cell, bin) for each cell whose centre lies in the RoI, in the order of the map.
  template <class F> RO_INLINE void each_cell_with_its_bin(F visit) const {
    Point<Fixed> low = centres_.origin, high = low;
    for (int corner = 1; corner < 4; ++corner) {
      const Point<Fixed> p = centres_.at(corner / 2 * (bins_.y - 1), corner % 2 * (bins_.x - 1));
      low = {lo(low.x, p.x), lo(low.y, p.y)}, high = {hi(high.x, p.x), hi(high.y, p.y)};
    }
    // Exact below 2^53, and on many CPUs quicker than dividing integers.
    const auto bin_at = [](Fixed p, Fixed step, int bins) { return int(lo(double(p) / double(step), bins - 1.0)); };
    each_cell({0, size_.x - 1, 0, size_.y - 1}, low, high, [&](int32_t cell, Point<Fixed> p) {
      visit(cell, bin_at(p.y, bin_size_.y, bins_.y) * bins_.x + bin_at(p.x, bin_size_.x, bins_.x));
    });
  }

 private:
  // Calls visit(cell, its centre in the RoI's frame) where that lies in `part`, which is made of bins whose
  // centres lie between `low` and `high` on the map.
  template <class F>
  RO_INLINE void each_cell(const Bounds<Fixed>& part, Point<Fixed> low, Point<Fixed> high, F visit) const {
    const auto span = [](Fixed from, Fixed to, int size, int anchor) {
      return Span{int(clamp<int64_t>(whole_part(from + kCell<Fixed> / 2), 0, size)) - anchor,
                  int(clamp<int64_t>(whole_part(to - kCell<Fixed> / 2), -1, size - 1)) - anchor};
    };
    const Span rows = span(low.y - reach_.y, high.y + reach_.y, height_, anchor_.y),
               columns = span(low.x - reach_.x, high.x + reach_.x, width_, anchor_.x);
    RO_ROLLED for (int row = rows.first; row <= rows.last; ++row) {
      Span near = columns;
      if (near.last - near.first > Span::kFew) {
        const Point<Fixed> start = cells_.at(row, 0);
        near.keep(start.x, cells_.across.x, part.left, part.right);
        near.keep(start.y, cells_.across.y, part.top, part.bottom);
      }
      RO_ROLLED for (int column = near.first; column <= near.last; ++column) {
        const Point<Fixed> p = cells_.at(row, column);
        if ((p.x >= part.left) & (p.x <= part.right) & (p.y >= part.top) & (p.y <= part.bottom))
          visit((anchor_.y + row) * width_ + (anchor_.x + column), p);
      }
    }
  }

  // A RoI that reads no cell keeps these values, which put its bins off the map.
  Lattice<Fixed> centres_{{-kCell<Fixed>, -kCell<Fixed>}, {}, {}};  // of the bins, on the map
  Lattice<Fixed> cells_{};                      // the cells' centres in the RoI's frame, counted from the anchor
  Point<Fixed> size_{}, bin_size_{}, reach_{};  // reach: from a bin's centre to its upright bounds
  Point<int> anchor_{}, bins_{};
};

template <class Reader> struct MakeReader {
  RO_INLINE Reader operator()(const Roi& roi, const PoolShape& shape) const { return {roi, shape}; }
};

// Calls function(make), where make(roi, shape) gives the method's reader.
template <class F> void with_method(PoolMethod method, F function) {
  method == PoolMethod::cover ? function(MakeReader<CoverReader>()) : function(MakeReader<PaperReader>());
}

}  // namespace rotated_ops
