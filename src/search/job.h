// The arrays that a tree is built in, and the steps that each handle one item. A backend supplies the
// loops over them and the sort.
#pragma once

#include "kernels.h"
#include "search/tree.h"

namespace rotated_ops {

// With no scores, a box's rank is its index. `labels` may be null too.
template <class T> struct TreeInput {
  const T* boxes;
  const void* scores;
  Dtype score_dtype;
  const int64_t* labels;
};

template <class Team, class Kind = Boxes> struct TreeJob {
  TreeInput<typename Team::Real> input{};
  Tree<Team, Kind> tree;
  // Sorted first by score, then by place.
  Keyed* sorted;
  int32_t *index_of_rank, *rank_of_index, *position_of_rank;
  // A bit for each rank, which starts clear.
  uint32_t* marks;
  // For Soft-NMS: a score for each child of each item of the tree.
  typename Team::Real* scores;

  TreeJob(int64_t count, Workspace& workspace)
      : tree(count, workspace),
        sorted(workspace.take<Keyed>(count)),
        index_of_rank(workspace.take<int32_t>(count)),
        rank_of_index(workspace.take<int32_t>(count)),
        position_of_rank(workspace.take<int32_t>(count)),
        marks(workspace.take<uint32_t>(ceil_div(count, 32))),
        scores(workspace.take<typename Team::Real>(int64_t(tree.first_item[tree.top + 1]) * tree.kWidth)) {}

  RO_INLINE void key_by_score(int32_t index) const {
    sorted[index] = {score_key(input.scores, input.score_dtype, index), index};
  }

  // Takes slot i of the order of scores, and reuses it for the place of box i.
  RO_INLINE void key_by_place(int32_t i) const {
    const int32_t index = input.scores ? sorted[i].index : i;
    index_of_rank[i] = index, rank_of_index[index] = i;
    sorted[i] = {place_key(Kind::place(input.boxes + int64_t(Kind::kFields) * i), input.labels, i), i};
    if (i % 32 == 0) marks[i / 32] = 0;
  }

  // Boxes that fit one leaf need no order.
  bool needs_place_order() const { return tree.count > tree.kWidth; }

  // Only work that goes through the boxes by rank needs this step.
  RO_INLINE void locate(int32_t position) const { position_of_rank[rank_of_index[sorted[position].index]] = position; }

  RO_TEAM void build_item(int level, int32_t index) const {
    level == 0 ? tree.build_leaf(index, sorted, input.boxes, input.labels, rank_of_index)
               : tree.build_node(level, index);
  }
};

}  // namespace rotated_ops
