#include "ops/rroi_align/op.h"
#include "pooling/cuda_backward.cuh"
#include "pooling/cuda_forward.cuh"

namespace rotated_ops {
namespace {

template <class S> struct GatherSamples {
  using T = Computed<S>;
  static constexpr int kBatch = 8;  // bins whose gradients are loaded together

  const S* grad;
  Strides strides;
  int bins_w;
  MakeAlignReader<T> make;
  AlignReader<T>* readers;

  RO_TEAM void prepare(int64_t index, const Roi& roi, const PoolShape& shape) const {
    readers[index] = make(roi, shape);
  }

  // The warps share out the bins, and each lane sums a bin's weight on one cell. Then each thread applies
  // the weights to its channel.
  RO_TEAM void add(const Tile<T>& tile, int64_t roi, const BinRectangle& near) const {
    __shared__ T weights[kBatch][kTileCells];
    __shared__ uint32_t reached[kBatch];  // a bit for each cell
    __shared__ int bins[kBatch];
    const int lane = lane_in_warp(), x = tile.cells.left + lane % kTileWidth, y = tile.cells.top + lane / kTileWidth;
    const S* own_grad = grad + roi * strides.item + tile.channel * strides.channel;
    for (int first = 0, count = near.count(); first < count; first += kBatch) {
      for (int slot = threadIdx.x / kWarpSize; slot < kBatch; slot += kGatherThreads / kWarpSize) {
        const int row = near.row(first + slot), column = near.column(first + slot);
        T weight = 0;
        if (first + slot < count) {
          readers[roi].each_sample(row, column, tile.cells, [&](const Sample<T>& s) { weight += s.weight_of(x, y); });
        }
        weights[slot][lane] = weight;
        const uint32_t cells = __ballot_sync(kWholeWarp, weight != 0);
        if (lane == 0) reached[slot] = cells, bins[slot] = cells ? row * bins_w + column : 0;
      }
      __syncthreads();
      T gradients[kBatch];
      RO_UNROLL for (int slot = 0; slot < kBatch; ++slot) {
        gradients[slot] = reached[slot] ? widen(own_grad[bins[slot] * strides.cell]) : 0;
      }
      RO_UNROLL for (int slot = 0; slot < kBatch; ++slot) {
        for (uint32_t cells = reached[slot]; cells; cells &= cells - 1) {
          const int cell = lowest_bit(cells);
          tile.sum(cell) = mad(gradients[slot], weights[slot][cell], tile.sum(cell));
        }
      }
      __syncthreads();
    }
  }
};

}  // namespace

void rroi_align(Queue queue, const std::vector<View>& inputs, const View& rois, const std::vector<Level>& levels,
                const View& out, int sampling_ratio) {
  with_feature_type(out.dtype, [&](auto feature) {
    using S = decltype(feature);
    pool<S>(queue, MakeAlignReader<Computed<S>>{sampling_ratio}, inputs, rois, levels, out, nullptr);
  });
}

void rroi_align_backward(Queue queue, const View& grad, const View& rois, const std::vector<Level>& levels,
                         const std::vector<View>& input_grads, int sampling_ratio) {
  with_feature_type(grad.dtype, [&](auto feature) {
    using S = decltype(feature);
    gather_gradients<S>(queue, grad, rois, levels, input_grads, [&](Workspace& workspace) {
      return GatherSamples<S>{grad.strided<S>(),
                              strides_of(grad),
                              int(grad.size(3)),
                              {sampling_ratio},
                              workspace.take<AlignReader<Computed<S>>>(grad.size(0))};
    });
  });
}

}  // namespace rotated_ops
