// The forward pass of both poolers, with channels in the lanes. NCHW maps are turned channels-last
// on the way in, and each RoI's result is turned back on the way out.
#pragma once

#include <optional>

#include "pooling/cpu_bin_lists.h"
#include "pooling/cpu_roi_groups.h"
#include "runtime/cpu/features.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/transpose.h"

namespace rotated_ops {

// One image's features.
template <class S> struct Map {
  const S* data;
  int64_t channel_stride, cell_stride;
};

template <class S, class Rule> class Pooler {
 public:
  Pooler(int threads, Rule rule, PoolShape shape, S* out, int32_t* argmax, Strides out_strides)
      : rule_(rule),
        shape_(shape),
        out_(out),
        argmax_(argmax),
        strides_(out_strides),
        bins_(shape.bins_h * shape.bins_w),
        staged_size_(ceil_div(lo(bins_, kStagedBins) * shape.channels, 64) * 64),
        staged_values_(threads * staged_size_),
        staged_argmax_(argmax ? threads * staged_size_ : 0),
        lists_(threads) {}

  RO_FLATTEN void pool_roi(const Map<S>& map, const Roi& roi, int64_t index, int worker) {
    const int64_t channels = shape_.channels;
    const bool direct = strides_.channel == 1;
    int row = 0, column = 0;
    for (int64_t first = 0; first < bins_; first += kStagedBins) {
      const int64_t bins = lo(kStagedBins, bins_ - first), offset = index * strides_.item + first * strides_.cell;
      S* values = direct ? out_ + offset : staged_values_.data() + worker * staged_size_;
      int32_t* argmax = !argmax_ ? nullptr : direct ? argmax_ + offset : staged_argmax_.data() + worker * staged_size_;
      for (int64_t b = 0; b < bins; ++b) {
        lists_[worker].list(rule_, roi, shape_, row, column);
        each_channel_group<Computed<S>>(channels, map.channel_stride == 1, [&](auto groups, int64_t channel) {
          fold(groups, map, channel, roi, lists_[worker], values, argmax, b * channels + channel);
        });
        if (++column == shape_.bins_w) column = 0, ++row;
      }
      if (direct) continue;
      transpose(values, channels, out_ + offset, bins_, bins, channels);
      if (argmax) transpose(argmax, channels, argmax_ + offset, bins_, bins, channels);
    }
  }

 private:
  template <class Groups> RO_INLINE void fold(Groups, const Map<S>& map, int64_t channel, const Roi& roi,
                                              const BinList<Rule>& list, S* values, int32_t* argmax,
                                              int64_t offset) const {
    using V = typename Groups::Value;
    typename Rule::template Fold<V> folds[Groups::kGroups];
#pragma GCC unroll 8
    for (auto& fold : folds) fold = rule_.template start<V>(roi, list.entries.data(), list.count);
    const int64_t group_stride = Groups::kStep > 1 ? Groups::kStep : map.channel_stride;
    for (int64_t i = 0; i < list.count; ++i) {
      const auto entry = list.entries[i];
      const S* features = map.data + channel * map.channel_stride + Rule::cell_of(entry) * map.cell_stride;
#pragma GCC unroll 8
      for (int g = 0; g < Groups::kGroups; ++g) folds[g].add(load_features<V>(features + g * group_stride), entry);
    }
#pragma GCC unroll 8
    for (int g = 0; g < Groups::kGroups; ++g) {
      store_features(folds[g].value, values + offset + g * Groups::kStep);
      if constexpr (Rule::kHasArgmax) {
        const auto cells = cast<int32_t>(folds[g].cell);
        if (argmax) memcpy(argmax + offset + g * Groups::kStep, &cells, sizeof(cells));
      }
    }
  }

  Rule rule_;
  PoolShape shape_;
  S* out_;
  int32_t* argmax_;
  Strides strides_;
  int64_t bins_, staged_size_;
  Scratch<S> staged_values_;
  Scratch<int32_t> staged_argmax_;
  std::vector<BinList<Rule>> lists_;
};

template <class S, class Rule>
void pool(int available_threads, Rule rule, const View& maps, RoiTable table, const View& pooled, int32_t* argmax) {
  const S* input = maps.strided<S>();
  S* out = pooled.strided<S>();
  const Strides strides = strides_of(maps), out_strides = strides_of(pooled);
  const PoolShape shape = pool_shape(maps, pooled);
  const RoiGroups groups(table, shape);
  const int64_t bins = shape.bins_h * shape.bins_w, cells = shape.height * shape.width, channels = shape.channels;
  prefer_huge_pages(out, shape.rois * out_strides.item * sizeof(S));
  prefer_huge_pages(argmax, shape.rois * out_strides.item * sizeof(int32_t));
  Pooler<S, Rule> pooler(available_threads, rule, shape, out, argmax, out_strides);
  std::optional<Scratch<S>> channels_last;

  for (int64_t image = 0; image < shape.images; ++image) {
    const int64_t count = groups.count(image);
    const int64_t* rois = groups.rois(image);
    double reads = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double area =
          roi_field(table, rois[i], 3) * roi_field(table, rois[i], 4) * table.spatial_scale * table.spatial_scale;
      reads += hi(lo(area, double(cells)), double(bins));
    }
    const int threads = threads_for(available_threads, 0.2 * reads * channels + 30.0 * count * bins);

    Map<S> map{input + image * strides.item, strides.channel, strides.cell};
    // A strided read costs about three times as much as moving a feature.
    if (strides.channel != 1 && strides.cell == 1 && channels >= kLanes<Computed<S>> && 3 * reads > cells) {
      if (!channels_last) channels_last.emplace(cells * channels);
      parallel_ranges(cells, 256, threads, [&](int64_t begin, int64_t end, int) {
        for (int64_t next = 0; next < channels; next += 16) {
          const int64_t c = hi<int64_t>(0, lo(next, channels - 16));
          transpose(map.data + c * strides.channel + begin, strides.channel,
                    channels_last->data() + begin * channels + c, channels, lo<int64_t>(16, channels), end - begin);
        }
      });
      map = {channels_last->data(), 1, channels};
    }
    parallel_for(count, threads, [&](int64_t i, int worker) {
      pooler.pool_roi(map, read_roi(table, rois[i], shape), rois[i], worker);
    });
  }
}

}  // namespace rotated_ops
