// Each lane of a warp has tested its own shape against 32 others, and few pairs are near. If each lane worked through
// its own, the warp would run the geometry as often as its busiest lane needs. So the lanes pool their pairs.
#pragma once

#include "runtime/cuda/threads.cuh"

namespace rotated_ops {

// In shared memory, one for each warp.
using PairQueue = uint16_t[kWarpSize * 32];

class NearPairs {
 public:
  // Bit i of `near` says that this lane's shape is near the i-th other. All lanes call each method.
  RO_TEAM explicit NearPairs(uint32_t near) : near_(near) {
    if (!__any_sync(kWholeWarp, near != 0)) return;
    end_ = sum_through_lane(__popc(near));
    count_ = __shfl_sync(kWholeWarp, end_, kWarpSize - 1);
  }

  RO_TEAM int count() const { return count_; }

  // Some lane calls visit(lane, i) for each pair. That comes after all that any lane has written so far, and before
  // all that it does next.
  template <class F> RO_TEAM void share_out(PairQueue& queue, F visit) const {
    if (count_ == 0) return;
    int place = end_;
    for (uint32_t bits = near_; bits; bits &= bits - 1)
      queue[--place] = uint16_t(lane_in_warp() * 32 + lowest_bit(bits));
    __syncwarp();
    for (place = lane_in_warp(); place < count_; place += kWarpSize) visit(queue[place] / 32, queue[place] % 32);
    __syncwarp();
  }

 private:
  uint32_t near_;
  int end_ = 0, count_ = 0;
};

}  // namespace rotated_ops
