#include <sort.cuh>

#include "cuda/threads.cuh"
#include "dtypes.h"
#include "suppression/job.h"

namespace rotated_ops {
namespace {

// All lanes of a warp take the same path through the engine, so each of these runs on all of them.
template <class T> struct WarpTeam {
  using Real = T;
  using Reals = T;
  static constexpr int kLog2Width = 5;

  template <class F> static RO_TEAM auto generate(F function) { return function(lane_in_warp()); }
  template <class U> static RO_TEAM U load(const U* lanes) { return lanes[lane_in_warp()]; }
  template <class U> static RO_TEAM void store(U* lanes, U value) { lanes[lane_in_warp()] = value; }
  static RO_TEAM uint32_t vote(bool mask) { return __ballot_sync(kWholeWarp, mask); }
  template <class U> static RO_TEAM U lowest(U v) {
    return reduce_warp(v, [](U a, U b) { return lo(a, b); });
  }
  template <class U> static RO_TEAM U highest(U v) {
    return reduce_warp(v, [](U a, U b) { return hi(a, b); });
  }

  // Words that other warps use at the same time. Lane 0 acts for the warp, so all see one value.
  template <class U> static RO_TEAM U read(const U* word) {
    return __shfl_sync(kWholeWarp, *static_cast<const volatile U*>(word), 0);
  }
  template <class U> static RO_TEAM void write(U* word, U value) {
    if (lane_in_warp() == 0) *static_cast<volatile U*>(word) = value;
  }
  static RO_TEAM void acquire() { __threadfence(); }
  static RO_TEAM void set_bits(uint32_t* word, uint32_t bits) {
    if (lane_in_warp() == 0) atomicOr(word, bits);
  }
  static RO_TEAM uint32_t clear_bits(uint32_t* word, uint32_t bits) {
    uint32_t before = 0;
    __threadfence();
    if (lane_in_warp() == 0) before = atomicAnd(word, ~bits);
    return __shfl_sync(kWholeWarp, before, 0) & ~bits;
  }
};

template <class T> struct Job : NmsJob<WarpTeam<T>> {
  int32_t* position_of_rank;

  size_t scratch_bytes;
  char* scratch;

  Job(Queue queue, int64_t count, Workspace& workspace)
      : NmsJob<WarpTeam<T>>(count, workspace),
        position_of_rank(workspace.take<int32_t>(count)),

        scratch_bytes(sort_scratch_bytes(queue, int32_t(count))),
        scratch(workspace.take<char>(scratch_bytes)) {}
};

template <class T> __global__ void key_by_score(const Job<T> job, const void* scores, Dtype dtype) {
  if (thread_in_grid() < job.tree.count) job.key_by_score(int32_t(thread_in_grid()), scores, dtype);
}

template <class T> __global__ void key_by_place(const Job<T> job) {
  if (thread_in_grid() < job.tree.count) job.key_by_place(int32_t(thread_in_grid()));
}

template <class T> __global__ void build_level(const Job<T> job, int level) {
  const int64_t i = thread_in_grid();
  if (i / kWarpSize >= job.tree.items_at(level)) return;
  job.build(level, int32_t(i / kWarpSize));
  if (level == 0 && i < job.tree.count) job.position_of_rank[job.rank_of_index[job.sorted[i].index]] = int32_t(i);
}

// A warp a box. Blocks tend to start in order, so most boxes are suppressed before their turn.
template <class T> __global__ void decide_boxes(const Job<T> job, const Rule<T> rule) {
  const int64_t rank = thread_in_grid() / kWarpSize;
  if (rank < job.tree.count) Greedy<WarpTeam<T>>(job.tree, rule).decide(job.position_of_rank[rank], {0, 0});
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

int64_t nms_workspace_bytes(Queue queue, Dtype dtype, int64_t count) {
  Workspace workspace;
  with_real_type(dtype, [&](auto real) { Job<decltype(real)>(queue, count, workspace); });
  return workspace.bytes();
}

void nms(Queue queue, Dtype dtype, const void* boxes, Dtype score_dtype, const void* scores, const int64_t* labels,
         int64_t count, SuppressionRule rule, int64_t limit, void* buffer, int64_t* keep, int64_t* kept) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    Workspace workspace(buffer);
    Job<T> job(queue, count, workspace);
    job.boxes = static_cast<const T*>(boxes), job.labels = labels;
    const auto sort = [&] { sort_by_key(queue, job.sorted, job.tree.count, job.scratch, job.scratch_bytes); };

    launch_threads(queue, key_by_score<T>, count, job, scores, score_dtype);
    sort();
    launch_threads(queue, key_by_place<T>, count, job);
    if (job.needs_place_order()) sort();
    for (int level = 0; level <= job.tree.top; ++level) {
      launch_threads(queue, build_level<T>, int64_t(job.tree.items_at(level)) * kWarpSize, job, level);
    }
    launch_threads(queue, decide_boxes<T>, count * kWarpSize, job, Rule<T>(rule));
    launch(queue, list_kept, ceil_div(count, kListThreads), kListThreads, job.tree.kept, job.index_of_rank,
           job.tree.count, limit, keep, kept);
  });
}

}  // namespace rotated_ops
