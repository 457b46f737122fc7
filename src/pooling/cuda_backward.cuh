// The backward pass of both poolers. A block owns a tile of one map, and a thread one channel of it. They
// go through the RoIs that reach the tile in order, and write each sum once. So there are no atomics, no
// clearing and no change of layout, and the result repeats bit for bit.
#pragma once

#include "pooling/cuda_pyramid.cuh"

namespace rotated_ops {

// A tile has a cell for each lane of a warp, and a row of it fills a 32-byte sector.
constexpr int kTileWidth = 8, kTileHeight = 4, kTileCells = kTileWidth * kTileHeight, kGatherThreads = 128;

// The cells that some RoIs may reach, and their maps, which are numbered by image and then by level.
struct alignas(8) Footprint {
  Bounds<int> cells;
  int first_map, last_map;

  RO_TEAM bool meets(const Bounds<int>& tile, int map) const {
    return (map >= first_map) & (map <= last_map) & may_meet(cells, tile);
  }
};

// Bins of one RoI, numbered row by row.
struct BinRectangle {
  Span rows, columns;

  RO_TEAM int count() const { return rows.count() * columns.count(); }
  RO_TEAM int row(int i) const { return rows.first + i / columns.count(); }
  RO_TEAM int column(int i) const { return columns.first + i % columns.count(); }
};

struct BinFinder {
  Point<Fixed> corner;
  GridFinder grid;

  // No bin reads a cell that is more than half a cell away.
  RO_TEAM BinRectangle near(const Bounds<int>& tile, const PoolShape& shape) const {
    constexpr Fixed cell = kCell<Fixed>, half = cell / 2;
    const Bounds<Fixed> window{tile.left * cell - half, tile.right * cell + 3 * half, tile.top * cell - half,
                               tile.bottom * cell + 3 * half};
    BinRectangle bins{{0, int(shape.bins_h) - 1}, {0, int(shape.bins_w) - 1}};
    grid.narrow(corner, window, bins.rows, bins.columns);
    return bins;
  }
};

// Where to find the RoIs that reach a tile.
struct RoiIndex {
  Footprint* footprints;  // padded to whole groups
  Footprint* groups;      // of 32 RoIs each
  BinFinder* finders;
};

template <class S, class Gatherer>
__global__ void index_rois(const Pyramid<S> pyramid, const RoiIndex index, const Gatherer gatherer) {
  const int64_t roi = thread_in_grid();
  if (roi - lane_in_warp() >= pyramid.shape.rois) return;
  Footprint own{{INT32_MAX, -1, INT32_MAX, -1}, INT32_MAX, -1};
  if (roi < pyramid.shape.rois) {
    const auto placed = pyramid.place(roi);
    if (placed.roi.reads_cells) {
      const Roi& r = placed.roi;
      const Bounds<double> bounds = bounds_of(r.box);
      const auto cell = [](double at, int64_t size) { return int(floor(clamp(at, -1.0, double(size)))); };
      constexpr double kReach = 0.51;
      const int map = int(r.image * pyramid.count + placed.level);
      own = {{cell(bounds.left - kReach, placed.shape.width), cell(bounds.right + kReach, placed.shape.width),
              cell(bounds.top - kReach, placed.shape.height), cell(bounds.bottom + kReach, placed.shape.height)},
             map,
             map};
      index.finders[roi] = {position<Fixed>(r.on_map(0, 0)), {r.box, r.bin_w, r.bin_h}};
      gatherer.prepare(roi, r, placed.shape);
    }
  }
  index.footprints[roi] = own;
  const auto least = [](int v) { return reduce_warp(v, [](int a, int b) { return lo(a, b); }); };
  const Footprint all{
      {least(own.cells.left), -least(-own.cells.right), least(own.cells.top), -least(-own.cells.bottom)},
      least(own.first_map),
      -least(-own.last_map)};
  if (lane_in_warp() == 0) index.groups[roi / kWarpSize] = all;
}

// What a thread works on.
template <class T> struct Tile {
  Bounds<int> cells;
  int map_width;
  int channel;  // the last one, for a thread that has none. Its sums are dropped
  T (*sums)[kGatherThreads + 1];

  RO_TEAM T& sum(int cell) const { return sums[cell][threadIdx.x]; }
};

// The whole block calls gatherer.add(tile, roi, bins) for the bins of a RoI that may reach its tile.
template <class S, class Gatherer> __global__ void __launch_bounds__(kGatherThreads)
    gather_tiles(const Pyramid<S> pyramid, const RoiIndex index, const Gatherer gatherer) {
  using T = Computed<S>;
  __shared__ T sums[kTileCells][kGatherThreads + 1];
  uint32_t block;
  const int level = pyramid.level_of_block(block), lane = lane_in_warp(), channels = int(pyramid.shape.channels);
  const int height = pyramid.maps[level].height, width = pyramid.maps[level].width;
  const auto next = [&](int size, int step) {
    const uint32_t steps = uint32_t(size + step - 1) / step, at = block % steps;
    block /= steps;
    return int(at) * step;
  };
  const int first_channel = next(channels, kGatherThreads), left = next(width, kTileWidth),
            top = next(height, kTileHeight), image = block, map = image * pyramid.count + level;
  const Tile<T> tile{{left, lo(left + kTileWidth, width) - 1, top, lo(top + kTileHeight, height) - 1},
                     width,
                     lo<int>(first_channel + threadIdx.x, channels - 1),
                     sums};
  for (int cell = 0; cell < kTileCells; ++cell) tile.sum(cell) = 0;

  // Each warp finds the same RoIs.
  const int64_t groups = ceil_div(pyramid.shape.rois, kWarpSize);
  for (int64_t first = 0; first < groups; first += kWarpSize) {
    const bool near = first + lane < groups && index.groups[first + lane].meets(tile.cells, map);
    for (uint32_t near_groups = __ballot_sync(kWholeWarp, near); near_groups; near_groups &= near_groups - 1) {
      const int64_t first_roi = (first + lowest_bit(near_groups)) * kWarpSize;
      uint32_t near_rois = __ballot_sync(kWholeWarp, index.footprints[first_roi + lane].meets(tile.cells, map));
      for (; near_rois; near_rois &= near_rois - 1) {
        const int64_t roi = first_roi + lowest_bit(near_rois);
        gatherer.add(tile, roi, index.finders[roi].near(tile.cells, pyramid.shape));
      }
    }
  }

  // Neighbouring threads write neighbouring addresses, in either layout.
  __syncthreads();
  const Strides strides = pyramid.maps[level].strides;
  S* out = pyramid.maps[level].data + image * strides.item + first_channel * strides.channel;
  for (int i = threadIdx.x; i < kTileCells * kGatherThreads; i += kGatherThreads) {
    const int cell = strides.channel == 1 ? i / kGatherThreads : i % kTileCells,
              channel = strides.channel == 1 ? i % kGatherThreads : i / kTileCells;
    const int x = left + cell % kTileWidth, y = top + cell / kTileWidth;
    if (x < width && y < height && first_channel + channel < channels)
      out[channel * strides.channel + (y * width + x) * strides.cell] = narrow<S>(sums[cell][channel]);
  }
}

// make_gatherer(workspace) gives an object with prepare(index, roi, shape), which is called once for each RoI
// that reads cells, and add().
template <class S, class F> void gather_gradients(Queue queue, const View& grad, const View& rois,
                                                  const std::vector<Level>& levels, const std::vector<View>& results,
                                                  F make_gatherer) {
  Pyramid<S> pyramid(results, rois, levels, grad);
  const PoolShape& shape = pyramid.shape;
  const int64_t groups = ceil_div(shape.rois, kWarpSize), blocks = pyramid.share_out_blocks([&](const auto& map) {
    return shape.images * ceil_div(map.height, kTileHeight) * ceil_div(map.width, kTileWidth) *
           ceil_div(shape.channels, kGatherThreads);
  });
  if (blocks == 0) return;
  const auto [index, gatherer] = with_workspace([&](Workspace& workspace) {
    const RoiIndex arrays{workspace.take<Footprint>(groups * kWarpSize), workspace.take<Footprint>(groups),
                          workspace.take<BinFinder>(shape.rois)};
    return std::pair(arrays, make_gatherer(workspace));
  });
  using Gatherer = std::decay_t<decltype(gatherer)>;
  launch_threads(queue, index_rois<S, Gatherer>, shape.rois, pyramid, index, gatherer);
  launch(queue, gather_tiles<S, Gatherer>, blocks, kGatherThreads, pyramid, index, gatherer);
}

}  // namespace rotated_ops
