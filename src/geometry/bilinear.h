// Bilinear sampling as detectron2 and mmcv do it, in coordinates where cell i has its centre at i.
#pragma once

#include "geometry/box.h"
#include "geometry/point.h"

namespace rotated_ops {

// A sample outside this window counts as 0. Any other is clamped to the border.
RO_INLINE Bounds<double> sampling_window(int height, int width) { return {-1, double(width), -1, double(height)}; }

// The two rows and two columns around a sample, as whole numbers, and the shares of the second ones.
template <class D> struct Bilinear {
  D x0, y0, x1, y1, right, lower;
  decltype(x0 < y0) counts;  // whether the sample is in the window

  Bilinear() = default;

  // The cells are on the map, which must have some, even for a sample that does not count.
  RO_INLINE Bilinear(Point<D> p, int height, int width) {
    const Bounds<double> window = sampling_window(height, width);
    counts = (p.x >= D(window.left)) & (p.x <= D(window.right)) & (p.y >= D(window.top)) & (p.y <= D(window.bottom));
    const D last_x(width - 1.0), last_y(height - 1.0), x = clamp(p.x, D(0), last_x), y = clamp(p.y, D(0), last_y);
    x0 = cast<Scalar<D>>(cast<int32_t>(x)), y0 = cast<Scalar<D>>(cast<int32_t>(y));
    x1 = lo(x0 + D(1), last_x), y1 = lo(y0 + D(1), last_y);
    right = x - x0, lower = y - y0;
  }
};

}  // namespace rotated_ops
