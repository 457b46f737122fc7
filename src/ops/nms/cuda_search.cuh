// NMS of any number of boxes, by the engine of greedy.h. All images of a batch share one tree.
#pragma once

#include "ops/nms/cuda_ranks.cuh"
#include "ops/nms/greedy.h"
#include "search/cuda_tree.cuh"

namespace rotated_ops {

// The boxes in the order of their slots, so that a slot is a rank in the tree.
template <class T, class Kind> struct SearchInput {
  static constexpr int32_t kNobody = INT32_MAX, kTooLate = -1;
  T* shapes;
  int64_t* labels;
  // The best box that waits for this one.
  int32_t* waiting;

  SearchInput(const Batch<T>& batch, Workspace& workspace) {
    const int64_t slots = int64_t(batch.images) * batch.span;
    shapes = workspace.take<T>(slots * Kind::kFields);
    labels = batch.labels || batch.images > 1 ? workspace.take<int64_t>(slots) : nullptr;
    waiting = workspace.take<int32_t>(slots);
  }

  RO_TEAM void put(const Batch<T>& batch, int32_t slot, int64_t box) const {
    for (int k = 0; k < Kind::kFields; ++k)
      shapes[int64_t(slot) * Kind::kFields + k] = box < 0 ? 0 : batch.shapes[box * Kind::kFields + k];
    // This nearly always gives the images separate subtrees. It is the ranks that keep them apart for sure.
    const uint64_t offset = scatter_label(slot / batch.span);
    if (labels) labels[slot] = box < 0 ? 0 : int64_t(uint64_t(batch.label_of(box)) + offset);
    waiting[slot] = kNobody;
  }

  // Both take the whole warp. This says that a box is decided, and returns the one that has waited for it, or -1.
  RO_TEAM int32_t wake(int32_t slot) const {
    const int32_t waiter = lower(slot, kTooLate);
    return waiter == kNobody ? -1 : waiter;
  }

  // Leaves a box to the warp that will find its blocker decided. A box holds one waiter, so of two, the worse waits for
  // the better. Returns -1, or a box that found no place.
  RO_TEAM int32_t park(int32_t slot, int32_t blocker) const {
    for (int tries = 0; tries < 8; ++tries) {
      const int32_t other = lower(blocker, slot);
      if (other == kNobody) return -1;
      if (other == kTooLate) break;
      blocker = lo(slot, other), slot = hi(slot, other);
    }
    return slot;
  }

 private:
  RO_TEAM int32_t lower(int32_t slot, int32_t value) const {
    if (lane_in_warp() == 0) value = atomicMin(waiting + slot, value);
    return __shfl_sync(kWholeWarp, value, 0);
  }
};

// A warp starts with one box. Blocks tend to start in order, so most boxes are suppressed before their turn.
//
// On a chain, every warp would walk to its head and do the same work. So a warp that meets many blockers parks its box
// and ends. Each box is with one warp or parked behind a better box, so each is decided in the end, and no warp waits.
template <class T, class Kind> __global__ void decide_boxes(const Batch<T> batch, const SearchInput<T, Kind> input,
                                                            const BoxTree<T, Kind> job, const Rule<T> rule) {
  constexpr int kPatience = 3;
  if (thread_in_grid() / kWarpSize >= job.tree.count) return;
  // The images take turns, so that all of them are under way at once.
  const int32_t warp = int32_t(thread_in_grid() / kWarpSize), first = warp % batch.images * batch.span;
  int32_t slot = first + warp / batch.images;
  if (batch.index_of_rank[slot] < 0) return;
  const Greedy<WarpTeam<T>, Kind> greedy(job.tree, rule, job.marks, {first, first + batch.span});
  while (slot >= 0) {
    const int32_t blocker = greedy.decide(job.position_of_rank[slot], {0, 0}, kPatience);
    slot = blocker < 0 ? input.wake(slot) : input.park(slot, blocker);
  }
}

constexpr int kListThreads = 1024;

// A thread is a rank. Each block counts the kept bits before its own, which is cheaper than a scan.
template <class T> __global__ void __launch_bounds__(kListThreads)
    list_kept(const Batch<T> batch, const uint32_t* marks) {
  __shared__ int32_t before_block;
  if (threadIdx.x == 0) before_block = 0;
  __syncthreads();
  const int blocks = int(ceil_div(batch.span, kListThreads)), image = blockIdx.x / blocks, lane = lane_in_warp();
  const int first_word = blockIdx.x % blocks * (kListThreads / 32), word = first_word + threadIdx.x / 32;
  const uint32_t* kept = marks + image * (batch.span / 32);
  int32_t part = 0;
  for (int w = threadIdx.x; w < first_word; w += blockDim.x) part += __popc(kept[w]);
  part = sum_over_warp(part);
  if (lane == 0) atomicAdd(&before_block, part);
  __syncthreads();
  if (word >= batch.span / 32) return;

  const int32_t before_word = sum_over_warp(first_word + lane < word ? __popc(kept[first_word + lane]) : 0);
  const int32_t place = before_block + before_word + __popc(kept[word] & first_bits(lane));
  const int32_t is_kept = kept[word] >> lane & 1, rank = 32 * word + lane;
  if (is_kept && place < batch.limit)
    batch.keep[image * batch.limit + place] = batch.index_of_rank[image * batch.span + rank];
  if (rank == batch.span - 1) batch.kept[image] = lo<int64_t>(place + is_kept, batch.limit);
}

template <class T, class Kind> __global__ void reopen_kept(const BoxTree<T, Kind> job, const Rule<T> rule) {
  const int64_t leaf = thread_in_grid() / kWarpSize;
  if (leaf < job.tree.items_at(0)) Greedy<WarpTeam<T>, Kind>(job.tree, rule, job.marks).reopen_kept(int32_t(leaf));
}

template <class T, class Kind>
__global__ void find_leaders(const Batch<T> batch, const BoxTree<T, Kind> job, const Rule<T> rule, int64_t* leaders) {
  const int64_t rank = thread_in_grid() / kWarpSize;
  if (rank >= batch.count) return;
  const int32_t leader = Greedy<WarpTeam<T>, Kind>(job.tree, rule, job.marks).leader_of(job.position_of_rank[rank]);
  WarpTeam<T>::write(leaders + batch.index_of_rank[rank], int64_t(batch.index_of_rank[leader]));
}

// `leaders` may be null, and is for one image whose boxes all take part.
template <class Kind, class T>
void suppress_by_search(Queue queue, const Batch<T>& batch, const Rule<T>& rule, int64_t* leaders) {
  const int64_t slots = int64_t(batch.images) * batch.span;
  const auto input = with_workspace([&](Workspace& workspace) { return SearchInput<T, Kind>(batch, workspace); });
  rank_boxes(queue, batch, input);
  const auto job = BoxTree<T, Kind>::lay_out(queue, slots).build(queue, {input.shapes, nullptr, {}, input.labels});
  launch_threads(queue, decide_boxes<T, Kind>, slots * kWarpSize, batch, input, job, rule);
  launch(queue, list_kept<T>, batch.images * ceil_div(batch.span, kListThreads), lo(batch.span, kListThreads), batch,
         job.marks);
  if (!leaders) return;
  launch_threads(queue, reopen_kept<T, Kind>, int64_t(job.tree.items_at(0)) * kWarpSize, job, rule);
  job.build_levels(queue, 1);
  launch_threads(queue, find_leaders<T, Kind>, slots * kWarpSize, batch, job, rule, leaders);
}

}  // namespace rotated_ops
