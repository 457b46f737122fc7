// Stands in for src/cuda/runtime/launch.cuh, so that a C++ compiler can run the real kernels.
// It finds indexing and logic faults, not races.
#pragma once

#include <cstring>

#include "fibers.h"
#include "kernels.h"

#define __global__
#define __shared__ static  // blocks run one at a time
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))

inline void __syncthreads() { emulator::meet_block(false); }
inline int __syncthreads_or(int predicate) { return emulator::meet_block(predicate); }
inline void __threadfence() {}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

// The kernels only ever name the whole warp, so the masks are not read.
inline unsigned __ballot_sync(unsigned, bool predicate) {
  const uint64_t* votes = emulator::meet_warp(predicate);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; ++lane) ballot |= unsigned(votes[lane]) << lane;
  return ballot;
}

template <class T> T __shfl_sync(unsigned, T value, int lane) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof(T));
  memcpy(&value, emulator::meet_warp(bits) + lane, sizeof(T));
  return value;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, (threadIdx.x % 32) ^ distance);
}

// Fibers switch only where they meet, so plain operations are atomic.
template <class T> T atomicAdd(T* word, T value) { return std::exchange(*word, *word + value); }
template <class T> T atomicAnd(T* word, T value) { return std::exchange(*word, *word & value); }
template <class T> T atomicMin(T* word, T value) { return std::exchange(*word, value < *word ? value : *word); }
template <class T> T atomicMax(T* word, T value) { return std::exchange(*word, value > *word ? value : *word); }
template <class T> T atomicCAS(T* word, T expected, T value) {
  return std::exchange(*word, *word == expected ? value : *word);
}
template <class T> T atomicOr(T* word, T value) { return std::exchange(*word, *word | value); }

namespace rotated_ops {

template <class... Params, class... Args>
void launch(Queue, void (*kernel)(Params...), int64_t blocks, int threads, Args... args) {
  emulator::run_grid(blocks, threads, [&] { kernel(args...); });
}

inline void fill_zero(Queue, void* buffer, int64_t bytes) {
  if (bytes) memset(buffer, 0, bytes);
}

template <class T, int N> void add_atomically(T* sums, const T (&values)[N]) {
  if (uintptr_t(sums) % 16) __builtin_trap();
  for (int i = 0; i < N; ++i) sums[i] += values[i];
}

}  // namespace rotated_ops
