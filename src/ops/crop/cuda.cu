#include "ops/crop/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

template <class T>
__global__ void frame_crops(const double* quads, const int64_t* widths, const PoolShape shape, CropFrame<T>* frames) {
  const int64_t crop = thread_in_grid();
  if (crop < shape.rois) frames[crop] = {quads + 8 * crop, shape.bins_h, widths[crop]};
}

template <class S, class T> __global__ void crop_each_pixel(const S* image, Strides from, const CropFrame<T>* frames,
                                                            const int64_t* widths, const PoolShape shape, S* out,
                                                            Strides to) {
  const int64_t pixels = shape.bins_h * shape.bins_w, crop = thread_in_grid() / pixels;
  if (crop >= shape.rois) return;
  const int pixel = int(thread_in_grid() % pixels), x = pixel % int(shape.bins_w), y = pixel / int(shape.bins_w);
  const CropFrame<T>& frame = frames[crop];
  for (int64_t first = 0; first < shape.channels; first += kCropChannels) {
    const auto read = [&](T source_y, T left, T right) {
      const S* row = image + int32_t(source_y) * shape.width * from.cell;
      Neighbours<T> found;
      for (int j = 0; j < kCropChannels; ++j) {
        const S* plane = row + lo(first + j, shape.channels - 1) * from.channel;
        found.left[j] = widen(plane[int32_t(left) * from.cell]),
        found.right[j] = widen(plane[int32_t(right) * from.cell]);
      }
      return found;
    };
    T sums[kCropChannels] = {};
    if (x < widths[crop]) {
      for (T& sum : sums) sum = frame.blank;
      frame.template each_line<T>(y, [&](const SampleLine<T>& line) { frame.add(line.at(T(x)), shape, read, sums); });
    }
    for (int j = 0; j < kCropChannels; ++j) {
      if (first + j < shape.channels)
        out[crop * to.item + (first + j) * to.channel + pixel * to.cell] = narrow<S>(Computed<S>(sums[j]));
    }
  }
}

}  // namespace

void crop(Queue queue, const View& image, const View& quads, const View& widths, const View& out) {
  const PoolShape shape = pool_shape(image, out);
  with_crop_types(image.dtype, shape, [&](auto pixel, auto real) {
    using S = decltype(pixel);
    using T = decltype(real);
    auto* frames = with_workspace([&](Workspace& workspace) { return workspace.take<CropFrame<T>>(shape.rois); });
    launch_threads(queue, frame_crops<T>, shape.rois, quads.dense<double>(), widths.dense<int64_t>(), shape, frames);
    launch_threads(queue, crop_each_pixel<S, T>, shape.rois * shape.bins_h * shape.bins_w, image.strided<S>(),
                   strides_of(image), frames, widths.dense<int64_t>(), shape, out.strided<S>(), strides_of(out));
  });
}

}  // namespace rotated_ops
