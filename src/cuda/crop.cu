#include "cuda/threads.cuh"
#include "geometry/crop.h"

namespace rotated_ops {
namespace {

template <class S> __global__ void crop_each_pixel(const S* image, Strides strides, const double* quads,
                                                   const int64_t* widths, const PoolShape shape, S* out) {
  const int64_t row = thread_in_grid() / shape.bins_w, crop = row / shape.bins_h;
  if (crop >= shape.rois) return;
  crop_pixels(image, strides, quads, widths, shape, crop, int(row % shape.bins_h), int(thread_in_grid() % shape.bins_w),
              1, out);
}

}  // namespace

void crop(Queue queue, Dtype dtype, const void* image, Strides strides, const double* quads, const int64_t* widths,
          PoolShape shape, void* out) {
  with_pixel_type(dtype, [&](auto pixel) {
    using S = decltype(pixel);
    launch_threads(queue, crop_each_pixel<S>, shape.rois * shape.bins_h * shape.bins_w, static_cast<const S*>(image),
                   strides, quads, widths, shape, static_cast<S*>(out));
  });
}

}  // namespace rotated_ops
