// Bilinear sampling as detectron2 and mmcv do it, in coordinates where cell i has its centre at i.
#pragma once

#include "geometry/box.h"
#include "geometry/point.h"

namespace rotated_ops {

// A sample outside this window counts as 0. Any other is clamped to the border.
RO_INLINE Bounds<double> sampling_window(int height, int width) { return {-1, double(width), -1, double(height)}; }

// Calls tap(x, y, weight) for the four cells around p, if p is in the window.
template <class T, class F> RO_INLINE void bilinear_taps(Point<double> p, int height, int width, T weight, F tap) {
  const Bounds<double> window = sampling_window(height, width);
  if (!(p.x >= window.left && p.x <= window.right && p.y >= window.top && p.y <= window.bottom)) return;
  const double x = clamp(p.x, 0.0, width - 1.0), y = clamp(p.y, 0.0, height - 1.0);
  const int x0 = int(x), y0 = int(y), x1 = lo(x0 + 1, width - 1), y1 = lo(y0 + 1, height - 1);
  const T right = T(x - x0), left = 1 - right, lower = T(y - y0) * weight, upper = weight - lower;
  tap(x0, y0, left * upper), tap(x1, y0, right * upper), tap(x0, y1, left * lower), tap(x1, y1, right * lower);
}

}  // namespace rotated_ops
