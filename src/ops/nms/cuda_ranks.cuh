// The first step of NMS on a GPU, for all images of a batch at once: finds each box's rank.
#pragma once

#include <sort.cuh>

#include "ops/nms/op.h"
#include "runtime/cuda/threads.cuh"

namespace rotated_ops {

template <class T> struct Batch {
  const T* shapes;
  const int64_t* labels;
  Ranking ranking;
  // Each image has `count` boxes, of which at most `most` take part, and `span` ranks, which fill whole words.
  int32_t images, count, most, span;
  int64_t limit;
  int64_t *keep, *kept;
  // (images, span). It is -1 from the first rank that takes no part.
  int32_t* index_of_rank;

  RO_TEAM int64_t label_of(int64_t box) const { return labels ? labels[box] : 0; }

  // Calls method.put(slot, box), where the slot counts the ranks of all images, and the box their boxes or is -1.
  template <class Method>
  RO_TEAM void put(const Method& method, int32_t image, int32_t rank, int32_t index, uint64_t key) const {
    if (rank >= span) return;
    const bool takes_part = rank < most && ranking.takes_part(key);
    const int32_t slot = image * span + rank;
    index_of_rank[slot] = takes_part ? index : -1;
    method.put(*this, slot, takes_part ? int64_t(image) * count + index : -1);
    for (int64_t place = rank; place < limit; place += span) keep[image * limit + place] = -1;
    if (rank == 0) kept[image] = 0;
  }
};

constexpr int kCountingThreads = 256, kCountingLanes = 8, kCountedBoxes = kCountingThreads / kCountingLanes;

// A rank is the number of better boxes. A few lanes share the counting for one box.
template <class T, class Method> __global__ void __launch_bounds__(kCountingThreads)
    count_better(const Batch<T> batch, const Method method) {
  constexpr int kStaged = 2048;
  __shared__ uint64_t keys[kStaged];
  const int blocks = int(ceil_div(batch.count, kCountedBoxes)), image = blockIdx.x / blocks;
  const int index = blockIdx.x % blocks * kCountedBoxes + threadIdx.x / kCountingLanes;
  const int member = threadIdx.x % kCountingLanes;
  const int64_t first = int64_t(image) * batch.count;
  const uint64_t own = batch.ranking.key(first + lo(index, batch.count - 1));
  int rank = 0;
  for (int start = 0; start < batch.count; start += kStaged) {
    const int staged = lo(kStaged, batch.count - start), earlier = lo(staged, index - start);
    if (start > 0) __syncthreads();
    for (int j = threadIdx.x; j < staged; j += kCountingThreads) keys[j] = batch.ranking.key(first + start + j);
    __syncthreads();
    int j = member;
#pragma unroll 8
    for (; j < earlier; j += kCountingLanes) rank += keys[j] <= own;
#pragma unroll 8
    for (; j < staged; j += kCountingLanes) rank += keys[j] < own;
  }
  for (int distance = 1; distance < kCountingLanes; distance *= 2) rank += __shfl_xor_sync(kWholeWarp, rank, distance);
  if (member == 0) batch.put(method, image, index < batch.count ? rank : index, index, own);
}

template <class T> __global__ void make_keys(const Batch<T> batch, Keyed* keys) {
  const int64_t box = thread_in_grid();
  if (box >= int64_t(batch.images) * batch.count) return;
  const int32_t image = int32_t(box) / batch.count;
  keys[box] = {batch.ranking.key(box), int32_t(box) - image * batch.count, image};
}

template <class T, class Method>
__global__ void put_sorted(const Batch<T> batch, const Method method, const Keyed* keys) {
  if (thread_in_grid() >= int64_t(batch.images) * batch.span) return;
  const int32_t image = int32_t(thread_in_grid()) / batch.span, rank = int32_t(thread_in_grid()) % batch.span;
  const Keyed item = keys[int64_t(image) * batch.count + lo(rank, batch.count - 1)];
  batch.put(method, image, rank, item.index, item.key);
}

// It also fills `keep` with -1 and `kept` with 0.
template <class T, class Method> void rank_boxes(Queue queue, const Batch<T>& batch, const Method& method) {
  // Up to here, comparing every pair in one launch should take less time than a sort's dozen launches.
  const bool by_counting = double(batch.images) * batch.count * batch.count <= 0x1p28;
  if (by_counting) {
    const int64_t blocks = batch.images * ceil_div(batch.count, kCountedBoxes);
    return launch(queue, count_better<T, Method>, blocks, kCountingThreads, batch, method);
  }
  const int32_t boxes = batch.images * batch.count;
  const size_t scratch_bytes = sort_scratch_bytes(queue, boxes);
  const auto arrays = with_workspace([&](Workspace& workspace) {
    Keyed* keys = workspace.take<Keyed>(boxes);
    return std::pair(keys, workspace.take<char>(scratch_bytes));
  });
  launch_threads(queue, make_keys<T>, boxes, batch, arrays.first);
  sort_by_key(queue, arrays.first, boxes, arrays.second, scratch_bytes);
  launch_threads(queue, put_sorted<T, Method>, int64_t(batch.images) * batch.span, batch, method, arrays.first);
}

}  // namespace rotated_ops
