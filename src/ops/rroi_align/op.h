// RRoIAlign: the cells that a bin's samples read, with their weights, and their weighted sum.
#pragma once

#include "geometry/bilinear.h"
#include "kernels.h"
#include "pooling/candidates.h"

namespace rotated_ops {

// The arguments are as in rroi_pool and rroi_pool_backward.
void rroi_align(Queue queue, const View& input, const View& rois, Level level, const View& out, int sampling_ratio);
RO_EXPOSE(rroi_align)
void rroi_align_backward(Queue queue, const View& grad, const View& rois, Level level, const View& sums, bool ordered,
                         int sampling_ratio);
RO_EXPOSE(rroi_align_backward)

// Whether it pays to hand the poolers a channels-last copy of an NCHW map, and to have RRoIAlign's
// gradient summed channels-last.
bool wants_channels_last(Queue, const View& maps, const View& pooled);
RO_EXPOSE(wants_channels_last)

template <class T> struct alignas(2 * sizeof(T)) Tap {
  int32_t cell;
  T weight;
};

// Lists a bin's taps a bufferful at a time. Neighbouring samples read the same cells, so merging
// their taps saves about half of the reads, and of the backward pass's additions.
template <class T> class BinTaps {
 public:
  RO_INLINE BinTaps(const Roi& roi, const PoolShape& shape, int sampling_ratio, int row, int column)
      : height_(int(shape.height)), width_(int(shape.width)) {
    if (!roi.reads_cells() || height_ == 0 || width_ == 0) return;
    const int rows = sampling_ratio ? sampling_ratio : roi.cells_h,
              columns = sampling_ratio ? sampling_ratio : roi.cells_w;
    const Bounds<double> bin = roi.bin(row, column);
    const double step_w = roi.bin_w / columns, step_h = roi.bin_h / rows;
    lattice_ = {on_map(roi.box, bin.left + step_w / 2, bin.top + step_h / 2) - Point<double>{0.5, 0.5}, step_w, step_h};
    candidates_ = lattice_.crossing(roi.box, rows, columns, sampling_window(height_, width_));
    weight_ = 1 / (T(rows) * T(columns));
  }

  RO_INLINE bool done() const { return candidates_.done(); }

  // Writes up to `capacity` further taps, `stride` apart, and returns their number. The capacity is
  // at least 20.
  RO_INLINE int fill(const Roi& roi, Tap<T>* taps, int stride, int capacity) {
    // The latest tap for each cell modulo 4 x 4. Another cell in its slot pushes it to the list.
    constexpr int kSlots = 16;
    Tap<T> slots[kSlots];
    for (Tap<T>& slot : slots) slot = {-1, 0};
    int count = 0;
    const auto merge = [&](int x, int y, T weight) {
      Tap<T>& slot = slots[(y & 3) * 4 + (x & 3)];
      const int32_t cell = y * width_ + x;
      taps[stride * count] = slot;
      count += (slot.cell != cell) & (slot.cell >= 0);
      slot = {cell, slot.weight * T(slot.cell == cell) + weight};
    };
    candidates_.walk([&] { return lattice_.columns_in(roi, candidates_.row, sampling_window(height_, width_)); },
                     [&] { return count + 4 + kSlots <= capacity; },
                     [&](int column) {
                       const Bilinear<double> at(lattice_.at(roi.box, candidates_.row, column), height_, width_);
                       if (!at.counts) return;
                       const int x0 = int(at.x0), y0 = int(at.y0), x1 = int(at.x1), y1 = int(at.y1);
                       const T right = T(at.right), left = 1 - right, lower = T(at.lower) * weight_,
                               upper = weight_ - lower;
                       merge(x0, y0, left * upper), merge(x1, y0, right * upper);
                       merge(x0, y1, left * lower), merge(x1, y1, right * lower);
                     });
    for (const Tap<T>& slot : slots) {
      taps[stride * count] = slot;
      count += slot.cell >= 0;
    }
    return count;
  }

 private:
  Lattice lattice_{};
  Candidates candidates_;
  int height_, width_;
  T weight_ = 0;
};

// A pooling rule, like MaxOfCells.
template <class T> struct MeanOfSamples {
  using Lister = BinTaps<T>;
  using Entry = Tap<T>;
  static constexpr bool kHasArgmax = false;
  int sampling_ratio;

  RO_INLINE Lister lister(const Roi& roi, const PoolShape& shape, int row, int column) const {
    return {roi, shape, sampling_ratio, row, column};
  }
  static RO_INLINE int32_t cell_of(Entry entry) { return entry.cell; }

  template <class V> struct Fold {
    V value;
    RO_INLINE void add(V feature, Entry entry) { value = mad(feature, V(entry.weight), value); }
  };

  template <class V> RO_INLINE Fold<V> start(const Roi& roi, const Entry*, int64_t) const {
    return {V(roi.blank<T>())};
  }
};

}  // namespace rotated_ops
