#include "cuda/box_tree.cuh"
#include "search/greedy.h"

namespace rotated_ops {
namespace {

// A warp a box. Blocks tend to start in order, so most boxes are suppressed before their turn.
template <class T> __global__ void decide_boxes(const BoxTree<T> job, const Rule<T> rule) {
  const int64_t rank = thread_in_grid() / kWarpSize;
  if (rank < job.tree.count) Greedy<WarpTeam<T>>(job.tree, rule, job.marks).decide(job.position_of_rank[rank], {0, 0});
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

void nms(Queue queue, Dtype dtype, const void* boxes, Dtype score_dtype, const void* scores, const int64_t* labels,
         int64_t count, SuppressionRule rule, int64_t limit, void* workspace, int64_t* keep, int64_t* kept) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const auto job =
        BoxTree<T>::build(queue, {static_cast<const T*>(boxes), scores, score_dtype, labels}, count, workspace);
    launch_threads(queue, decide_boxes<T>, count * kWarpSize, job, Rule<T>(rule));
    launch(queue, list_kept, ceil_div(count, kListThreads), kListThreads, job.marks, job.index_of_rank, job.tree.count,
           limit, keep, kept);
  });
}

}  // namespace rotated_ops
