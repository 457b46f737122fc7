// A block takes some bins and channels of one RoI. It lists each bin's cells once, in shared memory,
// and all channels use the lists.
#include "cuda/threads.cuh"
#include "dtypes.h"
#include "geometry/bin_cells.h"

namespace rotated_ops {
namespace {

constexpr int kThreads = 256, kBins = 64, kListedCells = 64;

template <class S> struct Pooling {
  const S* input;
  Strides in;
  RoiTable table;
  PoolShape shape;
  double spatial_scale;
  PoolMethod method;
  S* out;
  int32_t* argmax;
  Strides to;
  int block_channels;
};

// With kPacked, adjacent channels that move in one access.
template <class U, int N, bool kPacked> struct alignas(!kPacked             ? sizeof(U)
                                                       : N * sizeof(U) < 16 ? N * sizeof(U)
                                                                            : 16) Group {
  U items[N];
};

// Items past `valid` are outside the tensor: they are loaded as the last valid one, and not stored.
template <int N, bool kPacked, class U>
RO_TEAM Group<U, N, kPacked> load_group(const U* from, int64_t stride, int valid) {
  if constexpr (kPacked) {
    return *reinterpret_cast<const Group<U, N, true>*>(from);
  } else {
    Group<U, N, false> group;
    for (int j = 0; j < N; ++j) group.items[j] = from[lo(j, valid - 1) * stride];
    return group;
  }
}

template <class U, int N, bool kPacked>
RO_TEAM void store_group(const Group<U, N, kPacked>& group, U* to, int64_t stride, int valid) {
  if constexpr (kPacked) {
    *reinterpret_cast<Group<U, N, true>*>(to) = group;
  } else {
    for (int j = 0; j < N; ++j) {
      if (j < valid) to[j * stride] = group.items[j];
    }
  }
}

template <class S, bool kPacked> constexpr int kGroupSize = kPacked ? 16 / sizeof(S) : 4;

// One thread's share of a pass: a group of channels of one bin, whose cells lie kBins apart.
template <class S, bool kPacked> RO_TEAM void pool_group(const Pooling<S>& p, bool valid_roi, const S* features,
                                                         const int32_t* cells, int count, bool resumed, int64_t offset,
                                                         int valid) {
  using Running = Maximum<Computed<S>>;
  constexpr int N = kGroupSize<S, kPacked>;
  Running maxima[N];
  Group<S, N, kPacked> values;
  Group<int32_t, N, kPacked> found{};
  if (resumed) {
    values = load_group<N, kPacked>(p.out + offset, p.to.channel, valid);
    if (p.argmax) found = load_group<N, kPacked>(p.argmax + offset, p.to.channel, valid);
  }
  for (int j = 0; j < N; ++j) {
    maxima[j] = resumed ? Running{widen(values.items[j]), found.items[j]}
                        : Running::start(valid_roi, p.method, count ? cells[0] : -1);
  }
#pragma unroll 4
  for (int i = 0; i < count; ++i) {
    const int32_t cell = cells[i * kBins];
    values = load_group<N, kPacked>(features + cell * p.in.cell, p.in.channel, valid);
    for (int j = 0; j < N; ++j) maxima[j].offer(widen(values.items[j]), cell);
  }
  for (int j = 0; j < N; ++j) values.items[j] = narrow<S>(maxima[j].value), found.items[j] = int32_t(maxima[j].cell);
  store_group(values, p.out + offset, p.to.channel, valid);
  if (p.argmax) store_group(found, p.argmax + offset, p.to.channel, valid);
}

template <class S, bool kPacked> __global__ void __launch_bounds__(kThreads) pool_bins(const Pooling<S> p) {
  __shared__ int32_t cells[kListedCells][kBins], counts[kBins];
  __shared__ Roi region;
  // The listers rest here between passes, not in every thread's registers.
  __shared__ __align__(16) char lister_bytes[kBins][sizeof(BinCells)];

  constexpr int N = kGroupSize<S, kPacked>;
  const int all_bins = int(p.shape.bins_h * p.shape.bins_w), bins_w = int(p.shape.bins_w);
  const uint32_t bin_tiles = uint32_t(ceil_div(all_bins, kBins));
  const uint32_t channel_tiles = (uint32_t(p.shape.channels) + p.block_channels - 1) / p.block_channels;
  const int64_t roi = blockIdx.x / bin_tiles / channel_tiles;
  const int first_bin = blockIdx.x % bin_tiles * kBins, bins = lo(kBins, all_bins - first_bin);
  const int first_channel = blockIdx.x / bin_tiles % channel_tiles * p.block_channels;
  const int channels = lo(p.block_channels, int(p.shape.channels) - first_channel), groups = (channels + N - 1) / N;
  const int thread = threadIdx.x;

  if (thread == 0) region = read_roi(p.table, roi, p.shape, p.spatial_scale);
  __syncthreads();

  bool more = true;
  for (bool resumed = false; more; resumed = true) {
    bool unfinished = false;
    if (thread < bins) {
      BinCells& resting = *reinterpret_cast<BinCells*>(lister_bytes[thread]);
      const int bin = first_bin + thread;
      BinCells lister = resumed ? resting : BinCells(region, p.shape, p.method, bin / bins_w, bin % bins_w);
      counts[thread] = lister.fill(region, &cells[0][thread], kBins, kListedCells);
      unfinished = !lister.done();
      resting = lister;
    }
    more = __syncthreads_or(unfinished);

    // Neighbouring threads write neighbouring outputs.
    const bool channels_last = p.to.channel == 1;
    for (int item = thread; item < bins * groups; item += kThreads) {
      const int bin = channels_last ? item / groups : item % bins;
      const int local_channel = (channels_last ? item % groups : item / bins) * N,
                channel = first_channel + local_channel;
      if (resumed && counts[bin] == 0) continue;
      pool_group<S, kPacked>(
          p, region.valid, p.input + hi<int64_t>(region.image, 0) * p.in.item + channel * p.in.channel, &cells[0][bin],
          counts[bin], resumed, roi * p.to.item + channel * p.to.channel + (first_bin + bin) * p.to.cell,
          channels - local_channel);
    }
    if (more) __syncthreads();
  }
}

}  // namespace

void rroi_pool(Queue queue, Dtype dtype, const void* input, Strides in, Dtype roi_dtype, const void* rois,
               PoolShape shape, double spatial_scale, PoolMethod method, void* out, int32_t* argmax, Strides to) {
  with_feature_type(dtype, [&](auto feature) {
    using S = decltype(feature);
    constexpr int N = kGroupSize<S, true>;
    const bool packed = in.channel == 1 && to.channel == 1 && uintptr_t(input) % 16 == 0 && shape.channels % N == 0 &&
                        in.item % N == 0 && in.cell % N == 0;
    // Split the channels only as far as it takes to occupy a large GPU.
    const int64_t tiles = shape.rois * ceil_div(shape.bins_h * shape.bins_w, kBins);
    const int block_channels = int(ceil_div(shape.channels, 32 * ceil_div(1024, tiles)) * 32);
    const Pooling<S> p{static_cast<const S*>(input),
                       in,
                       {rois, roi_dtype},
                       shape,
                       spatial_scale,
                       method,
                       static_cast<S*>(out),
                       argmax,
                       to,
                       block_channels};
    launch(queue, packed ? pool_bins<S, true> : pool_bins<S, false>, tiles * ceil_div(shape.channels, block_channels),
           kThreads, p);
  });
}

}  // namespace rotated_ops
