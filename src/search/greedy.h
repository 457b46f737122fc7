// Exact greedy NMS that any number of teams can work on at once, in any order, with no waiting.
//
// A box is blocked by a better, undecided box that would suppress it. A box with no blocker is
// kept: it clears the `undecided` bits of its victims, and then its own. A team that meets a
// blocker decides that one first. Two teams may decide the same box; they get the same answer.
#pragma once

#include "geometry/suppression.h"
#include "search/tree.h"

namespace rotated_ops {

// Positions [begin, end) in the tree.
struct PositionRange {
  int64_t begin, end;
};

template <class Team> class Greedy {
  using T = typename Team::Real;
  using I = Int<T>;
  using V = typename Team::Reals;
  using Ints = Like<V, I>;
  using Leaf = typename Tree<Team>::Leaf;
  using Node = typename Tree<Team>::Node;
  static constexpr int kShift = Team::kLog2Width, kLastLane = (1 << kShift) - 1;

 public:
  // `kept` has a bit for each rank.
  RO_TEAM Greedy(const Tree<Team>& tree, const Rule<T>& rule, uint32_t* kept) : tree_(tree), rule_(rule), kept_(kept) {}

  // Decides the box at `goal`. The caller promises that every better box in `settled` is decided.
  RO_TEAM void decide(int32_t goal, PositionRange settled) const {
    int32_t position = goal;
    while (tree_.is_undecided(goal)) {
      if (position != goal && !tree_.is_undecided(position)) {
        // A blocker links to a box that waits for it, so the links are a stack that all teams share.
        // One that leads past the goal is another team's.
        const int32_t next = Team::read(tree_.links + position);
        position = next >= 0 && tree_.rank_at(next) < tree_.rank_at(goal) ? next : goal;
        continue;
      }
      const Query query = query_at(position);
      const int32_t blocker = best_blocker(query, settled);
      if (blocker >= 0) {
        Team::write(tree_.links + blocker, position);
        position = blocker;
        continue;
      }
      // A blocker that was kept during the search has cleared this box's bit before its own.
      Team::acquire();
      if (tree_.is_undecided(position)) keep(query, position);
    }
  }

 private:
  struct Query {
    Box<V> box;
    Bounds<V> bounds;
    Reach<V> reach;
    I rank, label_high, label_low;
    bool solid;
  };

  RO_TEAM Query query_at(int32_t position) const {
    const Leaf& leaf = tree_.leaves[position >> kShift];
    const int lane = position & kLastLane;
    const Box<V> box = tree_.box_at(position);
    return {box,
            bounds_of(box),
            Reach<V>(box, V(rule_.reach)),
            leaf.rank[lane],
            leaf.label_high[lane],
            leaf.label_low[lane],
            all(is_solid(box))};
  }

  // Calls visit(index, lanes) for each leaf that has undecided boxes within the query's reach.
  // allowed(level, index) may rule out children of a node.
  template <class Allowed, class Visit> RO_TEAM void search(const Query& query, Allowed allowed, Visit visit) const {
    if (!query.solid) return;
    const auto load = [](const auto* lanes) { return Team::load(lanes); };
    const auto reachable = [&](int level, int32_t index) {
      const Node& node = tree_.node(level, index);
      return allowed(level, index) & Team::vote(query.reach.may_hold(map_fields(node.centres, load)) &
                                                (load(node.min_label) <= Ints(query.label_high)) &
                                                (load(node.max_label) >= Ints(query.label_high)));
    };
    tree_.search(query.bounds, reachable, [&](int32_t index, uint32_t lanes) {
      const Leaf& leaf = tree_.leaves[index];
      lanes &= Team::vote(query.reach.may_hold(load(leaf.box.x), load(leaf.box.y)) &
                          (load(leaf.label_high) == Ints(query.label_high)) &
                          (load(leaf.label_low) == Ints(query.label_low)));
      if (lanes) visit(index, lanes);
    });
  }

  // The position of the best-ranked blocker, or -1.
  RO_TEAM int32_t best_blocker(const Query& query, PositionRange settled) const {
    int32_t blocker = -1;
    if (settled.begin == 0 && settled.end >= tree_.count) return blocker;
    I best = query.rank;
    const auto allowed = [&](int level, int32_t index) {
      const int shift = level * kShift;
      const int64_t first_child = int64_t(index) << kShift;
      const uint32_t skipped = first_bits((settled.end >> shift) - first_child) &
                               ~first_bits(((settled.begin - 1) >> shift) + 1 - first_child);
      return ~skipped & Team::vote(Team::load(tree_.node(level, index).best_rank) < Ints(best));
    };
    search(query, allowed, [&](int32_t index, uint32_t lanes) {
      const Leaf& leaf = tree_.leaves[index];
      lanes &= Team::vote(Team::load(leaf.rank) < Ints(best));
      if (lanes) lanes &= Team::vote(suppresses(rule_, leaf.boxes(), query.box));
      for (; lanes; lanes &= lanes - 1) {
        const int lane = lowest_bit(lanes);
        if (leaf.rank[lane] < best) best = leaf.rank[lane], blocker = (index << kShift) + lane;
      }
    });
    return blocker;
  }

  RO_TEAM void keep(const Query& query, int32_t position) const {
    const auto every_child = [](int, int32_t) { return ~0u; };
    search(query, every_child, [&](int32_t index, uint32_t lanes) {
      const Leaf& leaf = tree_.leaves[index];
      lanes &= Team::vote(Team::load(leaf.rank) > Ints(query.rank));
      if (lanes) lanes &= Team::vote(suppresses(rule_, query.box, leaf.boxes()));
      if (lanes) tree_.mark_decided(index, lanes);
    });
    Team::set_bits(kept_ + (query.rank >> 5), 1u << (query.rank & 31));
    tree_.mark_decided(position >> kShift, 1u << (position & kLastLane));
  }

  const Tree<Team>& tree_;
  const Rule<T>& rule_;
  uint32_t* kept_;
};

}  // namespace rotated_ops
