// One pixel of an upright crop of a quadrilateral.
#pragma once

#include "geometry/bilinear.h"
#include "pooling/maps.h"

namespace rotated_ops {

// Warps the float64 quads (K, 4, 2) of an image (1, C, H, W), which has pixels, into the dense NCHW `out`.
// Crop i fills widths[i] columns.
void crop(Queue queue, const View& image, const View& quads, const View& widths, const View& out);
RO_EXPOSE(crop)

// Maps a crop's pixels onto the image.
class CropFrame {
 public:
  static constexpr int kChannels = 3;  // RGB in one pass

  template <class D> struct Neighbours {
    D left[kChannels], right[kChannels];
  };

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
    const double heaviest = hi(hi(weights_[0], weights_[1]), hi(weights_[2], weights_[3]));
    for (double& weight : weights_) weight = convex ? weight / heaviest : 1;
    // About a sample for each pixel of the image, so that shrinking does not alias.
    const auto samples = [&](int a, int b, int c, int d, double per_side) {
      const Point<double> one = corners_[a] - corners_[b], other = corners_[c] - corners_[d];
      return int(ceil(clamp(sqrt(hi(dot(one, one), dot(other, other))) * per_side - 1e-3, 1.0, kMaxSamples)));
    };
    columns_ = samples(0, 1, 3, 2, per_x_), rows_ = samples(0, 3, 1, 2, per_y_);
    per_columns_ = 1.0 / columns_, per_rows_ = 1.0 / rows_;
  }

  // Pixels (y, x[k]) of kChannels channels for k < count, with a column in each lane of x[k].
  // read(y, left, right) gives the Neighbours in two columns of one row of the image.
  template <int kMost, class D, class Read> RO_INLINE void blend(int y, const D (&x)[kMost], int count,
                                                                 const PoolShape& shape, Read read,
                                                                 D (&sums)[kMost][kChannels]) const {
    for (int k = 0; k < count; ++k) {
      for (D& sum : sums[k]) sum = D(valid_ ? 0 : kNaN<double>);
    }
    for (int row = 0; row < rows_; ++row) {
      // Along a row, the weighted sum of the corners and its total weight are both linear.
      const double v = (y + (row + 0.5) * per_rows_) * per_y_;
      const double shares[] = {(1 - v) * weights_[0], (1 - v) * weights_[1], v * weights_[2], v * weights_[3]};
      const auto line = [&](double a, double b, double c, double d) {
        const double start = a * shares[0] + d * shares[3];
        return [slope = D(((b * shares[1] + c * shares[2]) - start) * per_x_), start = D(start)](D u) {
          return mad(u, slope, start);
        };
      };
      const auto total = line(1, 1, 1, 1), across = line(corners_[0].x, corners_[1].x, corners_[2].x, corners_[3].x),
                 down = line(corners_[0].y, corners_[1].y, corners_[2].y, corners_[3].y);
      for (int column = 0; column < columns_; ++column) {
        // All places first, so that no read waits for a division.
        Bilinear<D> places[kMost];
        for (int k = 0; k < count; ++k) {
          const D u = x[k] + D((column + 0.5) * per_columns_), per_total = D(1) / total(u);
          places[k] = {{across(u) * per_total, down(u) * per_total}, int(shape.height), int(shape.width)};
        }
        for (int k = 0; k < count; ++k) {
          const Bilinear<D>& at = places[k];
          const Neighbours<D> top = read(at.y0, at.x0, at.x1), bottom = read(at.y1, at.x0, at.x1);
          const auto mix = [](D a, D b, D share) { return mad(a, D(1) - share, b * share); };
          RO_UNROLL for (int j = 0; j < kChannels; ++j) {
            const D value =
                mix(mix(top.left[j], top.right[j], at.right), mix(bottom.left[j], bottom.right[j], at.right), at.lower);
            sums[k][j] = select(at.counts, mad(value, D(per_rows_ * per_columns_), sums[k][j]), sums[k][j]);
          }
        }
      }
    }
  }

 private:
  static constexpr double kMaxSamples = 32;  // along each side of a pixel

  Point<double> corners_[4];
  double weights_[4], per_x_, per_y_, per_rows_, per_columns_;
  int rows_, columns_;
  bool valid_;
};

// Calls function(a pixel, a value of the type that positions and sums are computed in). Up to this
// size, float32 places a sample well enough for bytes.
template <class F> void with_crop_types(Dtype dtype, const PoolShape& shape, F function) {
  if (dtype == Dtype::uint8 && hi(hi(shape.height, shape.width), shape.bins_w) <= 8192)
    return function(uint8_t(), float());
  with_pixel_type(dtype, [&](auto pixel) { function(pixel, double()); });
}

}  // namespace rotated_ops
