#include "ops/crop/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

template <class S, class T> __global__ void crop_each_pixel(const S* image, Strides strides, const double* quads,
                                                            const int64_t* widths, const PoolShape shape, S* out) {
  const int64_t row = thread_in_grid() / shape.bins_w, crop = row / shape.bins_h;
  if (crop >= shape.rois) return;
  const int64_t x = thread_in_grid() % shape.bins_w, y = row % shape.bins_h;
  const CropFrame frame(quads + 8 * crop, shape.bins_h, hi<int64_t>(widths[crop], 1));
  for (int64_t first = 0; first < shape.channels; first += CropFrame::kChannels) {
    const auto read = [&](T source_y, T left, T right) {
      CropFrame::Neighbours<T> pixels;
      for (int j = 0; j < CropFrame::kChannels; ++j) {
        const S* plane = image + lo(first + j, shape.channels - 1) * strides.channel +
                         int64_t(source_y) * shape.width * strides.cell;
        pixels.left[j] = widen(plane[int32_t(left) * strides.cell]),
        pixels.right[j] = widen(plane[int32_t(right) * strides.cell]);
      }
      return pixels;
    };
    const T column[] = {T(x)};
    T sums[1][CropFrame::kChannels] = {};
    if (x < widths[crop]) frame.blend(int(y), column, 1, shape, read, sums);
    for (int j = 0; j < CropFrame::kChannels; ++j) {
      if (first + j >= shape.channels) break;
      out[((crop * shape.channels + first + j) * shape.bins_h + y) * shape.bins_w + x] =
          narrow<S>(Computed<S>(sums[0][j]));
    }
  }
}

}  // namespace

void crop(Queue queue, const View& image, const View& quads, const View& widths, const View& out) {
  const PoolShape shape = pool_shape(image, out);
  const Strides strides = strides_of(image);
  with_crop_types(image.dtype, shape, [&](auto pixel, auto real) {
    using S = decltype(pixel);
    launch_threads(queue, crop_each_pixel<S, decltype(real)>, shape.rois * shape.bins_h * shape.bins_w,
                   image.strided<S>(), strides, quads.dense<double>(), widths.dense<int64_t>(), shape, out.dense<S>());
  });
}

}  // namespace rotated_ops
