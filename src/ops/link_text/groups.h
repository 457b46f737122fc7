// Finds the connected groups of collinear segments, on a tree whose ranks are the segments' indices.
#pragma once

#include "ops/link_text/collinear.h"
#include "search/tree.h"

namespace rotated_ops {

// A union-find forest that any number of teams can work on. A segment links to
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
  RO_TEAM void link(int32_t position, const Rules<typename Team::Real>& rules) const {
    constexpr int kShift = Team::kLog2Width;
    const auto segment = tree.box_at(position);
    if (!all(is_solid(segment))) return;
    const auto rule = rules.of(tree.rank_at(position));
    const auto earlier = [&](int level, int32_t index) {
      return first_bits((int64_t(position) >> level * kShift) + 1 - (int64_t(index) << kShift));
    };
    tree.search(rule.surroundings(segment), earlier, [&](int32_t index, uint32_t lanes) {
      const auto& leaf = tree.leaves[index];
      lanes &= first_bits(position - (int64_t(index) << kShift)) & Team::vote(rule.links(segment, leaf.boxes()));
      for (; lanes; lanes &= lanes - 1) join(tree.rank_at(position), int32_t(leaf.rank[lowest_bit(lanes)]));
    });
  }

  // Once all are linked. Sorting `members` then brings each group together, with its root first.
  RO_TEAM void report(int32_t index, int64_t* roots, Keyed* members) const {
    const int32_t root = root_of(index);
    Team::write(roots + index, int64_t(root));
    Team::write(&members[index].key, uint64_t(root)), Team::write(&members[index].index, index);
    Team::write(&members[index].group, decltype(Keyed::group)(0));
  }
};

}  // namespace rotated_ops
