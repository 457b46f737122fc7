// The 16-bit feature types, and the step from a Dtype to a C++ type.
#pragma once

#include <stdexcept>

#include "geometry/lanes.h"
#include "runtime/options.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace rotated_ops {

enum class Half : uint16_t {};
enum class BFloat16 : uint16_t {};

// The type in which features stored as S are computed.
template <class S> using Computed = std::conditional_t<std::is_same_v<S, double>, double, float>;

RO_INLINE float widen(float v) { return v; }
RO_INLINE double widen(double v) { return v; }
RO_INLINE float widen(uint8_t v) { return v; }
RO_INLINE float widen(BFloat16 v) { return bit_cast<float>(uint32_t(v) << 16); }
RO_INLINE float widen(Half v) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(uint16_t(v)));
#else
  const uint32_t sign = uint32_t(v) >> 15 << 31, rest = uint32_t(v) & 0x7fff;
  const uint32_t rebias = rest >= 0x7c00 ? 255 - 31 : 127 - 15;
  const uint32_t bits = rest < 0x400 ? bit_cast<uint32_t>(rest * 0x1p-24f) : (rest << 13) + (rebias << 23);
  return bit_cast<float>(sign | bits);
#endif
}

// Rounds to nearest. The floating-point types round ties to even.
template <class S> RO_INLINE S narrow(Computed<S> v) { return v; }
template <> RO_INLINE uint8_t narrow<uint8_t>(float v) { return uint8_t(clamp(v, 0.0f, 255.0f) + 0.5f); }
template <> RO_INLINE BFloat16 narrow<BFloat16>(float v) {
  const uint32_t bits = bit_cast<uint32_t>(v);
  return BFloat16(v != v ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
template <> RO_INLINE Half narrow<Half>(float v) {
#ifdef __CUDA_ARCH__
  return Half(__half_as_ushort(__float2half_rn(v)));
#else
  const uint32_t sign = bit_cast<uint32_t>(v) >> 31 << 15;
  const float size = magnitude(v);
  const uint32_t bits = bit_cast<uint32_t>(size);
  if (!(size < 0x1p16f)) return Half(sign | (v != v ? 0x7e00 : 0x7c00));
  // The last bit of 0.5f has the weight of the smallest half, so the addition does the rounding.
  if (size < 0x1p-14f) return Half(sign | (bit_cast<uint32_t>(size + 0.5f) & 0x7ff));
  return Half(sign | (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
#endif
}

// Calls `function` with a value of the type that geometry is computed in.
template <class F> auto with_real_type(Dtype dtype, F function) {
  if (dtype == Dtype::float32) return function(float());
  if (dtype == Dtype::float64) return function(double());
  throw std::invalid_argument("geometry kernels take float32 or float64");
}

// Calls `function` with a value of the type that features are stored in.
template <class F> auto with_feature_type(Dtype dtype, F function) {
  if (dtype == Dtype::float16) return function(Half());
  if (dtype == Dtype::bfloat16) return function(BFloat16());
  return with_real_type(dtype, function);
}

template <class F> auto with_pixel_type(Dtype dtype, F function) {
  return dtype == Dtype::uint8 ? function(uint8_t()) : with_feature_type(dtype, function);
}

}  // namespace rotated_ops
