// The two orders that a tree sorts boxes in: by score, and by place.
#pragma once

#include "geometry/shapes.h"

namespace rotated_ops {

struct Keyed {
  uint64_t key;
  int32_t index;
  int32_t group;  // CUDA's sort goes by this first, and the CPU's ignores it
};

// Rises as the score falls. NaN comes last, and the two zeros tie.
template <class T> RO_INLINE uint64_t score_key(T score) {
  using Bits = std::make_unsigned_t<Int<T>>;
  constexpr Bits magnitude_bits = Bits(-1) >> 1;
  const Bits bits = bit_cast<Bits>(score + T(0));
  return score != score ? Bits(-1) : bits > magnitude_bits ? bits : magnitude_bits - bits;
}

RO_INLINE uint64_t score_key(const void* scores, Dtype dtype, int64_t index) {
  if (dtype == Dtype::int64) return uint64_t(INT64_MAX) - uint64_t(static_cast<const int64_t*>(scores)[index]);
  return dtype == Dtype::float32 ? score_key(static_cast<const float*>(scores)[index])
                                 : score_key(static_cast<const double*>(scores)[index]);
}

// One to one, and spreads any run of labels evenly over the top bits (2^64 / golden ratio).
RO_INLINE uint64_t scatter_label(int64_t label) { return uint64_t(label) * 0x9e3779b97f4a7c15; }

// Moves bit i to bit 2i.
template <class Words> RO_INLINE Words spread_bits(Words v) {
  v = (v | v << 16) & 0x0000ffff0000ffff;
  v = (v | v << 8) & 0x00ff00ff00ff00ff;
  v = (v | v << 4) & 0x0f0f0f0f0f0f0f0f;
  v = (v | v << 2) & 0x3333333333333333;
  return (v | v << 1) & 0x5555555555555555;
}

RO_INLINE uint64_t interleave_bits(uint32_t odd, uint32_t even) {
#ifdef __CUDACC__
  return spread_bits<uint64_t>(odd) << 1 | spread_bits<uint64_t>(even);
#else
  typedef uint64_t Both __attribute__((vector_size(16)));
  const Both both = spread_bits(Both{odd, even});
  return both[0] << 1 | both[1];
#endif
}

// Near keys mean the same label and near centres. Only speed depends on that. The key is the
// Z-order curve of the whole plane in floating point: quadrant, shared exponent, interleaved digits.
// So it needs no bounds of the scene, and outliers do not coarsen it.
template <class T> RO_INLINE uint64_t place_key(Place<T> place, const int64_t* labels, int64_t index) {
  constexpr int kDigits = 27, kExponentBits = 7, kLabelBits = 16;
  const double x = lo<double>(magnitude(place.x), 0x1p63), y = lo<double>(magnitude(place.y), 0x1p63);
  const double size = hi(hi(x, y), 0x1p-64), scale = normalising_scale(size) * (1 << (kDigits - 2));
  const uint64_t exponent = (bit_cast<uint64_t>(size) >> 52) - (1023 - 64);
  const uint64_t shell = uint64_t((place.x < 0) * 2 + (place.y < 0)) << kExponentBits | exponent;
  uint64_t key = shell << 2 * kDigits | interleave_bits(int32_t(x * scale), int32_t(y * scale));
  if (labels) key = scatter_label(labels[index]) >> (64 - kLabelBits) << (63 - kLabelBits) | key >> kLabelBits;
  // Boxes that are empty or not finite gather at the end, where they widen no other box's node.
  return place.solid ? key : uint64_t(1) << 63;
}

}  // namespace rotated_ops
