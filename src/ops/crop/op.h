// One pixel of an upright crop of a quadrilateral.
#pragma once

#include "geometry/bilinear.h"
#include "pooling/maps.h"

namespace rotated_ops {

// Warps the float64 quads (K, 4, 2) of an image (1, C, H, W), which has pixels, into `out`, which is dense, NCHW
// or channels-last. Crop i fills widths[i] columns.
void crop(Queue queue, const View& image, const View& quads, const View& widths, const View& out);
RO_EXPOSE(crop)

constexpr int kCropChannels = 3;  // RGB in one pass

// Two pixels of one row of the image.
template <class D> struct Neighbours {
  D left[kCropChannels], right[kCropChannels];
};

// Adds a bilinear sample to each channel's sum.
template <class D> RO_INLINE void add_sample(const Neighbours<D>& top, const Neighbours<D>& bottom, D right, D lower,
                                             D weight, D (&sums)[kCropChannels]) {
  const D below = lower * weight, above = weight - below;
  const D top_right = above * right, top_left = above - top_right;
  const D bottom_right = below * right, bottom_left = below - bottom_right;
  RO_UNROLL for (int j = 0; j < kCropChannels; ++j) {
    sums[j] = mad(top.right[j], top_right, mad(top.left[j], top_left, sums[j]));
    sums[j] = mad(bottom.right[j], bottom_right, mad(bottom.left[j], bottom_left, sums[j]));
  }
}

// One sample of each pixel of a crop's row. The place is a ratio of terms that are linear in the column.
template <class D> struct SampleLine {
  struct Linear {
    D start, slope;
  } across, down, total;
  D offset;

  RO_INLINE Point<D> at(D column) const {
    const D u = column + offset, per_total = D(1) / mad(u, total.slope, total.start);
    return {mad(u, across.slope, across.start) * per_total, mad(u, down.slope, down.start) * per_total};
  }
};

// Maps a crop's pixels onto the image. It is worked out in float64, and used in T.
template <class T> class CropFrame {
 public:
  // Corners are (x, y) pairs, clockwise on screen from the top left.
  RO_INLINE CropFrame(const double* quad, int64_t height, int64_t width) {
    const double per_x = 1.0 / hi<int64_t>(width, 1), per_y = 1.0 / height;
    Point<double> corners[4];
    double poison = 0;
    for (int i = 0; i < 4; ++i) {
      corners[i] = {quad[2 * i] - 0.5, quad[2 * i + 1] - 0.5};
      poison += nan_unless_finite(corners[i].x) + nan_unless_finite(corners[i].y);
    }
    blank = T(poison);
    // Weighting each corner by the triangle of the other three turns bilinear blending into the
    // perspective map. Only a convex quadrilateral has one.
    double weights[4];
    bool convex = true;
    for (int i = 0; i < 4; ++i) {
      const Point<double> opposite = corners[(i + 2) % 4];
      weights[i] = cross(corners[(i + 3) % 4] - opposite, corners[(i + 1) % 4] - opposite);
      convex &= weights[i] > 0;
    }
    const double heaviest = hi(hi(weights[0], weights[1]), hi(weights[2], weights[3]));
    for (double& weight : weights) weight = convex ? weight / heaviest : 1;
    const auto blend = [&](double a, double b, double c, double d) {
      a *= weights[0], b *= weights[1], c *= weights[2], d *= weights[3];
      return Blend{T(a), T((b - a) * per_x), T((d - a) * per_y), T(((c - d) - (b - a)) * per_x * per_y)};
    };
    across_ = blend(corners[0].x, corners[1].x, corners[2].x, corners[3].x);
    down_ = blend(corners[0].y, corners[1].y, corners[2].y, corners[3].y);
    total_ = blend(1, 1, 1, 1);
    // About a sample for each pixel of the image, so that shrinking does not alias.
    const auto samples = [&](int a, int b, int c, int d, double per_side) {
      const Point<double> one = corners[a] - corners[b], other = corners[c] - corners[d];
      return int(ceil(clamp(sqrt(hi(dot(one, one), dot(other, other))) * per_side - 1e-3, 1.0, kMaxSamples)));
    };
    columns_ = samples(0, 1, 3, 2, per_x), rows_ = samples(0, 3, 1, 2, per_y);
    per_columns_ = T(1.0 / columns_), per_rows_ = T(1.0 / rows_), weight = per_columns_ * per_rows_;
  }

  // Calls visit(SampleLine<D>) for each sample of the pixels of row y.
  template <class D, class F> RO_INLINE void each_line(int y, F visit) const {
    for (int row = 0; row < rows_; ++row) {
      SampleLine<D> line = line_at<D>(y + (row + T(0.5)) * per_rows_);
      for (int column = 0; column < columns_; ++column) line.offset = D((column + T(0.5)) * per_columns_), visit(line);
    }
  }

  // A point of the crop, on the image.
  RO_INLINE Point<T> at(T x, T y) const { return line_at<T>(y).at(x); }

  // Adds the sample at a place anywhere. read(y, left, right) gives the Neighbours in two columns of a row.
  template <class D, class Read>
  RO_INLINE void add(Point<D> place, const PoolShape& shape, Read read, D (&sums)[kCropChannels]) const {
    const Bilinear<D> at(place, int(shape.height), int(shape.width));
    D added[kCropChannels];
    RO_UNROLL for (int j = 0; j < kCropChannels; ++j) added[j] = sums[j];
    add_sample(read(at.y0, at.x0, at.x1), read(at.y1, at.x0, at.x1), at.right, at.lower, D(weight), added);
    RO_UNROLL for (int j = 0; j < kCropChannels; ++j) sums[j] = select(at.counts, added[j], sums[j]);
  }

  T blank;   // where the sums start: 0, or NaN for a region that is not finite
  T weight;  // of one sample

 private:
  static constexpr double kMaxSamples = 32;  // along each side of a pixel

  struct Blend {
    T start, by_x, by_y, by_both;
  } across_, down_, total_;

  template <class D> RO_INLINE SampleLine<D> line_at(T y) const {
    const auto linear = [&](const Blend& b) {
      return typename SampleLine<D>::Linear{D(mad(y, b.by_y, b.start)), D(mad(y, b.by_both, b.by_x))};
    };
    return {linear(across_), linear(down_), linear(total_), D(0)};
  }

  T per_rows_, per_columns_;
  int rows_, columns_;
};

// Calls function(a pixel, a value of the type that positions and sums are computed in). Up to this
// size, float32 places a sample well enough for bytes.
template <class F> void with_crop_types(Dtype dtype, const PoolShape& shape, F function) {
  if (dtype == Dtype::uint8 && hi(hi(shape.height, shape.width), shape.bins_w) <= 8192)
    return function(uint8_t(), float());
  with_pixel_type(dtype, [&](auto pixel) { function(pixel, double()); });
}

}  // namespace rotated_ops
