// SIMD registers with the arithmetic of geometry/lanes.h, built on the vector extensions of GCC and
// Clang. The compiler's flags choose the width.
#pragma once

#include <utility>

#include "runtime/dtypes.h"

#ifdef __SSE2__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"  // GCC 12 warns about its own intrinsics
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

// For hot loops: a lambda left as a call would pass its registers through memory.
#define RO_FLATTEN __attribute__((flatten))

namespace rotated_ops {

#if defined(__AVX512F__)
constexpr int kRegisterBytes = 64;
#define RO_X86(name) _mm512_##name
#elif defined(__AVX2__)
constexpr int kRegisterBytes = 32;
#define RO_X86(name) _mm256_##name
#else
constexpr int kRegisterBytes = 16;
#ifdef __SSE2__
#define RO_X86(name) _mm_##name
#endif
#endif

template <class T> constexpr int kLanes = kRegisterBytes / sizeof(T);

template <class T, int N> struct Vector {
  typedef T Raw __attribute__((vector_size(N * sizeof(T))));
};

// A truth value for each of the N lanes of one register.
template <int N> struct Mask {
#ifdef __AVX512F__
  using Raw = std::conditional_t<N == 16, __mmask16, __mmask8>;
#else
  using Raw = typename Vector<std::conditional_t<kRegisterBytes / N == 4, int32_t, int64_t>, N>::Raw;
#endif
  Raw raw;

  friend RO_INLINE Mask operator&(Mask a, Mask b) { return {Raw(a.raw & b.raw)}; }
  friend RO_INLINE Mask operator|(Mask a, Mask b) { return {Raw(a.raw | b.raw)}; }
  friend RO_INLINE Mask operator!(Mask a) { return {Raw(~a.raw)}; }

  RO_INLINE uint32_t bits() const {
#if defined(__AVX512F__)
    return raw;
#elif defined(RO_X86)
    if constexpr (N == kLanes<float>)
      return RO_X86(movemask_ps)((typename Vector<float, N>::Raw)raw);
    else
      return RO_X86(movemask_pd)((typename Vector<double, N>::Raw)raw);
#else
    uint32_t result = 0;
    for (int i = 0; i < N; ++i) result |= raw[i] & (1u << i);
    return result;
#endif
  }
};

template <int N> RO_INLINE bool any(Mask<N> mask) { return mask.bits() != 0; }
template <int N> RO_INLINE bool all(Mask<N> mask) { return mask.bits() == (1u << N) - 1; }

// N lanes of T. Comparisons, and the functions below, need them to fill exactly one register.
template <class T, int N = kLanes<T>> struct Pack {
  using Raw = typename Vector<T, N>::Raw;
  Raw raw;

  Pack() = default;
  RO_INLINE explicit Pack(T value) : raw(value - Raw{}) {}
  RO_INLINE Pack(Raw lanes) : raw(lanes) {}

  static RO_INLINE Pack load(const void* from) {
    Pack pack;
    memcpy(&pack.raw, from, sizeof(Raw));
    return pack;
  }
  RO_INLINE void store(void* to) const { memcpy(to, &raw, sizeof(Raw)); }

  // Lane i is function(i).
  template <class F> static RO_INLINE Pack generate(F function) {
    return generate(function, std::make_integer_sequence<int, N>());
  }
  template <class F, int... lane> static RO_INLINE Pack generate(F function, std::integer_sequence<int, lane...>) {
    return Raw{function(lane)...};
  }

  RO_INLINE T operator[](int lane) const { return raw[lane]; }
  friend RO_INLINE Pack operator-(Pack a) { return -a.raw; }
  friend RO_INLINE Pack operator+(Pack a, Pack b) { return a.raw + b.raw; }
  friend RO_INLINE Pack operator-(Pack a, Pack b) { return a.raw - b.raw; }
  friend RO_INLINE Pack operator*(Pack a, Pack b) { return a.raw * b.raw; }
  friend RO_INLINE Pack operator/(Pack a, Pack b) { return a.raw / b.raw; }
  friend RO_INLINE Pack operator&(Pack a, Pack b) { return a.raw & b.raw; }

#ifdef __AVX512F__
  template <int real, int integer> static RO_INLINE Mask<N> compare(Pack a, Pack b) {
    if constexpr (std::is_same_v<T, float>)
      return {_mm512_cmp_ps_mask(a.raw, b.raw, real)};
    else if constexpr (std::is_same_v<T, double>)
      return {_mm512_cmp_pd_mask(a.raw, b.raw, real)};
    else if constexpr (sizeof(T) == 4)
      return {_mm512_cmp_epi32_mask((__m512i)a.raw, (__m512i)b.raw, integer)};
    else
      return {_mm512_cmp_epi64_mask((__m512i)a.raw, (__m512i)b.raw, integer)};
  }
  friend RO_INLINE Mask<N> operator<(Pack a, Pack b) { return compare<_CMP_LT_OQ, _MM_CMPINT_LT>(a, b); }
  friend RO_INLINE Mask<N> operator<=(Pack a, Pack b) { return compare<_CMP_LE_OQ, _MM_CMPINT_LE>(a, b); }
  friend RO_INLINE Mask<N> operator==(Pack a, Pack b) { return compare<_CMP_EQ_OQ, _MM_CMPINT_EQ>(a, b); }
#else
  friend RO_INLINE Mask<N> operator<(Pack a, Pack b) { return {(typename Mask<N>::Raw)(a.raw < b.raw)}; }
  friend RO_INLINE Mask<N> operator<=(Pack a, Pack b) { return {(typename Mask<N>::Raw)(a.raw <= b.raw)}; }
  friend RO_INLINE Mask<N> operator==(Pack a, Pack b) { return {(typename Mask<N>::Raw)(a.raw == b.raw)}; }
#endif
  friend RO_INLINE Mask<N> operator>(Pack a, Pack b) { return b < a; }
  friend RO_INLINE Mask<N> operator>=(Pack a, Pack b) { return b <= a; }
};

template <class T, int N> struct LaneTraits<Pack<T, N>> {
  using Scalar = T;
  template <class U> using Like = Pack<U, N>;
};

template <class U, class T, int N> RO_INLINE Pack<U, N> cast(Pack<T, N> v) {
  return __builtin_convertvector(v.raw, typename Pack<U, N>::Raw);
}

template <class T, int N, class F> RO_INLINE Pack<T, N> each_lane(Pack<T, N> v, F function) {
  for (int i = 0; i < N; ++i) v.raw[i] = function(v.raw[i]);
  return v;
}

template <class T, int N> RO_INLINE Pack<T, N> select(Mask<N> mask, Pack<T, N> yes, Pack<T, N> no) {
#ifdef __AVX512F__
  using Raw = typename Pack<T, N>::Raw;
  if constexpr (sizeof(T) == 4)
    return (Raw)_mm512_mask_blend_ps(mask.raw, (__m512)no.raw, (__m512)yes.raw);
  else
    return (Raw)_mm512_mask_blend_pd(mask.raw, (__m512d)no.raw, (__m512d)yes.raw);
#else
  return mask.raw < 0 ? yes.raw : no.raw;
#endif
}

template <class T, int N> RO_INLINE Pack<T, N> magnitude(Pack<T, N> v) {
  using Bits = Pack<Int<T>, N>;
  return bit_cast<Pack<T, N>>(bit_cast<Bits>(v) & Bits(std::numeric_limits<Int<T>>::max()));
}

template <class T, int N> RO_INLINE Pack<T, N> lo(Pack<T, N> a, Pack<T, N> b) { return a.raw < b.raw ? a.raw : b.raw; }
template <class T, int N> RO_INLINE Pack<T, N> hi(Pack<T, N> a, Pack<T, N> b) { return a.raw > b.raw ? a.raw : b.raw; }
template <class T, int N> RO_INLINE Pack<T, N> mad(Pack<T, N> a, Pack<T, N> b, Pack<T, N> c) {
  return Pack<T, N>::generate([&](int i) { return mad(a[i], b[i], c[i]); });
}

template <class T, int N> RO_INLINE Pack<T, N> square_root(Pack<T, N> v) {
  return Pack<T, N>::generate([&](int i) { return square_root(v[i]); });
}

#ifdef RO_X86
RO_INLINE Pack<float> square_root(Pack<float> v) { return RO_X86(sqrt_ps)(v.raw); }
RO_INLINE Pack<double> square_root(Pack<double> v) { return RO_X86(sqrt_pd)(v.raw); }
RO_INLINE Pack<float> lo(Pack<float> a, Pack<float> b) { return RO_X86(min_ps)(a.raw, b.raw); }
RO_INLINE Pack<float> hi(Pack<float> a, Pack<float> b) { return RO_X86(max_ps)(a.raw, b.raw); }
RO_INLINE Pack<double> lo(Pack<double> a, Pack<double> b) { return RO_X86(min_pd)(a.raw, b.raw); }
RO_INLINE Pack<double> hi(Pack<double> a, Pack<double> b) { return RO_X86(max_pd)(a.raw, b.raw); }
#ifdef __FMA__
RO_INLINE Pack<float> mad(Pack<float> a, Pack<float> b, Pack<float> c) { return RO_X86(fmadd_ps)(a.raw, b.raw, c.raw); }
RO_INLINE Pack<double> mad(Pack<double> a, Pack<double> b, Pack<double> c) {
  return RO_X86(fmadd_pd)(a.raw, b.raw, c.raw);
}
#else
RO_INLINE Pack<float> mad(Pack<float> a, Pack<float> b, Pack<float> c) { return a * b + c; }
RO_INLINE Pack<double> mad(Pack<double> a, Pack<double> b, Pack<double> c) { return a * b + c; }
#endif
#endif

// Lane i of the result is lane Pattern::source(i) of a followed by b.
template <class Pattern, class T, int N, int... lane>
RO_INLINE Pack<T, N> shuffle(Pack<T, N> a, Pack<T, N> b, std::integer_sequence<int, lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a.raw, b.raw, Pattern::source(lane)...);
#else
  using Index = std::conditional_t<sizeof(T) == 2, int16_t, Int<T>>;
  return __builtin_shuffle(a.raw, b.raw, typename Vector<Index, N>::Raw{Pattern::source(lane)...});
#endif
}
template <class Pattern, class T, int N> RO_INLINE Pack<T, N> shuffle(Pack<T, N> a, Pack<T, N> b) {
  return shuffle<Pattern>(a, b, std::make_integer_sequence<int, N>());
}

// Lane i of the result is lane sources[i] of v.
template <class T> RO_INLINE Pack<T> permute(Pack<T> v, Pack<Int<T>> sources) {
#ifdef __clang__
  return Pack<T>::generate([&](int lane) { return v[sources[lane]]; });
#else
  return __builtin_shuffle(v.raw, sources.raw);
#endif
}

template <int distance> struct SwapLanes {
  static constexpr int source(int lane) { return lane ^ distance; }
};

// Folds all lanes into one number.
template <int distance = 1, class T, int N, class F> RO_INLINE T reduce(Pack<T, N> v, F combine) {
  if constexpr (distance == N)
    return v[0];
  else
    return reduce<2 * distance>(combine(v, shuffle<SwapLanes<distance>>(v, v)), combine);
}

// Stores the integers whose bit is set one after another, and returns their number. It may write a
// whole register.
template <class T> RO_INLINE int store_chosen(Pack<T> v, uint32_t bits, T* to) {
#ifdef __AVX512F__
  const __m512i lanes = (__m512i)v.raw;
  _mm512_storeu_si512(to, sizeof(T) == 4 ? _mm512_mask_compress_epi32(lanes, bits, lanes)
                                         : _mm512_mask_compress_epi64(lanes, bits, lanes));
  return __builtin_popcount(bits);
#else
  int count = 0;
  RO_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) to[count] = v[lane], count += bits >> lane & 1;
  return count;
#endif
}

// Stores the first `count` lanes.
template <class T, int N> RO_INLINE void store_first(Pack<T, N> v, T* to, int count) {
#ifdef __AVX512F__
  if constexpr (sizeof(v) == 32)
    _mm256_mask_storeu_ps(to, first_bits(count), v.raw);
  else if constexpr (sizeof(T) == 4)
    _mm512_mask_storeu_ps(to, first_bits(count), v.raw);
  else
    _mm512_mask_storeu_pd(to, first_bits(count), v.raw);
#else
  if (count >= N) return v.store(to);
  for (int i = 0; i < N; ++i) {
    if (i < count) to[i] = v[i];
  }
#endif
}

}  // namespace rotated_ops
