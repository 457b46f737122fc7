// A stable sort of keyed indices. A merge sort needs one launch for a few thousand 64-bit keys.
#pragma once

#include <cub/device/device_merge_sort.cuh>

#include "launch.cuh"
#include "search/keys.h"

namespace rotated_ops {

struct KeyIsLess {
  __device__ bool operator()(const Keyed& a, const Keyed& b) const {
    return a.group != b.group ? a.group < b.group : a.key < b.key;
  }
};

inline size_t sort_scratch_bytes(Queue queue, int32_t count) {
  size_t bytes = 0;
  check(cub::DeviceMergeSort::StableSortKeys(nullptr, bytes, static_cast<Keyed*>(nullptr), count, KeyIsLess(),
                                             enter(queue)));
  return bytes;
}

inline void sort_by_key(Queue queue, Keyed* items, int32_t count, void* scratch, size_t scratch_bytes) {
  check(cub::DeviceMergeSort::StableSortKeys(scratch, scratch_bytes, items, count, KeyIsLess(), enter(queue)));
}

}  // namespace rotated_ops
