#include "ops/rroi_align/op.h"
#include "pooling/cpu_backward.h"
#include "pooling/cpu_bin_lists.h"
#include "pooling/cpu_forward.h"
#include "runtime/cpu/features.h"

namespace rotated_ops {

// Neighbouring samples read the same cells, so merging their taps saves about half of the reads, and of the
// backward pass's additions.
template <class T> RO_INLINE void list_bin(const AlignReader<T>& reader, int row, int column, Appender<Tap<T>>& list) {
  // Where the latest tap is listed for each cell modulo 4 x 4.
  constexpr int kSlots = 16;
  int64_t places[kSlots] = {};
  int32_t cells[kSlots];
  for (int32_t& cell : cells) cell = -1;
  reader.each_sample(row, column, [&](const Sample<T>& sample) {
    list.make_room(4);
    Tap<T>* const taps = list.entries.data();
    sample.each_tap([&](int x, int y, T weight) {
      const int slot = (y & 3) * 4 + (x & 3);
      const int32_t cell = reader.cell_at(x, y);
      const int64_t fresh = cells[slot] != cell;
      *list.next = {cell, 0};
      places[slot] += -fresh & (list.next - taps - places[slot]);
      cells[slot] = cell;
      taps[places[slot]].weight += weight;
      list.next += fresh;
    });
  });
}

namespace {

// Spreads the gradients of up to kTriple channels with no lists.
template <int kCount, class S, class T> RO_FLATTEN void spread_few(const AlignReader<T> reader, const PoolShape& shape,
                                                                   const S* grad, const Strides from, T* sums,
                                                                   const Strides to) {
  each_bin(shape, [&](int row, int column, int bin) {
    T gradients[kCount];
    RO_UNROLL for (int j = 0; j < kCount; ++j) gradients[j] = widen(grad[bin * from.cell + j * from.channel]);
    reader.each_entry(row, column, [&](Tap<T> tap) {
      T* at = sums + tap.cell * to.cell;
      RO_UNROLL for (int j = 0; j < kCount; ++j) at[j * to.channel] = mad(gradients[j], tap.weight, at[j * to.channel]);
    });
  });
}

// One thread's means to spread the gradients of RoIs over their taps.
template <class S> struct alignas(64) Spreader {
  using T = Computed<S>;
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

  template <class Groups> static RO_INLINE void spread(Groups, const Tap<T>* begin, const Tap<T>* end, const S* grad,
                                                       const SumBlock<T>& block, int64_t channel) {
    using V = typename Groups::Value;
    V gradients[Groups::kGroups];
#pragma GCC unroll 8
    for (int g = 0; g < Groups::kGroups; ++g) gradients[g] = load_features<V>(grad + channel + g * Groups::kStep);
    const int64_t group_stride = Groups::kStep > 1 ? Groups::kStep : block.strides.channel,
                  cell_stride = block.strides.cell;
    T* first = block.sums + channel * block.strides.channel;
    for (const Tap<T>* tap = begin; tap < end; ++tap) {
      T* sums = first + tap->cell * cell_stride;
      const V weight(tap->weight);
#pragma GCC unroll 8
      for (int g = 0; g < Groups::kGroups; ++g) {
        store_features(mad(gradients[g], weight, load_features<V>(sums + g * group_stride)), sums + g * group_stride);
      }
    }
  }

  RO_FLATTEN void add_roi(const BinLists<AlignReader<T>>& lists, int64_t all_bins, const S* grad, Strides strides,
                          const SumBlock<T> block) {
    for (int64_t first = 0; first < all_bins; first += kStagedBins) {
      const int64_t bins = lo(kStagedBins, all_bins - first);
      const auto rows = adjacent_channels(grad + first * strides.cell, strides, bins, block.channels);
      for (int64_t b = 0; b < bins; ++b) {
        const Tap<T>*begin = lists.begin(first + b), *end = lists.end(first + b);
        each_channel_group<T>(block.channels, block.strides.channel == 1, [&](auto groups, int64_t channel) {
          spread(groups, begin, end, rows.first + b * rows.second, block, channel);
        });
      }
    }
  }
};

template <class S>
void spread_gradients(int threads, const View& grad, RoiTable table, const View& input_grad, int sampling_ratio) {
  using T = Computed<S>;
  const PoolShape shape = pool_shape(input_grad, grad);
  const int64_t bins = shape.bins_h * shape.bins_w;
  const bool few = shape.channels <= kFewChannels;
  // Turning the sums to NCHW pays once there is about a tap for each cell.
  const bool crowded = 8 * shape.rois * bins > shape.images * shape.height * shape.width;
  GradientSummer<S> summer(threads, table, input_grad, grad,
                           {kSlabChannels<T>, crowded && !few && shape.channels >= kLanes<T>});
  if (bins > 1) summer.groups.sort_by_place(table, shape);
  RoiLists<MakeAlignReader<T>> lists(summer.threads, {sampling_ratio}, table, shape);
  if (summer.blocks > 1) lists.keep(summer.groups.rois(0), summer.groups.total(), summer.threads);
  std::vector<Spreader<S>> spreaders(summer.threads);
  const Strides from = strides_of(grad);
  summer.sum([&](int64_t roi, const SumBlock<T>& block, int worker) {
    const S* own = grad.strided<S>() + roi * from.item + block.first_channel * from.channel;
    if (!few) return spreaders[worker].add_roi(lists.of(roi, worker), bins, own, from, block);
    for (int64_t c = 0, count; c < block.channels; c += count) {
      count = block.channels - c >= kTriple ? kTriple : 1;
      (count == 1 ? spread_few<1, S, T> : spread_few<kTriple, S, T>)(lists.reader(roi), shape, own + c * from.channel,
                                                                     from, block.sums + c * block.strides.channel,
                                                                     block.strides);
    }
  });
}

}  // namespace

void rroi_align(Queue queue, const std::vector<View>& inputs, const View& rois, const std::vector<Level>& levels,
                const View& out, int sampling_ratio) {
  with_feature_type(out.dtype, [&](auto feature) {
    using S = decltype(feature);
    for (size_t i = 0; i < inputs.size(); ++i) {
      pool<S>(queue.threads, MakeAlignReader<Computed<S>>{sampling_ratio}, inputs[i], roi_table(rois, levels.at(i)),
              out, nullptr);
    }
  });
}

void rroi_align_backward(Queue queue, const View& grad, const View& rois, const std::vector<Level>& levels,
                         const std::vector<View>& input_grads, int sampling_ratio) {
  with_feature_type(grad.dtype, [&](auto feature) {
    for (size_t i = 0; i < input_grads.size(); ++i) {
      if (input_grads[i].count() == 0) continue;
      spread_gradients<decltype(feature)>(queue.threads, grad, roi_table(rois, levels.at(i)), input_grads[i],
                                          sampling_ratio);
    }
  });
}

}  // namespace rotated_ops
