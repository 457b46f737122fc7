// Exact greedy NMS that any number of teams can work on at once, in any order, with no waiting.
//
// A box is blocked by a better, undecided box that would suppress it. A box with no blocker is
// kept: it clears the `undecided` bits of its victims, and then its own. A team that meets a
// blocker decides that one first. Two teams may decide the same box; they get the same answer.
#pragma once

#include "ops/nms/rule.h"
#include "search/tree.h"

namespace rotated_ops {

// [begin, end)
struct Interval {
  int64_t begin, end;
};

template <class Team, class Kind> class Greedy {
  using T = typename Team::Real;
  using I = Int<T>;
  using V = typename Team::Reals;
  using Ints = Like<V, I>;
  using Leaf = typename Tree<Team, Kind>::Leaf;
  using Shape = typename Kind::template Of<V>;
  static constexpr int kShift = Team::kLog2Width, kLastLane = (1 << kShift) - 1;

 public:
  // `kept` has a bit for each rank. In a tree of several images, the team sees the ranks of one.
  RO_TEAM Greedy(const Tree<Team, Kind>& tree, const Rule<T>& rule, uint32_t* kept, Interval ranks = {0, INT32_MAX})
      : tree_(tree), rule_(rule), kept_(kept), first_rank_(I(ranks.begin)), end_rank_(I(ranks.end)) {}

  // Decides the box at `goal`, and returns -1. The caller promises that every better box at the `settled`
  // positions is decided. If the team meets more blockers than `patience`, it returns the rank of one of the goal's.
  RO_TEAM int32_t decide(int32_t goal, Interval settled, int64_t patience = INT64_MAX) const {
    int32_t position = goal, goals_blocker = -1;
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
        if (position == goal) goals_blocker = blocker;
        if (--patience < 0) return tree_.rank_at(goals_blocker);
        Team::write(tree_.links + blocker, position);
        position = blocker;
        continue;
      }
      // A blocker that was kept during the search has cleared this box's bit before its own.
      Team::acquire();
      if (tree_.is_undecided(position)) keep(query);
    }
    return -1;
  }

  // To find each box's leader once all are decided: call this for each leaf, and build the nodes again.
  RO_TEAM void reopen_kept(int32_t leaf) const {
    const auto is_kept = Team::generate([&](int lane) {
      const I rank = tree_.leaves[leaf].rank[lane];
      return I(kept_[rank >> 5] >> (rank & 31) & 1);
    });
    const uint32_t present = first_bits(tree_.count - (int64_t(leaf) << kShift));
    Team::write(tree_.undecided_under(0, leaf), Team::vote(is_kept > Ints(0)) & present);
  }

  // The rank of the best kept box that suppresses the one at `position`, or its own.
  RO_TEAM int32_t leader_of(int32_t position) const {
    const int32_t blocker = tree_.is_undecided(position) ? -1 : best_blocker(query_at(position), {0, 0});
    return tree_.rank_at(blocker < 0 ? position : blocker);
  }

 private:
  struct Query {
    Shape box;
    Bounds<V> bounds;
    Reach<V> reach;
    int32_t position;
    I rank;
    bool solid;
  };

  RO_TEAM Query query_at(int32_t position) const {
    const Shape box = tree_.box_at(position);
    return {box, bounds_of(box), Reach<V>(box, V(rule_.reach)), position, tree_.rank_at(position), all(is_solid(box))};
  }

  // Calls visit(index, lanes) for each leaf that has undecided boxes within the query's reach.
  // allowed(level, index) may rule out children of a node.
  template <class Allowed, class Visit> RO_TEAM void search(const Query& query, Allowed allowed, Visit visit) const {
    if (!query.solid) return;
    const auto load = [](const auto* lanes) { return Team::load(lanes); };
    const auto reachable = [&](int level, int32_t index) {
      return allowed(level, index) &
             Team::vote(query.reach.may_hold(map_fields(tree_.node(level, index).centres, load)));
    };
    tree_.search_label(query.position, query.bounds, reachable, [&](int32_t index, uint32_t lanes) {
      lanes &= Team::vote(query.reach.may_hold(Kind::centre(tree_.leaves[index].boxes())));
      if (lanes) visit(index, lanes);
    });
  }

  // The position of the best-ranked blocker, or -1.
  RO_TEAM int32_t best_blocker(const Query& query, Interval settled) const {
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
      const Ints rank = Team::load(leaf.rank);
      lanes &= Team::vote((rank < Ints(best)) & (rank >= Ints(first_rank_)));
      if (lanes) lanes &= Team::vote(suppresses(rule_, leaf.boxes(), query.box));
      for (; lanes; lanes &= lanes - 1) {
        const int lane = lowest_bit(lanes);
        if (leaf.rank[lane] < best) best = leaf.rank[lane], blocker = (index << kShift) + lane;
      }
    });
    return blocker;
  }

  RO_TEAM void keep(const Query& query) const {
    const auto every_child = [](int, int32_t) { return ~0u; };
    search(query, every_child, [&](int32_t index, uint32_t lanes) {
      const Leaf& leaf = tree_.leaves[index];
      const Ints rank = Team::load(leaf.rank);
      lanes &= Team::vote((rank > Ints(query.rank)) & (rank < Ints(end_rank_)));
      if (lanes) lanes &= Team::vote(suppresses(rule_, query.box, leaf.boxes()));
      if (lanes) tree_.mark_decided(index, lanes);
    });
    Team::set_bits(kept_ + (query.rank >> 5), 1u << (query.rank & 31));
    tree_.mark_decided(query.position >> kShift, 1u << (query.position & kLastLane));
  }

  const Tree<Team, Kind>& tree_;
  const Rule<T>& rule_;
  uint32_t* kept_;
  I first_rank_, end_rank_;
};

}  // namespace rotated_ops
