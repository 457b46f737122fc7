// A search tree: boxes, or shapes of another Kind, packed in the order of their places, under nodes of bounds.
//
// A Team is the lanes that work on one leaf or node together: a SIMD register on the CPU, a warp on
// CUDA. Its width is the tree's fan-out. See cpu/box_tree.h and cuda/box_tree.cuh for its members.
#pragma once

#include "runtime/workspace.h"
#include "search/keys.h"

namespace rotated_ops {

template <class Team, class Kind = Boxes> struct Tree {
  using T = typename Team::Real;
  using I = Int<T>;
  using Reals = typename Team::Reals;
  template <class V> using Of = typename Kind::template Of<V>;
  static constexpr int kShift = Team::kLog2Width, kWidth = 1 << kShift;
  static constexpr int kMaxLevels = 31 / kShift + 2;

  // A rank is a box's place in the order of scores. A label is stored scattered, in two halves.
  struct Leaf {
    Of<T[kWidth]> box;
    I rank[kWidth], label_high[kWidth], label_low[kWidth];

    RO_TEAM Of<Reals> boxes() const {
      return map_fields(box, [](const T* lanes) { return Team::load(lanes); });
    }
  };

  // What lies under each child.
  struct Node {
    Bounds<T[kWidth]> bounds, centres;
    I best_rank[kWidth], min_label[kWidth], max_label[kWidth];
  };

  int32_t count;
  // Level 0 holds the leaves, and level `top` one node. Items are numbered through all levels.
  int top = 0;
  int32_t first_item[kMaxLevels + 1] = {0};
  Leaf* leaves;
  Node* nodes;
  // For each item, a bit for each child that still has an undecided box. Searches skip the others.
  uint32_t* undecided;
  // A number for each box, for the algorithm that uses the tree. It starts as -1.
  int32_t* links;

  Tree(int64_t boxes, Workspace& workspace) : count(int32_t(boxes)) {
    int64_t items = ceil_div(boxes, kWidth);
    first_item[1] = int32_t(items);
    do {
      items = ceil_div(items, kWidth);
      ++top;
      first_item[top + 1] = int32_t(first_item[top] + items);
    } while (items > 1);
    leaves = workspace.take<Leaf>(first_item[1]);
    nodes = workspace.take<Node>(first_item[top + 1] - first_item[1]);
    undecided = workspace.take<uint32_t>(first_item[top + 1]);
    links = workspace.take<int32_t>(int64_t(first_item[1]) * kWidth);
  }

  RO_INLINE int32_t items_at(int level) const { return first_item[level + 1] - first_item[level]; }
  RO_INLINE Node& node(int level, int32_t index) const { return nodes[first_item[level] - first_item[1] + index]; }
  RO_INLINE uint32_t* undecided_under(int level, int32_t index) const { return undecided + first_item[level] + index; }
  RO_INLINE int32_t rank_at(int32_t position) const {
    return int32_t(leaves[position >> kShift].rank[position & (kWidth - 1)]);
  }

  // In every lane.
  RO_TEAM Of<Reals> box_at(int32_t position) const {
    return map_fields(leaves[position >> kShift].box,
                      [&](const T* lanes) { return Reals(lanes[position & (kWidth - 1)]); });
  }

  RO_TEAM bool is_undecided(int32_t position) const {
    return Team::read(undecided_under(0, position >> kShift)) >> (position & (kWidth - 1)) & 1;
  }

  RO_TEAM void mark_decided(int32_t leaf, uint32_t lanes) const {
    int32_t index = leaf;
    for (int level = 0; level <= top; ++level) {
      if (Team::clear_bits(undecided_under(level, index), lanes) != 0) return;
      lanes = 1u << (index & (kWidth - 1));
      index >>= kShift;
    }
  }

  // Calls visit(index, undecided lanes) for each leaf whose bounds meet `bounds`. allowed(level, index)
  // gives the children of a node that are worth entering.
  template <class Allowed, class Visit>
  RO_TEAM void search(const Bounds<Reals>& bounds, Allowed allowed, Visit visit) const {
    Team::poll();
    uint32_t pending[kMaxLevels];
    int level = top;
    int32_t index = 0;
    for (;;) {
      const auto below = map_fields(node(level, index).bounds, [](const T* lanes) { return Team::load(lanes); });
      uint32_t children =
          Team::read(undecided_under(level, index)) & allowed(level, index) & Team::vote(may_meet(bounds, below));
      for (; level == 1 && children; children &= children - 1) {
        const int32_t leaf = (index << kShift) + lowest_bit(children);
        visit(leaf, Team::read(undecided_under(0, leaf)));
      }
      for (; !children; index >>= kShift) {
        if (++level > top) return;
        children = pending[level];
      }
      pending[level--] = children & (children - 1);
      index = (index << kShift) + lowest_bit(children);
    }
  }

  // As `search`, among the boxes that have the label of the one at `position`.
  template <class Allowed, class Visit>
  RO_TEAM void search_label(int32_t position, const Bounds<Reals>& bounds, Allowed allowed, Visit visit) const {
    using Ints = Like<Reals, I>;
    const Leaf& own = leaves[position >> kShift];
    const Ints high(own.label_high[position & (kWidth - 1)]), low(own.label_low[position & (kWidth - 1)]);
    const auto may_have_label = [&](int level, int32_t index) {
      const Node& self = node(level, index);
      return allowed(level, index) &
             Team::vote((Team::load(self.min_label) <= high) & (Team::load(self.max_label) >= high));
    };
    search(bounds, may_have_label, [&](int32_t index, uint32_t lanes) {
      const Leaf& leaf = leaves[index];
      visit(index, lanes & Team::vote((Team::load(leaf.label_high) == high) & (Team::load(leaf.label_low) == low)));
    });
  }

  // `by_place` lists the boxes' indices in the order of their positions in the tree.
  RO_TEAM void build_leaf(int32_t index, const Keyed* by_place, const T* boxes, const int64_t* labels,
                          const int32_t* rank_of) const {
    // Lanes past the end repeat the last box, and are never undecided.
    const int64_t first = int64_t(index) * kWidth;
    const auto source = [&](int lane) { return int64_t(by_place[lo<int64_t>(first + lane, count - 1)].index); };
    auto box = Kind::make(
        [&](int k) { return Team::generate([&](int lane) { return boxes[Kind::kFields * source(lane) + k]; }); });
    using V = Reals;
    // A box that is not finite takes part as an empty one.
    const auto solid = is_solid(box);
    zip_fields(box, Kind::template empty<V>(), [&](V& field, V empty) { field = select(solid, field, empty); });
    const auto label_half = [&](int shift) {
      if (!labels) return Like<V, I>(0);
      return Team::generate([&](int lane) { return I(int32_t(scatter_label(labels[source(lane)]) >> shift)); });
    };
    const auto rank = Team::generate([&](int lane) { return I(rank_of[source(lane)]); });
    const auto label_high = label_half(32);

    const Point<V> centre = Kind::centre(box);
    Leaf& leaf = leaves[index];
    zip_fields(leaf.box, box, [](T* lanes, V value) { Team::store(lanes, value); });
    Team::store(leaf.rank, rank);
    Team::store(leaf.label_high, label_high);
    Team::store(leaf.label_low, label_half(0));
    Team::store(links + first, Like<V, int32_t>(-1));
    publish(0, index, count, bounds_of(box), Bounds<V>{centre.x, centre.x, centre.y, centre.y}, rank, label_high,
            label_high);
  }

  // Call it once all items of the level below are built.
  RO_TEAM void build_node(int level, int32_t index) const {
    const Node& self = node(level, index);
    const auto load = [](const auto* lanes) { return Team::load(lanes); };
    publish(level, index, items_at(level - 1), map_fields(self.bounds, load), map_fields(self.centres, load),
            load(self.best_rank), load(self.min_label), load(self.max_label));
  }

 private:
  // Marks an item's children undecided, and sums them up in its lane of its parent.
  template <class V, class Ints> RO_TEAM void publish(int level, int32_t index, int32_t items_below,
                                                      const Bounds<V>& bounds, const Bounds<V>& centres, Ints rank,
                                                      Ints min_label, Ints max_label) const {
    Team::write(undecided_under(level, index), first_bits(lo<int64_t>(items_below - int64_t(index) * kWidth, kWidth)));
    if (level == top) return;
    Node& parent = node(level + 1, index >> kShift);
    // The last item also fills the lanes after its own.
    const int lane = index & (kWidth - 1), end = index == items_at(level) - 1 ? kWidth : lane + 1;
    const auto put = [&](auto* lanes, auto value) {
      for (int i = lane; i < end; ++i) Team::write(lanes + i, value);
    };
    const auto put_bounds = [&](Bounds<T[kWidth]>& to, const Bounds<V>& from) {
      put(to.left, Team::lowest(from.left)), put(to.right, Team::highest(from.right));
      put(to.top, Team::lowest(from.top)), put(to.bottom, Team::highest(from.bottom));
    };
    put_bounds(parent.bounds, bounds);
    put_bounds(parent.centres, centres);
    put(parent.best_rank, Team::lowest(rank));
    put(parent.min_label, Team::lowest(min_label));
    put(parent.max_label, Team::highest(max_label));
  }
};

}  // namespace rotated_ops
