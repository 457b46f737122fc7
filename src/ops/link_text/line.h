// The box around a group of segments, and their order in it.
#pragma once

#include "geometry/box.h"
#include "search/keys.h"

namespace rotated_ops {

// Segments, sorted so that each group lies together with its root first. One thread walks a whole group, so sums
// need no atomics and have one order.
template <class T> struct Groups {
  const T* segments;
  const int64_t* roots;
  Keyed* members;
  int32_t count;

  // How many members the group that starts at `slot` has, or 0 if none starts there.
  RO_INLINE int32_t size_at(int32_t slot) const {
    const int32_t root = members[slot].index;
    if (roots[root] != root) return 0;
    int32_t end = slot + 1;
    while (end < count && roots[members[end].index] == root) ++end;
    return end - slot;
  }

  RO_INLINE const T* segment_at(int32_t slot) const { return segments + 5 * int64_t(members[slot].index); }

  // The principal axis of the segments' midlines, since centres fix a line far better than angles do. It points
  // the way that most of their length does.
  RO_INLINE T angle_of(int32_t first, int32_t size) const {
    const T* root = segment_at(first);
    double mass = 0, x = 0, y = 0, cross = 0, stretch = 0, forward_c = 0, forward_s = 0;
    for (int32_t slot = first; slot < first + size; ++slot) {
      const T* own = segment_at(slot);
      const auto [c, s] = direction<double>(own[4]);
      // Offsets from the root in units of its length keep the squares in range at any scale.
      const double dx = (double(own[0]) - root[0]) / root[2], dy = (double(own[1]) - root[1]) / root[2];
      const double length = double(own[2]) / root[2], spread = length * length / 12;
      mass += length, x += length * dx, y += length * dy, forward_c += length * c, forward_s += length * s;
      cross += length * (dx * dy + spread * c * s), stretch += length * (dx * dx - dy * dy + spread * (c * c - s * s));
    }
    const double angle = atan2(2 * (cross - x * y / mass), stretch - (x * x - y * y) / mass) / 2;
    const auto [c, s] = direction<double>(angle);
    return T(c * forward_c + s * forward_s >= 0 ? angle : angle + (angle > 0 ? -2 : 2) * kQuarterTurn);
  }

  RO_INLINE void enclose(int32_t first, int32_t size, T* line) const {
    const T *root = segment_at(first), angle = angle_of(first, size);
    const auto [c, s] = direction<double>(angle);
    Bounds<double> span{kInfinity<double>, -kInfinity<double>, kInfinity<double>, -kInfinity<double>};
    for (int32_t slot = first; slot < first + size; ++slot) {
      const T* own = segment_at(slot);
      const auto along = direction<double>(own[4]);
      const double parallel = magnitude(along.c * c + along.s * s) / 2, skew = magnitude(along.s * c - along.c * s) / 2;
      const double dx = double(own[0]) - root[0], dy = double(own[1]) - root[1];
      const double u = dx * c + dy * s, du = own[2] * parallel + own[3] * skew;
      const double v = dy * c - dx * s, dv = own[2] * skew + own[3] * parallel;
      span = {lo(span.left, u - du), hi(span.right, u + du), lo(span.top, v - dv), hi(span.bottom, v + dv)};
    }
    const double u = (span.left + span.right) / 2, v = (span.top + span.bottom) / 2;
    line[0] = T(root[0] + u * c - v * s), line[1] = T(root[1] + u * s + v * c);
    line[2] = T(span.right - span.left), line[3] = T(span.bottom - span.top), line[4] = angle;
  }

  // Sorting by these keys leaves each group in its slots, in order along `angle`.
  RO_INLINE void key_along(int32_t first, int32_t size, T angle) const {
    const T* root = segment_at(first);
    const auto [c, s] = direction<double>(angle);
    for (int32_t slot = first; slot < first + size; ++slot) {
      const T* own = segment_at(slot);
      const double place = ((double(own[0]) - root[0]) * c + (double(own[1]) - root[1]) * s) / root[2];
      members[slot].key = uint64_t(first) << 32 | score_key(float(-place));
    }
  }

  // After that sort.
  RO_INLINE void write_place(int32_t slot, int64_t* order) const {
    order[members[slot].index] = slot - int64_t(members[slot].key >> 32);
  }
};

}  // namespace rotated_ops
