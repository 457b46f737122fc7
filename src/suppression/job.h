// One call of NMS: its inputs, its arrays, and the steps that each handle one item. A backend
// supplies the loops over them and the sort.
#pragma once

#include "suppression/greedy.h"

namespace rotated_ops {

template <class Team> struct NmsJob {
  using T = typename Team::Real;

  const T* boxes = nullptr;
  const int64_t* labels = nullptr;
  Tree<Team> tree;
  // Sorted first by score, then by place.
  Keyed* sorted;
  int32_t *index_of_rank, *rank_of_index;

  NmsJob(int64_t count, Workspace& workspace)
      : tree(count, workspace),
        sorted(workspace.take<Keyed>(count)),
        index_of_rank(workspace.take<int32_t>(count)),
        rank_of_index(workspace.take<int32_t>(count)) {}

  RO_INLINE void key_by_score(int32_t index, const void* scores, Dtype dtype) const {
    sorted[index] = {score_key(scores, dtype, index), index};
    if (index % 32 == 0) tree.kept[index / 32] = 0;
  }

  // Takes slot i of the order of scores, and reuses it for the place of box i.
  RO_INLINE void key_by_place(int32_t i) const {
    index_of_rank[i] = sorted[i].index;
    rank_of_index[sorted[i].index] = i;
    sorted[i] = {place_key(boxes, labels, i), i};
  }

  // Boxes that fit one leaf need no order.
  bool needs_place_order() const { return tree.count > Tree<Team>::kWidth; }

  RO_TEAM void build(int level, int32_t index) const {
    level == 0 ? tree.build_leaf(index, sorted, boxes, labels, rank_of_index) : tree.build_node(level, index);
  }
};

}  // namespace rotated_ops
