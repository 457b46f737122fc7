// The forward pass of both poolers, with channels in the lanes. NCHW maps are turned channels-last
// on the way in, and each RoI's result is turned back on the way out.
#pragma once

#include <array>
#include <optional>

#include "pooling/cpu_bin_lists.h"
#include "runtime/cpu/features.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/transpose.h"

namespace rotated_ops {

// Some channels of one image.
template <class S> struct Map {
  const S* data;
  int64_t channels, channel_stride, cell_stride;
};

// The same channels of one RoI's result.
template <class S> struct Result {
  S* values;
  int32_t* argmax;  // or null
  Strides strides;

  Result at(int64_t roi, int64_t channel) const {
    const int64_t offset = roi * strides.item + channel * strides.channel;
    return {values + offset, argmax ? argmax + offset : nullptr, strides};
  }
};

// Pools up to kTriple channels with no lists. A pooler may overload this for its reader.
template <class S, class Reader>
RO_FLATTEN void pool_triple(const Reader reader, const PoolShape& shape, const Map<S> map, const Result<S> out) {
  int64_t from[kTriple], to[kTriple];  // missing channels repeat the last
  for (int j = 0; j < kTriple; ++j) {
    const int64_t channel = lo<int64_t>(j, map.channels - 1);
    from[j] = channel * map.channel_stride, to[j] = channel * out.strides.channel;
  }
  each_bin(shape, [&](int row, int column, int bin) {
    const int64_t offset = bin * out.strides.cell;
    typename Reader::template Fold<Computed<S>> folds[kTriple];
    fold_bin(reader, row, column, folds, [&](int32_t cell) {
      const S* features = map.data + cell * map.cell_stride;
      return std::array{features[0], features[from[1]], features[from[2]]};
    });
    RO_UNROLL for (int j = 0; j < kTriple; ++j) {
      out.values[offset + to[j]] = narrow<S>(folds[j].value);
      if constexpr (Reader::kHasArgmax) {
        if (out.argmax) out.argmax[offset + to[j]] = int32_t(folds[j].cell);
      }
    }
  });
}

// One thread's means to pool from lists.
template <class S, class Reader> class alignas(64) ListPooler {
 public:
  RO_FLATTEN void pool(const BinLists<Reader>& lists, int64_t all_bins, const Map<S> map, const Result<S> out) {
    const bool direct = out.strides.channel == 1;
    const int64_t pitch = direct ? out.strides.cell : map.channels, staged = lo(all_bins, kStagedBins) * pitch;
    if (!direct) values_.resize(staged), argmax_.resize(out.argmax ? staged : 0);
    for (int64_t first = 0; first < all_bins; first += kStagedBins) {
      const int64_t bins = lo(kStagedBins, all_bins - first), offset = first * out.strides.cell;
      S* values = direct ? out.values + offset : values_.data();
      int32_t* argmax = !out.argmax ? nullptr : direct ? out.argmax + offset : argmax_.data();
      for (int64_t b = 0; b < bins; ++b) {
        const Entry *begin = lists.begin(first + b), *end = lists.end(first + b);
        each_channel_group<Computed<S>>(map.channels, map.channel_stride == 1, [&](auto groups, int64_t channel) {
          fold(groups, *lists.reader, begin, end, map, channel, values, argmax, b * pitch + channel);
        });
      }
      if (direct) continue;
      transpose(values, pitch, out.values + offset, all_bins, bins, map.channels);
      if (argmax) transpose(argmax, pitch, out.argmax + offset, all_bins, bins, map.channels);
    }
  }

 private:
  using Entry = typename Reader::Entry;

  template <class Groups> static RO_INLINE void fold(Groups, const Reader& reader, const Entry* begin, const Entry* end,
                                                     const Map<S>& map, int64_t channel, S* values, int32_t* argmax,
                                                     int64_t offset) {
    using V = typename Groups::Value;
    typename Reader::template Fold<V> folds[Groups::kGroups];
    RO_UNROLL for (auto& fold : folds) fold =
        begin < end ? reader.template start<V>(*begin) : reader.template blank<V>();
    const int64_t group_stride = Groups::kStep > 1 ? Groups::kStep : map.channel_stride;
    for (const Entry* next = begin; next < end; ++next) {
      const Entry entry = *next;
      const S* features = map.data + channel * map.channel_stride + Reader::cell_of(entry) * map.cell_stride;
      RO_UNROLL for (int g = 0; g < Groups::kGroups; ++g) folds[g].add(load_features<V>(features + g * group_stride),
                                                                       entry);
    }
    RO_UNROLL for (int g = 0; g < Groups::kGroups; ++g) {
      store_features(folds[g].value, values + offset + g * Groups::kStep);
      if constexpr (Reader::kHasArgmax) {
        const auto cells = cast<int32_t>(folds[g].cell);
        if (argmax) memcpy(argmax + offset + g * Groups::kStep, &cells, sizeof(cells));
      }
    }
  }

  std::vector<S> values_;
  std::vector<int32_t> argmax_;
};

// Pools the RoIs that the table's level takes. make(roi, shape) gives a RoI's reader.
template <class S, class Make>
void pool(int available_threads, Make make, const View& maps, RoiTable table, const View& pooled, int32_t* argmax) {
  using Reader = typename RoiLists<Make>::Reader;
  const Strides strides = strides_of(maps);
  const Result<S> out{pooled.strided<S>(), argmax, strides_of(pooled)};
  const PoolShape shape = pool_shape(maps, pooled);
  RoiGroups groups(table, shape);
  if (shape.bins_h * shape.bins_w > 1) groups.sort_by_place(table, shape);
  const int64_t bins = shape.bins_h * shape.bins_w, cells = shape.height * shape.width, channels = shape.channels;
  prefer_huge_pages(out.values, shape.rois * out.strides.item * sizeof(S));
  prefer_huge_pages(argmax, shape.rois * out.strides.item * sizeof(int32_t));
  const auto map_of = [&, input = maps.strided<S>()](int64_t image, int64_t first, int64_t most) {
    return Map<S>{input + image * strides.item + first * strides.channel, lo(most, channels - first), strides.channel,
                  strides.cell};
  };

  // Each RoI is a task, unless its image is NCHW and so much of it is read that turning it pays.
  std::vector<int64_t> direct_rois, turned_rois, turned_images;
  double all_reads = 0;
  for (int64_t image = 0; image < shape.images; ++image) {
    const int64_t *rois = groups.rois(image), *end = rois + groups.count(image);
    double reads = 0;
    for (const int64_t* roi = rois; roi < end; ++roi) {
      const double area =
          roi_field(table, *roi, 3) * roi_field(table, *roi, 4) * table.spatial_scale * table.spatial_scale;
      reads += hi(lo(area, double(cells)), 4.0 * bins);
    }
    all_reads += reads;
    // A strided read costs about three times as much as moving a feature.
    const bool turned = strides.channel != 1 && strides.cell == 1 && channels > kFewChannels &&
                        channels >= kLanes<Computed<S>> && cells > 0 && 3 * reads > cells;
    if (turned) turned_images.push_back(image);
    std::vector<int64_t>& chosen = turned ? turned_rois : direct_rois;
    chosen.insert(chosen.end(), rois, end);
  }
  const int threads = threads_for(available_threads, all_reads * (0.1 * channels + 3));
  RoiLists<Make> lists(threads, make, table, shape);
  std::vector<ListPooler<S, Reader>> poolers(threads);
  const auto pool_from_lists = [&](int64_t roi, const Map<S>& map, int64_t first_channel, int worker) {
    poolers[worker].pool(lists.of(roi, worker), bins, map, out.at(roi, first_channel));
  };

  parallel_for(direct_rois.size(), threads, [&](int64_t task, int worker) {
    const int64_t roi = direct_rois[task], image = roi_image(table, roi, shape.images);
    if (channels > kFewChannels) return pool_from_lists(roi, map_of(image, 0, channels), 0, worker);
    for (int64_t first = 0; first < channels; first += kTriple)
      pool_triple(lists.reader(roi), shape, map_of(image, first, kTriple), out.at(roi, first));
  });
  if (turned_images.empty()) return;

  // A task turns one slab and pools from it. With fewer slabs than threads, several turn the same one and
  // share out its RoIs, unless that would take much memory.
  const int64_t width = lo(channels, kSlabChannels<Computed<S>>), slabs = ceil_div(channels, width);
  const int64_t all_slabs = turned_images.size() * slabs,
                parts = clamp<int64_t>((64 << 20) / (cells * width * sizeof(S)), 1, ceil_div(threads, all_slabs));
  if (slabs > 1) lists.keep(turned_rois.data(), turned_rois.size(), threads);
  std::vector<std::optional<Scratch<S>>> turned(threads);
  parallel_for(all_slabs * parts, threads, [&](int64_t task, int worker) {
    const int64_t part = task % parts, first = task / parts % slabs * width,
                  image = turned_images[task / parts / slabs];
    const Map<S> planes = map_of(image, first, width);
    if (!turned[worker]) turned[worker].emplace(cells * width);
    S* slab = turned[worker]->data();
    constexpr int64_t kRows = kLanes<Computed<S>>;  // more would compete for the same sets of the cache
    for (int64_t cell = 0; cell < cells; cell += 256) {
      for (int64_t c = 0; c < planes.channels; c += kRows) {
        transpose(planes.data + c * strides.channel + cell, strides.channel, slab + cell * planes.channels + c,
                  planes.channels, lo(kRows, planes.channels - c), lo<int64_t>(256, cells - cell));
      }
    }
    // Threads that went through the result side by side would each clear the same fresh pages.
    const int64_t begin = part * groups.count(image) / parts, count = (part + 1) * groups.count(image) / parts - begin;
    for (int64_t i = 0; i < count; ++i) {
      poll_interrupt();
      const int64_t roi = groups.rois(image)[begin + (i + count * worker / threads) % count];
      pool_from_lists(roi, {slab, planes.channels, 1, planes.channels}, first, worker);
    }
  });
}

}  // namespace rotated_ops
