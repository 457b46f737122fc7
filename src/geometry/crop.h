// One pixel of an upright crop of a quadrilateral.
#pragma once

#include "dtypes.h"
#include "geometry/bilinear.h"
#include "kernels.h"

namespace rotated_ops {

// Maps a crop's pixels onto the image.
class CropFrame {
 public:
  // Corners are (x, y) pairs, clockwise on screen from the top left.
  RO_INLINE CropFrame(const double* quad, int64_t height, int64_t width) : per_x_(1.0 / width), per_y_(1.0 / height) {
    double poison = 0;
    for (int i = 0; i < 4; ++i) {
      corners_[i] = {quad[2 * i] - 0.5, quad[2 * i + 1] - 0.5};
      poison += nan_unless_finite(corners_[i].x) + nan_unless_finite(corners_[i].y);
    }
    valid_ = poison == 0;
    // Weighting each corner by the triangle of the other three turns bilinear blending into the
    // perspective map. Only a convex quadrilateral has one.
    bool convex = true;
    for (int i = 0; i < 4; ++i) {
      const Point<double> opposite = corners_[(i + 2) % 4];
      weights_[i] = cross(corners_[(i + 3) % 4] - opposite, corners_[(i + 1) % 4] - opposite);
      convex &= weights_[i] > 0;
    }
    for (double& weight : weights_) weight = convex ? weight : 1;
    // About a sample for each pixel of the image, so that shrinking does not alias.
    const auto samples = [&](int a, int b, int c, int d, double per_side) {
      const Point<double> one = corners_[a] - corners_[b], other = corners_[c] - corners_[d];
      return int(ceil(clamp(sqrt(hi(dot(one, one), dot(other, other))) * per_side - 1e-3, 1.0, kMaxSamples)));
    };
    columns_ = samples(0, 1, 3, 2, per_x_), rows_ = samples(0, 3, 1, 2, per_y_);
  }

  // Writes every channel of the pixel. `out` points at the first.
  template <class S>
  RO_INLINE void write_pixel(const S* image, Strides strides, const PoolShape& shape, int y, int x, S* out) const {
    using T = Computed<S>;
    constexpr int kGroup = 3;  // RGB in one pass
    const int width = int(shape.width);
    const double step_x = per_x_ / columns_, step_y = per_y_ / rows_;
    for (int64_t first = 0; first < shape.channels; first += kGroup) {
      const S* planes[kGroup];
      T sums[kGroup];
      for (int j = 0; j < kGroup; ++j) {
        planes[j] = image + lo(first + j, shape.channels - 1) * strides.channel;
        sums[j] = valid_ ? T(0) : kNaN<T>;
      }
      for (int row = 0; row < rows_; ++row) {
        for (int column = 0; column < columns_; ++column) {
          const Point<double> p = at(x * per_x_ + (column + 0.5) * step_x, y * per_y_ + (row + 0.5) * step_y);
          bilinear_taps(p, int(shape.height), width, 1 / T(rows_ * columns_), [&](int px, int py, T weight) {
            for (int j = 0; j < kGroup; ++j)
              sums[j] = mad(T(widen(planes[j][(py * width + px) * strides.cell])), weight, sums[j]);
          });
        }
      }
      for (int j = 0; j < kGroup && first + j < shape.channels; ++j)
        out[(first + j) * shape.bins_h * shape.bins_w] = narrow<S>(sums[j]);
    }
  }

 private:
  static constexpr double kMaxSamples = 32;  // along each side of a pixel

  RO_INLINE Point<double> at(double u, double v) const {
    const double blend[] = {(1 - u) * (1 - v) * weights_[0], u * (1 - v) * weights_[1], u * v * weights_[2],
                            (1 - u) * v * weights_[3]};
    Point<double> sum{0, 0};
    for (int i = 0; i < 4; ++i) sum = {mad(blend[i], corners_[i].x, sum.x), mad(blend[i], corners_[i].y, sum.y)};
    const double per_total = 1 / ((blend[0] + blend[1]) + (blend[2] + blend[3]));
    return {sum.x * per_total, sum.y * per_total};
  }

  Point<double> corners_[4];
  double weights_[4], per_x_, per_y_;
  int rows_, columns_;
  bool valid_;
};

// Writes `count` pixels of one row of one crop, from x on. Pixels past the crop's own width are 0.
template <class S> RO_INLINE void crop_pixels(const S* image, Strides strides, const double* quads,
                                              const int64_t* widths, const PoolShape& shape, int64_t crop, int y, int x,
                                              int count, S* out) {
  const int64_t width = widths[crop], plane = shape.bins_h * shape.bins_w;
  const CropFrame frame(quads + 8 * crop, shape.bins_h, hi<int64_t>(width, 1));
  S* row = out + crop * shape.channels * plane + y * shape.bins_w;
  for (const int end = x + count; x < end; ++x) {
    if (x < width) {
      frame.write_pixel(image, strides, shape, y, x, row + x);
    } else {
      for (int64_t c = 0; c < shape.channels; ++c) row[c * plane + x] = narrow<S>(0);
    }
  }
}

}  // namespace rotated_ops
