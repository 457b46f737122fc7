// Where a thread stands in its warp and grid.
#pragma once

#include <launch.cuh>

#include "geometry/lanes.h"

namespace rotated_ops {

constexpr int kWarpSize = 32;
constexpr unsigned kWholeWarp = ~0u;

RO_TEAM int64_t thread_in_grid() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
RO_TEAM int lane_in_warp() { return threadIdx.x % kWarpSize; }

// Every lane gets the result.
template <class T, class F> RO_TEAM T reduce_warp(T value, F combine) {
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    value = combine(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

RO_TEAM int sum_over_warp(int value) {
  return reduce_warp(value, [](int a, int b) { return a + b; });
}

// Of this lane and those before it.
RO_TEAM int sum_through_lane(int value) {
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const int before = __shfl_up_sync(kWholeWarp, value, distance);
    if (lane_in_warp() >= distance) value += before;
  }
  return value;
}

// Launches at least `count` threads.
template <class Kernel, class... Args> void launch_threads(Queue queue, Kernel kernel, int64_t count, Args... args) {
  constexpr int kThreads = 128;
  launch(queue, kernel, ceil_div(count, kThreads), kThreads, args...);
}

}  // namespace rotated_ops
