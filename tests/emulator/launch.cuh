// Stands in for the product's launch.cuh, so that a C++ compiler can run the real kernels.
#pragma once

#include "intrinsics.h"
#include "kernels.h"

namespace rotated_ops {

template <class... Params, class... Args>
void launch(Queue, void (*kernel)(Params...), int64_t blocks, int threads, Args... args) {
  auto call = [&] { kernel(args...); };
  emulator::run_grid(blocks, threads, [](void* function) { (*static_cast<decltype(call)*>(function))(); }, &call);
}

inline void fill_zero(Queue, void* buffer, int64_t bytes) {
  if (bytes) emulator::count_launch(), memset(buffer, 0, bytes);
}

inline int64_t read_back(Queue, const int64_t* number) { return *number; }

}  // namespace rotated_ops
