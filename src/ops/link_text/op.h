// Links segments of text into lines, on a tree whose ranks are the segments' indices.
#pragma once

#include "kernels.h"
#include "ops/link_text/collinear.h"
#include "search/tree.h"

namespace rotated_ops {

// Segments run along their w. Gives each the lowest index in its connected group.
void link_text(Queue queue, const View& segments, LinkRule link_rule, const View& roots);
RO_EXPOSE(link_text)

// The RRPN paper's Algorithm 3, in place on its (x, y, h, w, theta). `squares` are upright boxes of
// side w around them. Gives each the index of the proposal that took it in, or its own.
void link_text_paper(Queue queue, const View& squares, const View& proposals, double max_angle, const View& roots);
RO_EXPOSE(link_text_paper)

// Connected groups, as a union-find forest that any number of teams can work on. A segment links to
// a lower index of its group, so the root is the lowest whatever the order of the work.
template <class Team> struct LineGroups {
  const Tree<Team>& tree;

  RO_TEAM int32_t root_of(int32_t index) const {
    for (int32_t parent; (parent = Team::read(tree.links + index)) >= 0; index = parent) {
      const int32_t grandparent = Team::read(tree.links + parent);
      if (grandparent >= 0) Team::write(tree.links + index, parent = grandparent);
    }
    return index;
  }

  RO_TEAM void join(int32_t a, int32_t b) const {
    do {
      a = root_of(a), b = root_of(b);
    } while (a != b && !Team::replace(tree.links + hi(a, b), -1, lo(a, b)));
  }

  // Joins the segment at `position` to its neighbours at earlier positions.
  RO_TEAM void link(int32_t position, const Collinearity<typename Team::Real>& rule) const {
    constexpr int kShift = Team::kLog2Width;
    const auto segment = tree.box_at(position);
    if (!all(is_solid(segment))) return;
    const auto earlier = [&](int level, int32_t index) {
      return first_bits((int64_t(position) >> level * kShift) + 1 - (int64_t(index) << kShift));
    };
    tree.search(rule.surroundings(segment), earlier, [&](int32_t index, uint32_t lanes) {
      const auto& leaf = tree.leaves[index];
      lanes &= first_bits(position - (int64_t(index) << kShift)) & Team::vote(rule.links(segment, leaf.boxes()));
      for (; lanes; lanes &= lanes - 1) join(tree.rank_at(position), int32_t(leaf.rank[lowest_bit(lanes)]));
    });
  }
};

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
