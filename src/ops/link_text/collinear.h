// When two segments of text belong to one line. A segment runs along its w.
#pragma once

#include "geometry/overlap.h"
#include "kernels.h"

namespace rotated_ops {

// Lengths count in heights of the lower segment.
struct LinkRule {
  double max_angle, max_height_ratio, max_offset, max_gap;
  RO_FIELDS(max_angle, max_height_ratio, max_offset, max_gap)
};

template <class T> struct Collinearity {
  T max_angle, max_sine, max_height_ratio, max_offset, max_gap;

  explicit Collinearity(const LinkRule& rule)
      : max_angle(T(rule.max_angle)),
        max_sine(T(sin(rule.max_angle))),
        max_height_ratio(T(rule.max_height_ratio)),
        max_offset(T(rule.max_offset)),
        max_gap(T(rule.max_gap)) {}

  // It gives the same bits with a and b swapped, so the order of the input cannot matter.
  template <class V> RO_INLINE auto links(const Box<V>& a, const Box<V>& b) const {
    const Direction<V> turn = relative_direction(a, b);
    // The line's direction. A longer segment knows it better.
    const V scale = normalising_scale(hi(a.w, b.w)), length_a = a.w * scale, length_b = b.w * scale;
    const V weight_a = length_a * length_a, weight_b = select(turn.c < V(0), -length_b, length_b) * length_b;
    const Point<V> line{a.c * weight_a + b.c * weight_b, a.s * weight_a + b.s * weight_b}, offset{b.x - a.x, b.y - a.y};
    const V norm = each_lane(dot(line, line), [](T v) { return std::sqrt(v); }), height = lo(a.h, b.h);
    return (magnitude(turn.s) <= V(max_sine)) & (hi(a.h, b.h) <= height * V(max_height_ratio)) &
           (magnitude(cross(line, offset)) <= height * V(max_offset) * norm) &
           (magnitude(dot(line, offset)) <= ((a.w + b.w) * V(0.5) + height * V(max_gap)) * norm);
  }

  // Every segment that links to this one meets these bounds. Together, two segments' ends stray from
  // their line by less than the angle times the shorter's length.
  template <class V> RO_INLINE Bounds<V> surroundings(const Box<V>& segment) const {
    const V stray = segment.w * V(max_angle) + segment.h * V((max_offset + max_gap) * max_sine);
    const V beyond = segment.h * V(max_gap) + stray, aside = segment.h * V(max_offset) + stray;
    return bounds_of(Box<V>{segment.x, segment.y, segment.w + beyond + beyond, aside + aside, segment.c, segment.s});
  }
};

// How the segments of a line lie: as overlapping pieces, as separate words, or neither.
enum class Spacing : uint8_t { pieces, usual, words };

// Each spacing has its rule, and the later ones allow more. Segments that any rule links have the same spacing.
template <class T> struct Rules {
  Collinearity<T> pieces, usual, words;
  const Spacing* spacings;  // null if all are usual

  RO_INLINE Collinearity<T> of(int32_t index) const {
    const Spacing own = spacings ? spacings[index] : Spacing::usual;
    return own == Spacing::usual ? usual : own == Spacing::words ? words : pieces;
  }
};

}  // namespace rotated_ops
