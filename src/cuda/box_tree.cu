#include <sort.cuh>

#include "cuda/box_tree.cuh"

namespace rotated_ops {
namespace {

template <class T> __global__ void make_score_keys(const BoxTree<T> job) {
  if (thread_in_grid() < job.tree.count) job.key_by_score(int32_t(thread_in_grid()));
}

template <class T> __global__ void make_place_keys(const BoxTree<T> job) {
  if (thread_in_grid() < job.tree.count) job.key_by_place(int32_t(thread_in_grid()));
}

template <class T> __global__ void build_level(const BoxTree<T> job, int level) {
  const int64_t i = thread_in_grid();
  if (i / kWarpSize >= job.tree.items_at(level)) return;
  job.build_item(level, int32_t(i / kWarpSize));
  if (level == 0 && i < job.tree.count) job.locate(int32_t(i));
}

}  // namespace

template <class T> BoxTree<T>::BoxTree(Queue queue, int64_t count, Workspace& workspace)
    : TreeJob<WarpTeam<T>>(count, workspace),
      scratch_bytes(sort_scratch_bytes(queue, int32_t(count))),
      scratch(workspace.take<char>(scratch_bytes)) {}

template <class T> BoxTree<T> BoxTree<T>::build(Queue queue, TreeInput<T> input, int64_t count, void* buffer) {
  Workspace workspace(buffer);
  BoxTree job(queue, count, workspace);
  job.input = input;
  const auto sort = [&] { sort_by_key(queue, job.sorted, job.tree.count, job.scratch, job.scratch_bytes); };
  if (input.scores) {
    launch_threads(queue, make_score_keys<T>, count, job);
    sort();
  }
  launch_threads(queue, make_place_keys<T>, count, job);
  if (job.needs_place_order()) sort();
  for (int level = 0; level <= job.tree.top; ++level) {
    launch_threads(queue, build_level<T>, int64_t(job.tree.items_at(level)) * kWarpSize, job, level);
  }
  return job;
}

template struct BoxTree<float>;
template struct BoxTree<double>;

int64_t tree_workspace_bytes(Queue queue, Dtype dtype, int64_t count) {
  Workspace workspace;
  with_real_type(dtype, [&](auto real) { BoxTree<decltype(real)>(queue, count, workspace); });
  return workspace.bytes();
}

}  // namespace rotated_ops
