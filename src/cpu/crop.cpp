#include "geometry/crop.h"

#include "cpu/parallel.h"

namespace rotated_ops {

void crop(Queue queue, Dtype dtype, const void* image, Strides strides, const double* quads, const int64_t* widths,
          PoolShape shape, void* out) {
  with_pixel_type(dtype, [&](auto pixel) {
    using S = decltype(pixel);
    const int64_t rows = shape.rois * shape.bins_h;
    parallel_for(rows, threads_for(queue.threads, 15.0 * rows * shape.bins_w), [&](int64_t row, int) {
      crop_pixels(static_cast<const S*>(image), strides, quads, widths, shape, row / shape.bins_h,
                  int(row % shape.bins_h), 0, int(shape.bins_w), static_cast<S*>(out));
    });
  });
}

}  // namespace rotated_ops
