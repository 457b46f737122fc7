#include <sort.cuh>

#include "search/cuda_tree.cuh"

namespace rotated_ops {
namespace {

template <class Job> __global__ void make_score_keys(const Job job) {
  if (thread_in_grid() < job.tree.count) job.key_by_score(int32_t(thread_in_grid()));
}

template <class Job> __global__ void make_place_keys(const Job job) {
  if (thread_in_grid() < job.tree.count) job.key_by_place(int32_t(thread_in_grid()));
}

template <class Job> __global__ void build_level(const Job job, int level) {
  const int64_t i = thread_in_grid();
  if (i / kWarpSize >= job.tree.items_at(level)) return;
  job.build_item(level, int32_t(i / kWarpSize));
  if (level == 0 && i < job.tree.count) job.locate(int32_t(i));
}

}  // namespace

template <class T, class Kind> BoxTree<T, Kind>::BoxTree(Queue queue, int64_t count, Workspace& workspace)
    : TreeJob<WarpTeam<T>, Kind>(count, workspace),
      scratch_bytes(sort_scratch_bytes(queue, int32_t(count))),
      scratch(workspace.take<char>(scratch_bytes)) {}

template <class T, class Kind> BoxTree<T, Kind> BoxTree<T, Kind>::build(Queue queue, TreeInput<T> input) const {
  BoxTree job = *this;
  const int64_t count = job.tree.count;
  job.input = input;
  const auto sort = [&] { sort_by_key(queue, job.sorted, job.tree.count, job.scratch, job.scratch_bytes); };
  if (input.scores) {
    launch_threads(queue, make_score_keys<BoxTree>, count, job);
    sort();
  }
  launch_threads(queue, make_place_keys<BoxTree>, count, job);
  if (job.needs_place_order()) sort();
  job.build_levels(queue, 0);
  return job;
}

template <class T, class Kind> void BoxTree<T, Kind>::build_levels(Queue queue, int first) const {
  for (int level = first; level <= this->tree.top; ++level) {
    launch_threads(queue, build_level<BoxTree>, int64_t(this->tree.items_at(level)) * kWarpSize, *this, level);
  }
}

template struct BoxTree<float>;
template struct BoxTree<double>;
template struct BoxTree<float, Quads>;
template struct BoxTree<double, Quads>;

}  // namespace rotated_ops
