// RRoIAlign: the cells that a bin's samples read, with their weights, and their weighted sum.
#pragma once

#include "geometry/bilinear.h"
#include "kernels.h"
#include "pooling/roi.h"

namespace rotated_ops {

// Pools each RoI from the map whose level takes it. `out` is dense, NCHW or channels-last.
void rroi_align(Queue queue, const std::vector<View>& inputs, const View& rois, const std::vector<Level>& levels,
                const View& out, int sampling_ratio);
RO_EXPOSE(rroi_align)

// Overwrites the dense `input_grads`, one for each level. The sums have a fixed order.
void rroi_align_backward(Queue queue, const View& grad, const View& rois, const std::vector<Level>& levels,
                         const std::vector<View>& input_grads, int sampling_ratio);
RO_EXPOSE(rroi_align_backward)

template <class T> struct alignas(2 * sizeof(T)) Tap {
  int32_t cell;
  T weight;
};

// The two columns and two rows around a sample, and their shares of the bin's mean.
template <class T> struct Sample {
  int x0, y0, x1, y1;
  T left, right, upper, lower;

  // Calls visit(x, y, weight).
  template <class F> RO_INLINE void each_tap(F visit) const {
    visit(x0, y0, left * upper), visit(x1, y0, right * upper);
    visit(x0, y1, left * lower), visit(x1, y1, right * lower);
  }

  RO_INLINE T weight_of(int x, int y) const {
    return (x == x0 ? left : x == x1 ? right : 0) * (y == y0 ? upper : y == y1 ? lower : 0);
  }
};

// For features that are computed as T.
template <class T> class AlignReader {
  using P = std::conditional_t<std::is_same_v<T, double>, double, Fixed>;

 public:
  using Entry = Tap<T>;
  static constexpr bool kHasArgmax = false;

  RO_INLINE AlignReader(const Roi& roi, const PoolShape& shape, int sampling_ratio)
      : height_(int(shape.height)), width_(int(shape.width)), blank_(roi.valid ? 0 : kNaN<T>) {
    if (!roi.reads_cells) return;
    const int rows = sampling_ratio ? sampling_ratio : roi.cells_h,
              columns = sampling_ratio ? sampling_ratio : roi.cells_w;
    const double step_w = roi.bin_w / columns, step_h = roi.bin_h / rows;
    const Point<double> first = roi.on_map(step_w / 2, step_h / 2) - Point<double>{0.5, 0.5};
    points_ = {roi.box, lattice_in<P>(roi.box, first, roi.bin_w, roi.bin_h), step_w, step_h, rows, columns};
    weight_ = 1 / (T(rows) * T(columns));
  }

  RO_INLINE int32_t cell_at(int x, int y) const { return y * width_ + x; }
  static RO_INLINE int32_t cell_of(Entry entry) { return entry.cell; }

  // Calls visit(Sample) for a bin's samples that reach these cells of the map, by the rule of Bilinear.
  template <class F> RO_INLINE void each_sample(int row, int column, const Bounds<int>& cells, F visit) const {
    // A sample on the window's edge counts, however its steps were rounded.
    constexpr P reach = kCell<P> + (std::is_same_v<P, Fixed> ? 64 : 0);
    const Bounds<P> window{cells.left * kCell<P> - reach, cells.right * kCell<P> + reach, cells.top * kCell<P> - reach,
                           cells.bottom * kCell<P> + reach};
    points_.each(row, column, window, [&](Point<P> p) {
      const P x = clamp<P>(p.x, 0, (width_ - 1) * kCell<P>), y = clamp<P>(p.y, 0, (height_ - 1) * kCell<P>);
      const int x0 = int(whole_part(x)), y0 = int(whole_part(y));
      const T right = fraction(x), lower = fraction(y) * weight_;
      visit(
          Sample<T>{x0, y0, lo(x0 + 1, width_ - 1), lo(y0 + 1, height_ - 1), 1 - right, right, weight_ - lower, lower});
    });
  }

  template <class F> RO_INLINE void each_sample(int row, int column, F visit) const {
    each_sample(row, column, {0, width_ - 1, 0, height_ - 1}, visit);
  }

  template <class F> RO_INLINE void each_entry(int row, int column, F visit) const {
    each_sample(row, column, [&](const Sample<T>& sample) {
      sample.each_tap([&](int x, int y, T weight) { visit(Entry{cell_at(x, y), weight}); });
    });
  }

  template <class V> struct Fold {
    V value;
    RO_INLINE void add(V feature, Entry entry) { value = mad(feature, V(entry.weight), value); }
  };

  template <class V> RO_INLINE Fold<V> blank() const { return {V(blank_)}; }
  template <class V> RO_INLINE Fold<V> start(Entry) const { return {V(0)}; }

 private:
  BinPoints<P> points_{};
  int height_, width_;
  T blank_, weight_ = 0;
};

template <class T> struct MakeAlignReader {
  int sampling_ratio;
  RO_INLINE AlignReader<T> operator()(const Roi& roi, const PoolShape& shape) const {
    return {roi, shape, sampling_ratio};
  }
};

}  // namespace rotated_ops
