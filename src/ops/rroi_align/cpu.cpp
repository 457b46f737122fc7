#include "ops/rroi_align/op.h"
#include "pooling/cpu_backward.h"
#include "pooling/cpu_bin_lists.h"
#include "pooling/cpu_forward.h"
#include "runtime/cpu/features.h"

namespace rotated_ops {
namespace {

// One thread's means to spread the gradients of RoIs over their taps.
template <class S> struct Spreader {
  using T = Computed<S>;
  BinList<MeanOfSamples<T>> list;
  std::vector<S> staged;

  // Some bins' gradients with their channels adjacent, and the step between the bins.
  std::pair<const S*, int64_t> adjacent_channels(const S* grad, Strides strides, int64_t bins, int64_t channels) {
    if (strides.channel == 1) return {grad, strides.cell};
    staged.resize(hi<size_t>(staged.size(), bins * channels));
    if (strides.cell == 1) {
      transpose(grad, strides.channel, staged.data(), channels, channels, bins);
    } else {
      for (int64_t b = 0; b < bins; ++b) {
        for (int64_t c = 0; c < channels; ++c) staged[b * channels + c] = grad[b * strides.cell + c * strides.channel];
      }
    }
    return {staged.data(), channels};
  }

  template <class Groups>
  RO_INLINE void spread(Groups, const S* grad, const SumBlock<T>& block, int64_t channel) const {
    using V = typename Groups::Value;
    V gradients[Groups::kGroups];
#pragma GCC unroll 8
    for (int g = 0; g < Groups::kGroups; ++g) gradients[g] = load_features<V>(grad + channel + g * Groups::kStep);
    const int64_t group_stride = Groups::kStep > 1 ? Groups::kStep : block.strides.channel,
                  cell_stride = block.strides.cell;
    T* first = block.sums + channel * block.strides.channel;
    for (const Tap<T>*tap = list.entries.data(), *end = tap + list.count; tap < end; ++tap) {
      T* sums = first + tap->cell * cell_stride;
      const V weight(tap->weight);
#pragma GCC unroll 8
      for (int g = 0; g < Groups::kGroups; ++g) {
        store_features(mad(gradients[g], weight, load_features<V>(sums + g * group_stride)), sums + g * group_stride);
      }
    }
  }

  RO_FLATTEN void add_roi(MeanOfSamples<T> rule, const Roi& roi, const PoolShape& shape, const S* grad, Strides strides,
                          const SumBlock<T>& block) {
    const int64_t all_bins = shape.bins_h * shape.bins_w;
    int row = 0, column = 0;
    for (int64_t first = 0; first < all_bins; first += kStagedBins) {
      const int64_t bins = lo(kStagedBins, all_bins - first);
      const auto rows = adjacent_channels(grad + block.first_channel * strides.channel + first * strides.cell, strides,
                                          bins, block.channels);
      for (int64_t b = 0; b < bins; ++b) {
        list.list(rule, roi, shape, row, column);
        each_channel_group<T>(block.channels, block.strides.channel == 1, [&](auto groups, int64_t channel) {
          spread(groups, rows.first + b * rows.second, block, channel);
        });
        if (++column == shape.bins_w) column = 0, ++row;
      }
    }
  }
};

}  // namespace

// The kernels change the layout themselves, an image at a time.
bool wants_channels_last(Queue, const View&, const View&) { return false; }

void rroi_align(Queue queue, const View& input, const View& rois, Level level, const View& out, int sampling_ratio) {
  with_feature_type(input.dtype, [&](auto feature) {
    using S = decltype(feature);
    pool<S>(queue.threads, MeanOfSamples<Computed<S>>{sampling_ratio}, input, roi_table(rois, level), out, nullptr);
  });
}

void rroi_align_backward(Queue queue, const View& grad, const View& rois, Level level, const View& sums, bool,
                         int sampling_ratio) {
  const PoolShape shape = pool_shape(sums, grad);
  const RoiTable table = roi_table(rois, level);
  const Strides from = strides_of(grad), to = strides_of(sums);
  with_feature_type(grad.dtype, [&](auto feature) {
    using S = decltype(feature);
    using T = Computed<S>;
    // Turning the sums to NCHW pays once there is about a tap for each cell. Each block lists the taps
    // anew, so blocks are as wide as a full set of registers.
    const bool crowded = 8 * shape.rois * shape.bins_h * shape.bins_w > shape.images * shape.height * shape.width;
    std::vector<Spreader<S>> spreaders(queue.threads);
    sum_gradients(queue.threads, table, shape, sums.strided<T>(), to, {128, crowded && shape.channels >= kLanes<T>},
                  [&](int64_t roi, const SumBlock<T>& block, int worker) {
                    spreaders[worker].add_roi({sampling_ratio}, read_roi(table, roi, shape), shape,
                                              grad.strided<S>() + roi * from.item, from, block);
                  });
  });
}

}  // namespace rotated_ops
