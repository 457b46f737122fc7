// Moves features between their stored type and the type they are computed in, as one number or as
// one register.
#pragma once

#include "runtime/cpu/simd.h"

namespace rotated_ops {

template <class V, class S> RO_INLINE V load_features(const S* from) {
  if constexpr (std::is_arithmetic_v<V>) {
    return widen(*from);
  } else if constexpr (sizeof(S) > 2) {
    return V::load(from);
  } else if constexpr (std::is_same_v<S, BFloat16>) {
    return bit_cast<V>(cast<uint32_t>(Like<V, uint16_t>::load(from)).raw << 16);
  } else {
#ifdef __AVX2__
    return RO_X86(cvtph_ps)(Pack<long long, kLanes<float> / 4>::load(from).raw);
#else
    return V::generate([&](int i) { return widen(from[i]); });
#endif
  }
}

template <class V, class S> RO_INLINE void store_features(V v, S* to) {
  if constexpr (std::is_arithmetic_v<V>) {
    *to = narrow<S>(v);
  } else if constexpr (sizeof(S) > 2) {
    v.store(to);
  } else if constexpr (std::is_same_v<S, BFloat16>) {
    using Bits = Like<V, uint32_t>;
    const auto bits = bit_cast<Bits>(select(v == v, v, V(kNaN<float>))).raw;
    cast<uint16_t>(Bits((bits + 0x7fff + (bits >> 16 & 1)) >> 16)).store(to);
  } else {
#ifdef __AVX2__
    const auto halves = RO_X86(cvtps_ph)(v.raw, _MM_FROUND_TO_NEAREST_INT);
    memcpy(to, &halves, sizeof(halves));
#else
    for (int i = 0; i < kLanes<float>; ++i) to[i] = narrow<S>(v[i]);
#endif
  }
}

}  // namespace rotated_ops
