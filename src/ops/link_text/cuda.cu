#include <sort.cuh>

#include "ops/link_text/op.h"
#include "search/cuda_tree.cuh"

namespace rotated_ops {
namespace {

template <class T> using WarpTree = Tree<WarpTeam<T>>;

template <class T> __global__ void run_step(const LinkJob<T> job, LinkStep step, int32_t count) {
  if (thread_in_grid() < count) job.run(step, int32_t(thread_in_grid()));
}

template <class T> __global__ void join_neighbours(const WarpTree<T> tree, const Rules<T> rules) {
  const int64_t position = thread_in_grid() / kWarpSize;
  if (position < tree.count) LineGroups<WarpTeam<T>>{tree}.link(int32_t(position), rules);
}

template <class T> __global__ void find_roots(const WarpTree<T> tree, int64_t* roots, Keyed* members) {
  const int64_t index = thread_in_grid() / kWarpSize;
  if (index < tree.count) LineGroups<WarpTeam<T>>{tree}.report(int32_t(index), roots, members);
}

template <class T> struct CudaLinker {
  Queue queue;

  void each(const LinkJob<T>& job, LinkStep step, int32_t count) const {
    launch_threads(queue, run_step<T>, count, job, step, count);
  }

  BoxTree<T> link(const T* segments, int32_t count, const Rules<T>& rules, int64_t* roots) const {
    const auto job = BoxTree<T>::lay_out(queue, count).build(queue, {segments});
    launch_threads(queue, join_neighbours<T>, int64_t(count) * kWarpSize, job.tree, rules);
    launch_threads(queue, find_roots<T>, int64_t(count) * kWarpSize, job.tree, roots, job.sorted);
    return job;
  }

  void sort(const BoxTree<T>& job) const {
    sort_by_key(queue, job.sorted, job.tree.count, job.scratch, job.scratch_bytes);
  }
};

}  // namespace

void link_text(Queue queue, const View& boxes, Along along, const std::vector<LinkRule>& rules, const View& roots,
               const View& order, const View& lines) {
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    link_into_lines<T>(CudaLinker<T>{queue}, boxes, along, rules, roots, order, lines);
  });
}

}  // namespace rotated_ops
