// The part of the CUDA language that the kernels use.
#pragma once

#include <cstring>

#include "emulator.h"

#define __global__
#define __shared__ static  // memory.cpp gives each resident block a copy
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// Each barrier and atomic is a fault that a test can plant, under the name of its line.
#define EMULATOR_QUOTE(text) #text
#define EMULATOR_SITE(line) __FILE__ ":" EMULATOR_QUOTE(line)
#define EMULATOR_IS_BROKEN emulator::is_planted(EMULATOR_SITE(__LINE__))

#define __syncthreads() void(EMULATOR_IS_BROKEN || emulator::meet_block(false))
#define __syncwarp() void(EMULATOR_IS_BROKEN || emulator::meet_warp(0, true))
inline int __syncthreads_count(int predicate) { return emulator::meet_block(predicate); }
inline int __syncthreads_or(int predicate) { return emulator::meet_block(predicate) > 0; }
inline void __threadfence() {}  // every write is seen at once

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(uint64_t bits) { return __builtin_popcountll(bits); }
inline int __ffsll(uint64_t bits) { return __builtin_ffsll(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }

// The kernels only ever name the whole warp, so the masks are not read.
inline __attribute__((no_sanitize("thread"), noinline)) unsigned __ballot_sync(unsigned, bool predicate) {
  const uint64_t* votes = emulator::meet_warp(predicate);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; ++lane) ballot |= unsigned(votes[lane]) << lane;
  return ballot;
}
inline bool __any_sync(unsigned mask, bool predicate) { return __ballot_sync(mask, predicate); }

template <class T> __attribute__((no_sanitize("thread"), noinline)) T __shfl_sync(unsigned, T value, int lane) {
  static_assert(sizeof(T) <= 8);
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof(T));
  memcpy(&value, emulator::meet_warp(bits) + lane % 32u, sizeof(T));
  return value;
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, threadIdx.x ^ distance);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  return __shfl_sync(mask, value, threadIdx.x - (threadIdx.x % 32 < distance ? 0 : distance));
}

namespace emulator {

template <class T> struct Atomic {
  T* word;
  bool broken;

  template <class F> T update(F change) const {
    T before;
    begin_update(word, &before, sizeof(T), broken);
    const T after = change(before);
    end_update(word, &after, sizeof(T), broken);
    return before;
  }
  T add(T value) const {
    return update([=](T old) { return old + value; });
  }
  T keep_bits(T bits) const {
    return update([=](T old) { return old & bits; });
  }
  T set_bits(T bits) const {
    return update([=](T old) { return old | bits; });
  }
  T lower(T value) const {
    return update([=](T old) { return value < old ? value : old; });
  }
  T raise(T value) const {
    return update([=](T old) { return value > old ? value : old; });
  }
  T replace(T expected, T value) const {
    return update([=](T old) { return old == expected ? value : old; });
  }
};
template <class T> Atomic(T*, bool) -> Atomic<T>;

}  // namespace emulator

#define EMULATOR_ATOMIC(word) (emulator::Atomic{word, EMULATOR_IS_BROKEN})
#define atomicAdd(word, ...) EMULATOR_ATOMIC(word).add(__VA_ARGS__)
#define atomicAnd(word, ...) EMULATOR_ATOMIC(word).keep_bits(__VA_ARGS__)
#define atomicOr(word, ...) EMULATOR_ATOMIC(word).set_bits(__VA_ARGS__)
#define atomicMin(word, ...) EMULATOR_ATOMIC(word).lower(__VA_ARGS__)
#define atomicMax(word, ...) EMULATOR_ATOMIC(word).raise(__VA_ARGS__)
#define atomicCAS(word, ...) EMULATOR_ATOMIC(word).replace(__VA_ARGS__)
