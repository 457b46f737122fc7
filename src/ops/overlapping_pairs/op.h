// Lists the pairs of shapes that overlap. Their number is not known beforehand, so there are two kernels: one finds
// them in any order, and one sorts them into results of the right size.
#pragma once

#include "search/job.h"

namespace rotated_ops {

// Counts the pairs of a (N) and b (M) whose labels are equal and whose overlap exceeds `min_overlap`. If `pairs`
// (capacity, 2) and `overlaps` (capacity) have room for all, they get them. Both labels are None, or neither.
void find_pairs(Queue queue, const View& a, const View& b, const View& a_labels, const View& b_labels, Mode mode,
                double min_overlap, const View& pairs, const View& overlaps, const View& count);
RO_EXPOSE(find_pairs)

// Orders what find_pairs found by row, then by column.
void sort_pairs(Queue queue, const View& pairs, const View& found, const View& rows, const View& columns,
                const View& overlaps);
RO_EXPOSE(sort_pairs)

// A pair's key is its row and column, and its index says where its overlap is.
inline Keyed* keyed_pairs(const View& pairs) {
  static_assert(sizeof(Keyed) == 2 * sizeof(int64_t));
  return reinterpret_cast<Keyed*>(pairs.dense<int64_t>());
}

// Each shape of the smaller set searches the tree of the larger. Both are in trees, so that searches which follow each
// other take the same paths.
template <class Team, class Kind, class Out> struct PairSearch {
  using T = typename Team::Real;
  using V = typename Team::Reals;

  Tree<Team, Kind> seekers, sought;
  bool a_seeks;
  Mode mode;
  Out min_overlap;
  Keyed* pairs;
  Out* overlaps;
  int64_t capacity;

  // Calls report(leaf, lanes, overlaps) for each leaf of `sought` that has a partner of the seeker at `position`.
  template <class Report> RO_TEAM void search(int32_t position, Report report) const {
    using Ints = Like<V, Int<T>>;
    const auto own = seekers.box_at(position);
    if (!any(is_solid(own))) return;
    const auto& home = seekers.leaves[position >> seekers.kShift];
    const int lane = position & (seekers.kWidth - 1);
    const Ints high(home.label_high[lane]), low(home.label_low[lane]);
    const Bounds<V> bounds = bounds_of(own);
    const auto may_have_label = [&](int level, int32_t index) {
      const auto& node = sought.node(level, index);
      return Team::vote((Team::load(node.min_label) <= high) & (Team::load(node.max_label) >= high));
    };
    sought.search(bounds, may_have_label, [&](int32_t index, uint32_t lanes) {
      const auto& leaf = sought.leaves[index];
      const auto others = leaf.boxes();
      lanes &= Team::vote((Team::load(leaf.label_high) == high) & (Team::load(leaf.label_low) == low) &
                          may_meet(bounds, bounds_of(others)));
      if (!lanes) return;
      const auto ratios = overlap_as<Out>(a_seeks ? own : others, a_seeks ? others : own, mode);
      lanes &= Team::vote(cast<T>(ratios) > V(T(min_overlap)));
      if (lanes) report(index, lanes, ratios);
    });
  }

  RO_INLINE uint64_t key_of(int32_t position, int32_t leaf, int lane) const {
    const uint64_t own = seekers.rank_at(position), other = sought.leaves[leaf].rank[lane];
    return a_seeks ? own << 32 | other : other << 32 | own;
  }

  RO_INLINE void store(int64_t slot, uint64_t key, Out ratio) const {
    if (slot < capacity) pairs[slot] = {key, int32_t(slot)}, overlaps[slot] = ratio;
  }
};

// Calls run(search), where build(kind, count, input) gives a tree.
template <template <class> class Team, class Build, class Run>
void with_pair_search(const View& a, const View& b, const View& a_labels, const View& b_labels, Mode mode,
                      double min_overlap, const View& pairs, const View& overlaps, Build build, Run run) {
  with_shape_and_result(a, overlaps, [&](auto kind, auto real, auto result) {
    using T = decltype(real);
    using Out = decltype(result);
    const auto tree_of = [&](const View& shapes, const View& labels) {
      return build(kind, shapes.size(0), TreeInput<T>{shapes.dense<T>(), nullptr, {}, labels.dense<int64_t>()});
    };
    const bool same = a.data == b.data && a.size(0) == b.size(0) && a_labels.data == b_labels.data;
    const auto rows = tree_of(a, a_labels), columns = same ? rows : tree_of(b, b_labels);
    const bool a_seeks = rows.count <= columns.count;
    run(PairSearch<Team<T>, decltype(kind), Out>{a_seeks ? rows : columns, a_seeks ? columns : rows, a_seeks, mode,
                                                 Out(min_overlap), keyed_pairs(pairs), overlaps.dense<Out>(),
                                                 overlaps.size(0)});
  });
}

template <class T> struct SortedPairs {
  Keyed* pairs;
  const T* found;
  int64_t *rows, *columns;
  T* overlaps;
  int64_t count;

  SortedPairs(const View& pairs, const View& found, const View& rows, const View& columns, const View& overlaps)
      : pairs(keyed_pairs(pairs)),
        found(found.dense<T>()),
        rows(rows.dense<int64_t>()),
        columns(columns.dense<int64_t>()),
        overlaps(overlaps.dense<T>()),
        count(rows.size(0)) {}

  RO_INLINE void unpack(int64_t i) const {
    rows[i] = pairs[i].key >> 32, columns[i] = uint32_t(pairs[i].key), overlaps[i] = found[pairs[i].index];
  }
};

}  // namespace rotated_ops
