// All maps of a call as one kernel argument, so that a pyramid takes no more launches than one map.
#pragma once

#include "pooling/roi.h"
#include "runtime/cuda/threads.cuh"

namespace rotated_ops {

template <class S> struct Pyramid {
  static constexpr int kMaxLevels = 16;

  struct Map {
    S* data;
    Strides strides;
    int height, width;
    Level level;
    int64_t end_block;  // where each level's blocks follow those of the last
    void* copy;         // room for the map in another layout, if the caller makes some
  } maps[kMaxLevels];
  int count;
  RoiTable table;
  PoolShape shape;  // with the first map's size

  Pyramid(const std::vector<View>& views, const View& rois, const std::vector<Level>& levels, const View& pooled)
      : maps{}, count(int(views.size())), table(roi_table(rois, {})), shape(pool_shape(views.at(0), pooled)) {
    if (count > kMaxLevels) throw std::logic_error("rotated-ops: a kernel got too many maps");
    for (int i = 0; i < count; ++i) {
      const View& view = views[i];
      maps[i] = {view.strided<std::remove_const_t<S>>(), strides_of(view), int(view.size(2)), int(view.size(3)),
                 levels.at(i)};
    }
  }

  // Gives each map blocks_of(map) blocks of a grid, and returns their total.
  template <class F> int64_t share_out_blocks(F blocks_of) {
    int64_t total = 0;
    for (int i = 0; i < count; ++i) maps[i].end_block = total += blocks_of(maps[i]);
    return total;
  }

  // This block's level, and its number among that level's blocks.
  RO_TEAM int level_of_block(uint32_t& block) const {
    int level = 0;
    while (blockIdx.x >= maps[level].end_block) ++level;
    block = blockIdx.x - (level ? uint32_t(maps[level - 1].end_block) : 0);
    return level;
  }

  struct Placed {
    Roi roi;
    PoolShape shape;
    int level;
  };

  // A RoI on its map. It is not valid if no level takes it.
  RO_TEAM Placed place(int64_t index) const {
    RoiTable seen = table;
    int level = -1;
    do {
      static_cast<Level&>(seen) = maps[++level].level;
    } while (!is_on_level(seen, index) && level + 1 < count);
    PoolShape own = shape;
    own.height = maps[level].height, own.width = maps[level].width;
    if (!is_on_level(seen, index)) own.images = 0;
    return {read_roi(seen, index, own), own, level};
  }
};

}  // namespace rotated_ops
