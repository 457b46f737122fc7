// A region of interest in the cells of a feature map. It is worked out in float64 with no fusing,
// so every backend picks the same cells.
//
// A pooler turns it into a reader, which has:
// - each_entry(row, column, visit), which names the cells that a bin reads, and cell_of(entry);
// - Fold<V>, which combines their features. It is start<V>(first entry), or blank<V>() if there is none.
#pragma once

#include <vector>

#include "pooling/maps.h"
#include "pooling/positions.h"

namespace rotated_ops {

// One map of a pyramid. It skips the RoIs whose area is outside [min_area, max_area).
struct Level {
  double spatial_scale, min_area, max_area;
  RO_FIELDS(spatial_scale, min_area, max_area)
};

// The (K, 6) table, float32 or float64, as one map sees it.
struct RoiTable : Level {
  const void* data;
  Dtype dtype;
};

inline RoiTable roi_table(const View& rois, Level level) {
  return with_real_type(rois.dtype,
                        [&](auto real) { return RoiTable{level, rois.dense<decltype(real)>(), rois.dtype}; });
}

RO_INLINE double roi_field(const RoiTable& table, int64_t roi, int k) {
  return table.dtype == Dtype::float32 ? static_cast<const float*>(table.data)[roi * 6 + k]
                                       : static_cast<const double*>(table.data)[roi * 6 + k];
}

// The RoI's image, or -1 if its batch index is not a whole number in [0, images).
RO_INLINE int64_t roi_image(const RoiTable& table, int64_t roi, int64_t images) {
  const double index = roi_field(table, roi, 0);
  return index >= 0 && index < double(images) && index == floor(index) ? int64_t(index) : -1;
}

// Whether the RoI is pooled from this map. A NaN or infinite area goes to the last.
RO_INLINE bool is_on_level(const RoiTable& table, int64_t roi) {
  const double area = lo(roi_field(table, roi, 3) * roi_field(table, roi, 4), 1e300);
  return area >= table.min_area && area < table.max_area;
}

// Longer sides, in cells, come from a diverged model, and pool to NaN.
constexpr double kMaxRoiSide = 1 << 20;

struct Roi {
  Box<double> box;
  double bin_w, bin_h;
  int cells_w, cells_h;  // a bin's sides, rounded up
  int64_t image;
  bool valid;
  bool reads_cells;  // if so, all its points are within the range of Fixed

  // The point (u, v) from its own top left corner, on the map.
  RO_INLINE Point<double> on_map(double u, double v) const {
    u -= box.w / 2, v -= box.h / 2;
    return {(u * box.c - v * box.s) + box.x, (v * box.c + u * box.s) + box.y};
  }
};

RO_INLINE Roi read_roi(const RoiTable& table, int64_t index, const PoolShape& shape) {
  const bool single = table.dtype == Dtype::float32;
  const auto scaled = [&](int k) { return roi_field(table, index, k) * table.spatial_scale; };
  const double angle = roi_field(table, index, 5);
  const Direction<double> along = single ? direction<double>(float(angle)) : direction<double>(angle);
  const Box<double> box{scaled(1), scaled(2), scaled(3), scaled(4), along.c, along.s};
  const int64_t image = roi_image(table, index, shape.images);
  const double poison = nan_unless_finite(box.x) + nan_unless_finite(box.y) + nan_unless_finite(box.w) +
                        nan_unless_finite(box.h) + nan_unless_finite(angle);
  // In the RoIs' own precision, as in mmcv: 70 * 0.1 / 7 is one cell in float32, and more in float64.
  const auto cells = [&](int k, int64_t bins) {
    const double side = single ? float(roi_field(table, index, k)) * float(table.spatial_scale) / float(bins)
                               : scaled(k) / double(bins);
    return int(ceil(clamp(side, 1.0, kMaxRoiSide)));
  };
  const bool valid = image >= 0 && poison == 0 && box.w <= kMaxRoiSide && box.h <= kMaxRoiSide;
  const auto near = [](double at, int64_t size) { return size > 0 && at > -kMaxRoiSide && at < size + kMaxRoiSide; };
  return {box,
          box.w / double(shape.bins_w),
          box.h / double(shape.bins_h),
          cells(3, shape.bins_w),
          cells(4, shape.bins_h),
          image,
          valid,
          valid && box.w > 0 && box.h > 0 && near(box.x, shape.width) && near(box.y, shape.height)};
}

// Folds one bin for N channels. load(cell) gives something that has the N features under [].
template <class Reader, class Fold, int N, class Load>
RO_INLINE void fold_bin(const Reader& reader, int row, int column, Fold (&folds)[N], Load load) {
  using T = decltype(Fold::value);
  RO_UNROLL for (int j = 0; j < N; ++j) folds[j] = reader.template blank<T>();
  [[maybe_unused]] bool started = false;
  reader.each_entry(row, column, [&](typename Reader::Entry entry) {
    const auto features = load(Reader::cell_of(entry));
    RO_UNROLL for (int j = 0; j < N; ++j) {
      if (Reader::kHasArgmax && !started) folds[j] = reader.template start<T>(entry);
      folds[j].add(widen(features[j]), entry);
    }
    started = true;
  });
}

}  // namespace rotated_ops
