#include "ops/link_text/op.h"
#include "search/cuda_tree.cuh"

namespace rotated_ops {
namespace {

template <class T> using WarpTree = Tree<WarpTeam<T>>;

template <class T> __global__ void join_neighbours(const WarpTree<T> tree, const Collinearity<T> rule) {
  const int64_t position = thread_in_grid() / kWarpSize;
  if (position < tree.count) LineGroups<WarpTeam<T>>{tree}.link(int32_t(position), rule);
}

template <class T> __global__ void find_roots(const WarpTree<T> tree, int64_t* roots) {
  const int64_t index = thread_in_grid() / kWarpSize;
  if (index < tree.count)
    WarpTeam<T>::write(roots + index, int64_t(LineGroups<WarpTeam<T>>{tree}.root_of(int32_t(index))));
}

template <class T>
__global__ void merge_proposals(const BoxTree<T> job, T* proposals, double max_angle, int64_t* roots) {
  merge_in_order(job.tree, job.position_of_rank, proposals, max_angle, roots);
}

}  // namespace

void link_text(Queue queue, const View& segments, LinkRule link_rule, const View& roots) {
  with_real_type(segments.dtype, [&](auto real) {
    using T = decltype(real);
    const int64_t count = roots.count();
    const auto job = BoxTree<T>::lay_out(queue, count).build(queue, {segments.dense<T>()});
    launch_threads(queue, join_neighbours<T>, count * kWarpSize, job.tree, Collinearity<T>(link_rule));
    launch_threads(queue, find_roots<T>, count * kWarpSize, job.tree, roots.dense<int64_t>());
  });
}

void link_text_paper(Queue queue, const View& squares, const View& proposals, double max_angle, const View& roots) {
  with_real_type(squares.dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::lay_out(queue, roots.count()).build(queue, {squares.dense<T>()});
    launch(queue, merge_proposals<T>, 1, kWarpSize, job, proposals.dense<T>(), max_angle, roots.dense<int64_t>());
  });
}

}  // namespace rotated_ops
