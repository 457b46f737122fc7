// The RRPN paper's linking, on a tree whose ranks are the proposals' indices.
#pragma once

#include "search/tree.h"

namespace rotated_ops {

// Algorithm 3. Each merge changes what comes next, so one team does it all. Only proposal i changes
// during its turn, so the tree of the others stays true, and finds the next j that the loop would take.
template <class Team, class T> RO_TEAM void merge_in_order(const Tree<Team>& tree, const int32_t* position_of,
                                                           T* proposals, double max_angle, int64_t* roots) {
  using V = typename Team::Reals;
  constexpr int kShift = Team::kLog2Width;
  const auto take = [&](int32_t j, int32_t root) {
    tree.mark_decided(position_of[j] >> kShift, 1u << (position_of[j] & ((1 << kShift) - 1)));
    Team::write(roots + j, int64_t(root));
  };
  for (int32_t i = 0; i < tree.count; ++i) {
    if (!tree.is_undecided(position_of[i])) continue;
    T* own = proposals + 5 * int64_t(i);
    T x = own[0], y = own[1], h = own[2], w = own[3], theta = own[4];
    take(i, i);
    if (!all(is_solid(tree.box_at(position_of[i])))) continue;
    for (int32_t last = i;;) {
      int32_t next = tree.count;
      const Bounds<V> around = bounds_of(Box<V>{V(x), V(y), V(w), V(w), V(1), V(0)});
      tree.search(
          around, [](int, int32_t) { return ~0u; },
          [&](int32_t index, uint32_t lanes) {
            const auto& leaf = tree.leaves[index];
            for (lanes &= Team::vote(may_meet(around, bounds_of(leaf.boxes()))); lanes; lanes &= lanes - 1) {
              const int lane = lowest_bit(lanes);
              if (leaf.rank[lane] <= last || leaf.rank[lane] >= next) continue;
              const double dx = double(leaf.box.x[lane]) - x, dy = double(leaf.box.y[lane]) - y;
              if (sqrt(dx * dx + dy * dy) < (double(w) + leaf.box.w[lane]) / 2 &&
                  magnitude(magnitude(atan(dy / dx)) - theta) < max_angle) {
                next = int32_t(leaf.rank[lane]);
              }
            }
          });
      if (next == tree.count) break;
      const T* other = proposals + 5 * int64_t(next);
      x = (x + other[0]) / 2, y = (y + other[1]) / 2, h = (h + other[2]) / 2, w = w + other[3],
      theta = (theta + other[4]) / 2;
      take(last = next, i);
    }
    const T merged[] = {x, y, h, w, theta};
    for (int k = 0; k < 5; ++k) Team::write(own + k, merged[k]);
  }
}

}  // namespace rotated_ops
