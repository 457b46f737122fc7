// Feature maps and pooled RoIs, as the kernels address them.
#pragma once

#include "kernels.h"

namespace rotated_ops {

// With height and width flattened into cells.
struct Strides {
  int64_t item, channel, cell;
};

// Of a tensor (N, C, H, W) whose rows follow each other evenly. torch's own strides are arbitrary for a
// dimension of size 1.
inline Strides strides_of(const View& maps) {
  const int64_t channels = maps.size(1), cells = maps.size(2) * maps.size(3),
                cell = maps.stride(maps.size(3) == 1 ? 2 : 3);
  if (maps.is_contiguous()) return {channels * cells, cells, 1};
  if (maps.size(2) > 1 && maps.stride(2) != cell * maps.size(3))
    throw std::logic_error("rotated-ops: a kernel got uneven rows");
  return {maps.size(0) > 1 ? maps.stride(0) : channels * cells, maps.stride(1), cell};
}

struct PoolShape {
  int64_t images, channels, height, width, rois, bins_h, bins_w;
};

inline PoolShape pool_shape(const View& maps, const View& pooled) {
  return {maps.size(0), maps.size(1), maps.size(2), maps.size(3), pooled.size(0), pooled.size(2), pooled.size(3)};
}

}  // namespace rotated_ops
