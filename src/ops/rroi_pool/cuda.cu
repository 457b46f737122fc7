#include "ops/rroi_pool/op.h"
#include "pooling/cuda_forward.cuh"
#include "pooling/roi.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

template <class S> struct Scatter {
  const S* grad;
  Strides from;
  const int32_t* argmax;
  Strides at;
  RoiTable table;
  PoolShape shape;
  Computed<S>* sums;
  Strides to;

  // Calls add(sum, gradient) for one output, unless it came from no cell.
  template <class F> RO_TEAM void route(int64_t roi, int64_t image, int channel, int bin, F add) const {
    const int32_t cell = argmax[roi * at.item + channel * at.channel + bin * at.cell];
    if (cell < 0 || cell >= shape.height * shape.width) return;
    add(sums + image * to.item + channel * to.channel + cell * to.cell,
        widen(grad[roi * from.item + channel * from.channel + bin * from.cell]));
  }
};

constexpr int kScatterThreads = 256, kOutputsPerBlock = 8 * kScatterThreads;

template <class S> __global__ void scatter_atomically(const Scatter<S> s, uint32_t blocks_per_roi) {
  const int64_t roi = blockIdx.x / blocks_per_roi, image = roi_image(s.table, roi, s.shape.images);
  if (image < 0) return;
  const uint32_t channels = uint32_t(s.shape.channels), bins = uint32_t(s.shape.bins_h * s.shape.bins_w);
  const uint32_t first = blockIdx.x % blocks_per_roi * kOutputsPerBlock,
                 end = lo(first + kOutputsPerBlock, channels * bins);
  const bool channels_last = s.at.channel == 1;
  const uint32_t inner = channels_last ? channels : bins;
  for (uint32_t i = first + threadIdx.x; i < end; i += kScatterThreads) {
    const int fast = i % inner, slow = i / inner;
    s.route(roi, image, channels_last ? fast : slow, channels_last ? slow : fast,
            [](Computed<S>* sum, Computed<S> gradient) { atomicAdd(sum, gradient); });
  }
}

// A thread a channel of an image. It is slow, and gives the same bits as the CPU.
template <class S> __global__ void scatter_in_order(const Scatter<S> s) {
  const int64_t image = thread_in_grid() / s.shape.channels;
  const int channel = int(thread_in_grid() % s.shape.channels);
  if (image >= s.shape.images) return;
  for (int64_t roi = 0; roi < s.shape.rois; ++roi) {
    if (roi_image(s.table, roi, s.shape.images) != image) continue;
    for (int bin = 0; bin < s.shape.bins_h * s.shape.bins_w; ++bin) {
      s.route(roi, image, channel, bin, [](Computed<S>* sum, Computed<S> gradient) { *sum += gradient; });
    }
  }
}

}  // namespace

void rroi_pool(Queue queue, const View& input, const View& rois, Level level, const View& out, const View& argmax,
               PoolMethod method) {
  with_feature_type(input.dtype, [&](auto feature) {
    pool<decltype(feature)>(queue, MaxOfCells{method}, input, roi_table(rois, level), out, argmax.strided<int32_t>());
  });
}

void rroi_pool_backward(Queue queue, const View& grad, const View& argmax, const View& rois, Level level,
                        const View& sums, bool ordered) {
  const PoolShape shape = pool_shape(sums, grad);
  with_feature_type(grad.dtype, [&](auto feature) {
    using S = decltype(feature);
    const Scatter<S> s{grad.strided<S>(),           strides_of(grad),       argmax.strided<int32_t>(),
                       strides_of(argmax),          roi_table(rois, level), shape,
                       sums.strided<Computed<S>>(), strides_of(sums)};
    fill_zero(queue, s.sums, sums.count() * sizeof(Computed<S>));
    if (ordered) return launch_threads(queue, scatter_in_order<S>, shape.images * shape.channels, s);
    const int64_t blocks_per_roi = ceil_div(shape.channels * shape.bins_h * shape.bins_w, kOutputsPerBlock);
    launch(queue, scatter_atomically<S>, shape.rois * blocks_per_roi, kScatterThreads, s, uint32_t(blocks_per_roi));
  });
}

}  // namespace rotated_ops
