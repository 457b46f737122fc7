// A region of interest in the cells of a feature map. It is worked out in float64 with no fusing,
// so every backend picks the same cells.
#pragma once

#include "geometry/box.h"
#include "geometry/point.h"
#include "kernels.h"

namespace rotated_ops {

// The (count, 6) table of RoIs, float32 or float64.
struct RoiTable {
  const void* data;
  Dtype dtype;

  RO_INLINE double field(int64_t roi, int k) const {
    return dtype == Dtype::float32 ? static_cast<const float*>(data)[roi * 6 + k]
                                   : static_cast<const double*>(data)[roi * 6 + k];
  }

  // The RoI's image, or -1 if its batch index is not a whole number in [0, images).
  RO_INLINE int64_t image(int64_t roi, int64_t images) const {
    const double index = field(roi, 0);
    return index >= 0 && index < double(images) && index == floor(index) ? int64_t(index) : -1;
  }
};

// Longer sides, in cells, come from a diverged model, and pool to NaN.
constexpr double kMaxRoiSide = 1 << 20;

// A side this near to the direction of a row of cells does not bound the row usefully.
constexpr double kFlat = 1e-6;

struct Roi {
  Box<double> box;
  double bin_w, bin_h;
  double per_c, per_s;  // 1/c and 1/s, or 0 where those would exceed 1/kFlat
  int64_t image;
  bool valid;  // otherwise it pools to NaN
};

RO_INLINE Roi read_roi(RoiTable table, int64_t index, const PoolShape& shape, double spatial_scale) {
  const auto scaled = [&](int k) { return table.field(index, k) * spatial_scale; };
  const double angle = table.field(index, 5);
  const Direction<double> along =
      table.dtype == Dtype::float32 ? direction<double>(float(angle)) : direction<double>(angle);
  const Box<double> box{scaled(1), scaled(2), scaled(3), scaled(4), along.c, along.s};
  const int64_t image = table.image(index, shape.images);
  const double poison = nan_unless_finite(box.x) + nan_unless_finite(box.y) + nan_unless_finite(box.w) +
                        nan_unless_finite(box.h) + nan_unless_finite(angle);
  const auto inverse = [](double v) { return magnitude(v) < kFlat ? 0 : 1 / v; };
  return {box,
          box.w / double(shape.bins_w),
          box.h / double(shape.bins_h),
          inverse(box.c),
          inverse(box.s),
          image,
          image >= 0 && poison == 0 && box.w <= kMaxRoiSide && box.h <= kMaxRoiSide};
}

// The point (u, v) of the box's frame, on the map.
RO_INLINE Point<double> on_map(const Box<double>& box, double u, double v) {
  return {(u * box.c - v * box.s) + box.x, (v * box.c + u * box.s) + box.y};
}

}  // namespace rotated_ops
