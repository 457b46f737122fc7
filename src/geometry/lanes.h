// The arithmetic that all geometry is written in. A value type V is one number, as here and on
// CUDA, or one SIMD register, for which runtime/cpu/simd.h overloads the same names.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define RO_INLINE __host__ __device__ __forceinline__
#define RO_RARE inline __host__ __device__ __noinline__
#define RO_TEAM __device__ __forceinline__  // code that a whole warp runs in step
#define RO_UNROLL _Pragma("unroll")
#else
#define RO_INLINE inline __attribute__((always_inline))
#define RO_RARE inline __attribute__((noinline))
#define RO_TEAM RO_INLINE
#define RO_UNROLL _Pragma("GCC unroll 8")
#endif

namespace rotated_ops {

template <class T> constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
template <class T> constexpr T kTiny = std::numeric_limits<T>::min();
template <class T> constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T> constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

template <int n> inline constexpr double kInverseFactorial = kInverseFactorial<n - 1> / n;
template <> inline constexpr double kInverseFactorial<0> = 1;

template <class V> struct LaneTraits {
  using Scalar = V;
  template <class U> using Like = U;
};
// The type of one lane of V.
template <class V> using Scalar = typename LaneTraits<V>::Scalar;
// As many lanes as V has, each a U.
template <class V, class U> using Like = typename LaneTraits<V>::template Like<U>;
// The integer as wide as T, so that one mask selects from both.
template <class T> using Int = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

template <class To, class From> RO_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <class U, class T> RO_INLINE U cast(T v) { return static_cast<U>(v); }
template <class T> RO_INLINE T select(bool mask, T yes, T no) { return mask ? yes : no; }
template <class T, class F> RO_INLINE T each_lane(T v, F function) { return function(v); }
template <class T> RO_INLINE T magnitude(T v) { return std::fabs(v); }
template <class T> RO_INLINE T square_root(T v) { return std::sqrt(v); }
RO_INLINE bool any(bool mask) { return mask; }
RO_INLINE bool all(bool mask) { return mask; }

// lo and hi return b where a is NaN.
template <class T> RO_INLINE T lo(T a, T b) { return a < b ? a : b; }
template <class T> RO_INLINE T hi(T a, T b) { return a > b ? a : b; }
#ifdef __CUDA_ARCH__
RO_INLINE float lo(float a, float b) { return fminf(a, b); }
RO_INLINE float hi(float a, float b) { return fmaxf(a, b); }
#endif
template <class V> RO_INLINE V clamp(V v, V low, V high) { return lo(hi(v, low), high); }

// a * b + c, fused where the hardware can. The build forbids all other fusing, so an expression
// rounds the same way in every kernel that inlines it.
template <class T> RO_INLINE T mad(T a, T b, T c) {
#if defined(__CUDA_ARCH__) || defined(__FMA__) || defined(__aarch64__)
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

template <class V> RO_INLINE V nearest_integer(V v) {
  const V shift(1.5 / kEpsilon<Scalar<V>>);
  return (v + shift) - shift;
}

// 0 for a finite value, otherwise NaN.
template <class V> RO_INLINE V nan_unless_finite(V v) { return v - v; }

// The power of two that brings a positive `length` into [2, 4). Scaling by it is exact, and keeps
// areas from overflowing or vanishing.
template <class V> RO_INLINE V normalising_scale(V length) {
  using T = Scalar<V>;
  using Bits = Like<V, Int<T>>;
  const Bits exponent = bit_cast<Bits>(V(kInfinity<T>));
  return bit_cast<V>(exponent - (bit_cast<Bits>(hi(length, V(kTiny<T>))) & exponent));
}

RO_INLINE int lowest_bit(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

// A mask of the first `count` bits, where count may lie outside [0, 32].
RO_INLINE uint32_t first_bits(int64_t count) { return uint32_t((uint64_t(1) << clamp<int64_t>(count, 0, 32)) - 1); }

RO_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace rotated_ops
