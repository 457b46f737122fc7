// Stands in for src/cuda/runtime/sort.cuh, which calls CUB.
#pragma once

#include <algorithm>

#include "launch.cuh"
#include "search/keys.h"

namespace rotated_ops {

inline size_t sort_scratch_bytes(Queue, int32_t) { return 0; }

inline void sort_by_key(Queue, Keyed* items, int32_t count, void*, size_t) {
  emulator::count_launch();
  std::stable_sort(items, items + count, [](const Keyed& a, const Keyed& b) {
    return a.group != b.group ? a.group < b.group : a.key < b.key;
  });
}

}  // namespace rotated_ops
