#include "cuda/box_tree.cuh"
#include "search/lines.h"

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

void link_lines(Queue queue, Dtype dtype, const void* segments, int64_t count, LinkRule rule, void* workspace,
                int64_t* roots) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::build(queue, {static_cast<const T*>(segments)}, count, workspace);
    launch_threads(queue, join_neighbours<T>, count * kWarpSize, job.tree, Collinearity<T>(rule));
    launch_threads(queue, find_roots<T>, count * kWarpSize, job.tree, roots);
  });
}

void link_in_order(Queue queue, Dtype dtype, const void* squares, void* proposals, int64_t count, double max_angle,
                   void* workspace, int64_t* roots) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const auto job = BoxTree<T>::build(queue, {static_cast<const T*>(squares)}, count, workspace);
    launch(queue, merge_proposals<T>, 1, kWarpSize, job, static_cast<T*>(proposals), max_angle, roots);
  });
}

}  // namespace rotated_ops
