// RRoI pooling with channels in the lanes. NCHW maps are turned channels-last on the way in, and
// each RoI's result is turned back on the way out.
#include <algorithm>
#include <optional>

#include "cpu/features.h"
#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "cpu/roi_groups.h"
#include "cpu/transpose.h"
#include "geometry/bin_cells.h"

namespace rotated_ops {
namespace {

// One image's features.
template <class S> struct Map {
  const S* data;
  int64_t channel_stride, cell_stride;
};

// One bufferful of a bin's cells, and the bin's results, in which channels are adjacent.
template <class S> struct BinPass {
  bool valid_roi;
  PoolMethod method;
  const int32_t* cells;
  int count;
  bool resumed;  // the results hold the maxima of earlier passes
  S* values;
  int32_t* argmax;

  // Takes kGroups values of type V, from `channel` on.
  template <class V, int kGroups> RO_INLINE void pool(const Map<S>& map, int64_t channel) const {
    using T = Computed<S>;
    constexpr int kStep = sizeof(V) / sizeof(T);
    using Cells = Like<V, int32_t>;
    Maximum<V> maxima[kGroups];
    const Maximum<V> start = Maximum<V>::start(valid_roi, method, count ? cells[0] : -1);
#pragma GCC unroll 8
    for (int g = 0; g < kGroups; ++g) {
      maxima[g] = start;
      if (!resumed) continue;
      Cells earlier;
      memcpy(&earlier, argmax + channel + g * kStep, sizeof(Cells));
      maxima[g] = {load_features<V>(values + channel + g * kStep), cast<Int<T>>(earlier)};
    }
    const int64_t group_stride = kStep > 1 ? kStep : map.channel_stride;
    const S* first = map.data + channel * map.channel_stride;
    for (int i = 0; i < count; ++i) {
      const S* features = first + cells[i] * map.cell_stride;
#pragma GCC unroll 8
      for (int g = 0; g < kGroups; ++g) maxima[g].offer(load_features<V>(features + g * group_stride), cells[i]);
    }
#pragma GCC unroll 8
    for (int g = 0; g < kGroups; ++g) {
      store_features(maxima[g].value, values + channel + g * kStep);
      const Cells found = cast<int32_t>(maxima[g].cell);
      memcpy(argmax + channel + g * kStep, &found, sizeof(Cells));
    }
  }

  void pool_all(const Map<S>& map, int64_t channels) const {
    using T = Computed<S>;
    constexpr int kWidth = kLanes<T>, kGroups = kRegisterBytes == 64 ? 8 : 4;  // as many as fit the registers
    int64_t c = 0;
    if (map.channel_stride == 1 && channels >= kWidth) {
      for (; c + kGroups * kWidth <= channels; c += kGroups * kWidth) pool<Pack<T>, kGroups>(map, c);
      // Offering a cell twice changes nothing, so the last register may overlap the one before.
      for (; c < channels; c += kWidth) pool<Pack<T>, 1>(map, lo(c, channels - kWidth));
    }
    for (; c + 3 <= channels; c += 3) pool<T, 3>(map, c);  // three, for RGB
    for (; c < channels; ++c) pool<T, 1>(map, c);
  }
};

template <class S> class Pooler {
 public:
  Pooler(int threads, PoolShape shape, PoolMethod method, S* out, int32_t* argmax, Strides out_strides)
      : shape_(shape),
        method_(method),
        out_(out),
        argmax_(argmax),
        strides_(out_strides),
        bins_(shape.bins_h * shape.bins_w),
        staged_size_(ceil_div(lo(bins_, kStagedBins) * shape.channels, 64) * 64),
        staged_values_(threads * staged_size_),
        staged_argmax_(threads * staged_size_) {}

  RO_FLATTEN void pool_roi(const Map<S>& map, const Roi& roi, int64_t index, int worker) const {
    const int64_t channels = shape_.channels;
    const bool direct = strides_.channel == 1;
    S* staged_values = staged_values_.data() + worker * staged_size_;
    int32_t* staged_argmax = staged_argmax_.data() + worker * staged_size_;
    int row = 0, column = 0;
    for (int64_t first = 0; first < bins_; first += kStagedBins) {
      const int64_t bins = lo(kStagedBins, bins_ - first), offset = index * strides_.item + first * strides_.cell;
      S* values = direct ? out_ + offset : staged_values;
      int32_t* argmax = direct && argmax_ ? argmax_ + offset : staged_argmax;
      for (int64_t b = 0; b < bins; ++b) {
        pool_bin(map, roi, row, column, values + b * channels, argmax + b * channels);
        if (++column == shape_.bins_w) column = 0, ++row;
      }
      if (direct) continue;
      transpose(values, channels, out_ + offset, bins_, bins, channels);
      if (argmax_) transpose(argmax, channels, argmax_ + offset, bins_, bins, channels);
    }
  }

 private:
  static constexpr int64_t kStagedBins = 64;
  static constexpr int kListedCells = 256;

  void pool_bin(const Map<S>& map, const Roi& roi, int row, int column, S* values, int32_t* argmax) const {
    BinCells list(roi, shape_, method_, row, column);
    int32_t cells[kListedCells];
    bool resumed = false;
    do {
      const int count = list.fill(roi, cells, 1, kListedCells);
      BinPass<S>{roi.valid, method_, cells, count, resumed, values, argmax}.pool_all(map, shape_.channels);
      resumed = true;
    } while (!list.done());
  }

  PoolShape shape_;
  PoolMethod method_;
  S* out_;
  int32_t* argmax_;
  Strides strides_;
  int64_t bins_, staged_size_;
  Scratch<S> staged_values_;
  Scratch<int32_t> staged_argmax_;
};

template <class S> void pool(int available_threads, const S* input, Strides strides, RoiTable table, PoolShape shape,
                             double spatial_scale, PoolMethod method, S* out, int32_t* argmax, Strides out_strides) {
  RoiGroups groups(table, shape);
  const int64_t bins = shape.bins_h * shape.bins_w, cells = shape.height * shape.width, channels = shape.channels;
  prefer_huge_pages(out, shape.rois * out_strides.item * sizeof(S));
  prefer_huge_pages(argmax, shape.rois * out_strides.item * sizeof(int32_t));
  const Pooler<S> pooler(available_threads, shape, method, out, argmax, out_strides);
  std::optional<Scratch<S>> channels_last;

  for (int64_t image = 0; image < shape.images; ++image) {
    const int64_t count = groups.count(image);
    const int64_t* rois = groups.rois(image);
    double reads = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double area = table.field(rois[i], 3) * table.field(rois[i], 4) * spatial_scale * spatial_scale;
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
      pooler.pool_roi(map, read_roi(table, rois[i], shape, spatial_scale), rois[i], worker);
    });
  }
}

}  // namespace

void rroi_pool(Queue queue, Dtype dtype, const void* input, Strides input_strides, Dtype roi_dtype, const void* rois,
               PoolShape shape, double spatial_scale, PoolMethod method, void* out, int32_t* argmax,
               Strides out_strides) {
  with_feature_type(dtype, [&](auto feature) {
    using S = decltype(feature);
    pool(queue.threads, static_cast<const S*>(input), input_strides, {rois, roi_dtype}, shape, spatial_scale, method,
         static_cast<S*>(out), argmax, out_strides);
  });
}

}  // namespace rotated_ops
