#include "ops/rroi_pool/op.h"
#include "pooling/cuda_backward.cuh"
#include "pooling/cuda_forward.cuh"

namespace rotated_ops {
namespace {

template <class S> struct GatherMaxima {
  using T = Computed<S>;
  static constexpr int kBatch = 4;  // bins whose loads are in flight together

  const S* grad;
  Strides grad_strides;
  const int32_t* argmax;
  Strides argmax_strides;
  int bins_w;

  RO_TEAM void prepare(int64_t, const Roi&, const PoolShape&) const {}

  // The tile's number for a cell of the map, or -1.
  static RO_TEAM int place_in(const Tile<T>& tile, int32_t cell) {
    const uint32_t width = tile.map_width;
    uint32_t column = uint32_t(cell) - (tile.cells.top * width + tile.cells.left);
    int row = 0;
    RO_UNROLL for (int i = 1; i < kTileHeight; ++i) {
      if (column >= width) column -= width, ++row;
    }
    const bool inside = cell >= tile.cells.top * tile.map_width + tile.cells.left &&
                        column <= uint32_t(tile.cells.right - tile.cells.left);
    return inside ? row * kTileWidth + int(column) : -1;
  }

  RO_TEAM void add(const Tile<T>& tile, int64_t roi, const BinRectangle& near) const {
    const S* own_grad = grad + roi * grad_strides.item + tile.channel * grad_strides.channel;
    const int32_t* own_argmax = argmax + roi * argmax_strides.item + tile.channel * argmax_strides.channel;
    int row = near.rows.first, column = near.columns.first;
    for (int left = near.count(); left > 0; left -= kBatch) {
      int32_t cells[kBatch];
      S gradients[kBatch];
      RO_UNROLL for (int i = 0; i < kBatch; ++i) {
        const int bin = row * bins_w + column;
        cells[i] = own_argmax[bin * argmax_strides.cell], gradients[i] = own_grad[bin * grad_strides.cell];
        if (i + 1 < left && ++column > near.columns.last) column = near.columns.first, ++row;
      }
      RO_UNROLL for (int i = 0; i < kBatch; ++i) {
        const int place = place_in(tile, cells[i]);
        if (i < left && place >= 0) tile.sum(place) += widen(gradients[i]);
      }
    }
  }
};

}  // namespace

void rroi_pool(Queue queue, const View& input, const View& rois, Level level, const View& out, const View& argmax,
               PoolMethod method) {
  with_feature_type(input.dtype, [&](auto feature) {
    using S = decltype(feature);
    with_method(method,
                [&](auto make) { pool<S>(queue, make, {input}, rois, {level}, out, argmax.strided<int32_t>()); });
  });
}

void rroi_pool_backward(Queue queue, const View& grad, const View& argmax, const View& rois, Level level,
                        const View& input_grad) {
  with_feature_type(grad.dtype, [&](auto feature) {
    using S = decltype(feature);
    const GatherMaxima<S> gatherer{grad.strided<S>(), strides_of(grad), argmax.strided<int32_t>(), strides_of(argmax),
                                   int(grad.size(3))};
    gather_gradients<S>(queue, grad, rois, {level}, {input_grad}, [&](Workspace&) { return gatherer; });
  });
}

}  // namespace rotated_ops
