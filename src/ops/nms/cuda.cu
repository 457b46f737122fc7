#include "ops/nms/op.h"
#include "search/cuda_tree.cuh"

namespace rotated_ops {
namespace {

// A warp a box. Blocks tend to start in order, so most boxes are suppressed before their turn.
template <class T, class Kind> __global__ void decide_boxes(const BoxTree<T, Kind> job, const Rule<T> rule) {
  const int64_t rank = thread_in_grid() / kWarpSize;
  if (rank < job.tree.count)
    Greedy<WarpTeam<T>, Kind>(job.tree, rule, job.marks).decide(job.position_of_rank[rank], {0, 0});
}

template <class T, class Kind> __global__ void reopen_kept(const BoxTree<T, Kind> job, const Rule<T> rule) {
  const int64_t leaf = thread_in_grid() / kWarpSize;
  if (leaf < job.tree.items_at(0)) Greedy<WarpTeam<T>, Kind>(job.tree, rule, job.marks).reopen_kept(int32_t(leaf));
}

template <class T, class Kind>
__global__ void find_leaders(const BoxTree<T, Kind> job, const Rule<T> rule, int64_t* leaders) {
  const int64_t rank = thread_in_grid() / kWarpSize;
  if (rank >= job.tree.count) return;
  const int32_t leader = Greedy<WarpTeam<T>, Kind>(job.tree, rule, job.marks).leader_of(job.position_of_rank[rank]);
  WarpTeam<T>::write(leaders + job.index_of_rank[rank], int64_t(job.index_of_rank[leader]));
}

constexpr int kListThreads = 1024;

// A thread a rank. Each block counts the kept bits before its own, which is cheaper than a scan.
__global__ void __launch_bounds__(kListThreads)
    list_kept(const uint32_t* kept, const int32_t* index_of_rank, int32_t count, int64_t limit, int64_t* keep,
              int64_t* kept_count) {
  __shared__ int32_t before_block;
  if (threadIdx.x == 0) before_block = 0;
  __syncthreads();
  const auto add = [](int32_t a, int32_t b) { return a + b; };
  const int64_t rank = thread_in_grid(), word = rank / 32, first_word = int64_t(blockIdx.x) * (kListThreads / 32);
  const int lane = lane_in_warp();
  int32_t part = 0;
  for (int64_t w = threadIdx.x; w < first_word; w += kListThreads) part += __popc(kept[w]);
  part = reduce_warp(part, add);
  if (lane == 0) atomicAdd(&before_block, part);
  __syncthreads();
  if (word * 32 >= count) return;

  const int32_t before_word = reduce_warp(first_word + lane < word ? __popc(kept[first_word + lane]) : 0, add);
  const int32_t place = before_block + before_word + __popc(kept[word] & first_bits(lane));
  const int32_t is_kept = kept[word] >> lane & 1;
  if (is_kept && place < limit) keep[place] = index_of_rank[rank];
  if (rank == count - 1) *kept_count = lo<int64_t>(place + is_kept, limit);
}

}  // namespace

void nms(Queue queue, const View& shapes, const View& scores, const View& labels, SuppressionRule suppression,
         const View& keep, const View& kept, const View& leaders) {
  const int64_t count = scores.size(-1), limit = keep.size(-1);
  with_shape(shapes, [&](auto kind, auto real) {
    using Kind = decltype(kind);
    using T = decltype(real);
    const Rule<T> rule(suppression);
    const auto tree = BoxTree<T, Kind>::lay_out(queue, count);
    for (int64_t image = 0; image < kept.count(); ++image) {
      const auto job = tree.build(queue, image_input<Kind, T>(shapes, scores, labels, image));
      launch_threads(queue, decide_boxes<T, Kind>, count * kWarpSize, job, rule);
      launch(queue, list_kept, ceil_div(count, kListThreads), kListThreads, job.marks, job.index_of_rank,
             job.tree.count, limit, keep.dense<int64_t>() + image * limit, kept.dense<int64_t>() + image);
      if (!leaders) continue;
      launch_threads(queue, reopen_kept<T, Kind>, int64_t(job.tree.items_at(0)) * kWarpSize, job, rule);
      job.build_levels(queue, 1);
      launch_threads(queue, find_leaders<T, Kind>, count * kWarpSize, job, rule, leaders.dense<int64_t>());
    }
  });
}

}  // namespace rotated_ops
