// NMS of up to some thousands of boxes an image, in three launches: rank them, test every pair, and decide.
//
// A box's rivals are the better boxes that would suppress it. They are a bit matrix, of which only the words that are
// not 0 are ever written or read. A second matrix says which those are.
#pragma once

#include "ops/nms/cuda_ranks.cuh"
#include "runtime/cuda/pairs.cuh"

namespace rotated_ops {

// The ranks that a block decides at a time, and that one word of the second matrix covers.
constexpr int kChunk = 32 * 32;
// The first matrix takes at most 64 MB, so a span is less than 23 chunks.
constexpr int kMostChunks = 23;
inline bool fits_matrix(double images, double span) { return images * span * span <= 0x1p29; }

template <class T, class Kind> struct RivalMatrix {
  using Shape = typename Kind::template Of<T>;
  int32_t slots, span;
  // In the order of the ranks.
  Shape* shapes;
  int64_t* labels;
  uint32_t *rival_words, *summary_words;

  RivalMatrix(const Batch<T>& batch, Workspace& workspace)
      : slots(batch.images * batch.span),
        span(batch.span),
        shapes(workspace.take<Shape>(slots)),
        labels(workspace.take<int64_t>(slots)),
        rival_words(workspace.take<uint32_t>(int64_t(slots) * (span / 32))),
        summary_words(workspace.take<uint32_t>(slots * ceil_div(span, kChunk))) {}

  // Bit i says that the box of rank 32 * word + i is a rival.
  RO_TEAM uint32_t& rivals(int32_t slot, int word) const { return rival_words[word * slots + slot]; }
  // Bit i says that there is one in word 32 * chunk + i.
  RO_TEAM uint32_t& summary(int32_t slot, int chunk) const { return summary_words[chunk * slots + slot]; }

  RO_TEAM void put(const Batch<T>& batch, int32_t slot, int64_t box) const {
    shapes[slot] = box < 0 ? Kind::template empty<T>() : read_shape<Kind>(batch.shapes, box);
    labels[slot] = box < 0 ? 0 : batch.label_of(box);
    for (int chunk = 0; chunk <= slot % span / kChunk; ++chunk) summary(slot, chunk) = 0;
  }
};

constexpr int kWorseBoxes = 128, kBetterBoxes = 64;

// A thread is a box, and meets some better ones in shared memory.
template <class T, class Kind> __global__ void __launch_bounds__(kWorseBoxes)
    find_rivals(const RivalMatrix<T, Kind> matrix, const int32_t* index_of_rank, const Rule<T> rule) {
  using Shape = typename Kind::template Of<T>;
  __shared__ Shape worse[kWorseBoxes], better[kBetterBoxes];
  __shared__ __align__(16) Bounds<T> bounds[kBetterBoxes];
  __shared__ int64_t labels[kBetterBoxes];
  __shared__ uint32_t found[kWorseBoxes];
  __shared__ PairQueue queues[kWorseBoxes / kWarpSize];
  const uint32_t rows = uint32_t(ceil_div(matrix.span, kWorseBoxes)),
                 columns = uint32_t(ceil_div(matrix.span, kBetterBoxes));
  const int first_worse = blockIdx.x / columns % rows * kWorseBoxes, first_better = blockIdx.x % columns * kBetterBoxes;
  const int32_t first_slot = blockIdx.x / columns / rows * matrix.span;
  if (first_better >= first_worse + kWorseBoxes || index_of_rank[first_slot + first_worse] < 0) return;

  const int thread = threadIdx.x, first_in_warp = thread - lane_in_warp();
  const auto slot_of = [&](int rank) { return first_slot + lo(rank, matrix.span - 1); };
  const int rank = first_worse + thread;
  const int32_t slot = slot_of(rank);
  const Bounds<T> own_bounds = bounds_of(worse[thread] = matrix.shapes[slot]);
  const int64_t own_label = matrix.labels[slot];
  const bool takes_part = rank < matrix.span && index_of_rank[slot] >= 0;
  if (thread < kBetterBoxes) {
    bounds[thread] = bounds_of(better[thread] = matrix.shapes[slot_of(first_better + thread)]);
    labels[thread] = matrix.labels[slot_of(first_better + thread)];
  }
  __syncthreads();

  for (int first = 0; first < kBetterBoxes && first_better + first <= first_worse + first_in_warp; first += 32) {
    uint32_t near = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i)
      near |= uint32_t(may_meet(own_bounds, bounds[first + i]) & (own_label == labels[first + i])) << i;
    found[thread] = 0;
    const NearPairs pairs(takes_part ? near & first_bits(rank - first_better - first) : 0);
    pairs.share_out(queues[thread / kWarpSize], [&](int lane, int i) {
      if (suppresses(rule, better[first + i], worse[first_in_warp + lane]))
        atomicOr(found + first_in_warp + lane, 1u << i);
    });
    if (const uint32_t rivals = found[thread]) {
      const int word = (first_better + first) / 32;
      matrix.rivals(slot, word) = rivals;
      atomicOr(&matrix.summary(slot, word / 32), 1u << word % 32);
    }
  }
}

// Whether a box of an earlier chunk suppresses this one.
template <class Matrix>
RO_TEAM bool has_kept_rival(const Matrix& matrix, int32_t slot, int chunks, const uint32_t* kept) {
  // Each load takes long, so several are under way at once.
  uint32_t hits = 0, next = matrix.summary(slot, 0);
  for (int chunk = 0; chunk < chunks && !hits; ++chunk) {
    uint32_t words = next;
    next = matrix.summary(slot, chunk + 1);
    while (words && !hits) {
#pragma unroll
      for (int i = 0; i < 4; ++i, words &= words - 1) {
        const int word = 32 * chunk + (words ? lowest_bit(words) : 0);
        hits |= (words ? matrix.rivals(slot, word) : 0) & kept[word];
      }
    }
  }
  return hits;
}

// A block is an image, and a thread a box of the current chunk. In each round, a warp decides all that it can with
// what the other warps have published. So a chain takes a round for each warp that it enters, not for each box.
template <class T, class Kind> __global__ void __launch_bounds__(kChunk)
    decide_chunks(const Batch<T> batch, const RivalMatrix<T, Kind> matrix) {
  __shared__ uint32_t kept[kMostChunks * 32], undecided[32];
  const int warp = threadIdx.x / kWarpSize, lane = lane_in_warp(), warps = blockDim.x / kWarpSize;
  const int32_t* index_of_rank = batch.index_of_rank + blockIdx.x * batch.span;
  int total = 0;
  for (int chunk = 0; chunk * kChunk < batch.span && total < batch.limit && index_of_rank[chunk * kChunk] >= 0;
       ++chunk) {
    const int rank = chunk * kChunk + threadIdx.x, first_word = 32 * chunk;
    const int32_t slot = blockIdx.x * batch.span + rank, index = rank < batch.span ? index_of_rank[rank] : -1;
    bool is_open = index >= 0 && !has_kept_rival(matrix, slot, chunk, kept), is_kept = false;
    // The other warps of the chunk in which it may have a rival that is undecided or kept.
    uint32_t awaited = is_open ? matrix.summary(slot, chunk) : 0;
    const uint32_t rivals_in_warp = awaited >> warp & 1 ? matrix.rivals(slot, first_word + warp) : 0;
    awaited &= ~(1u << warp);

    uint32_t kept_here = 0, open_here = __ballot_sync(kWholeWarp, is_open);
    for (;;) {
      for (uint32_t before = 0; open_here != before;) {
        if (rivals_in_warp & kept_here) is_open = false;
        if (is_open && !awaited && !(rivals_in_warp & open_here)) is_open = false, is_kept = true;
        before = open_here;
        kept_here = __ballot_sync(kWholeWarp, is_kept), open_here = __ballot_sync(kWholeWarp, is_open);
      }
      if (lane == 0) kept[first_word + warp] = kept_here, undecided[warp] = open_here;
      if (!__syncthreads_or(is_open)) break;
      for (uint32_t others = awaited; others && is_open; others &= others - 1) {
        const int other = lowest_bit(others);
        const uint32_t rivals = matrix.rivals(slot, first_word + other);
        if (rivals & kept[first_word + other]) is_open = false;
        if (!(rivals & undecided[other])) awaited &= ~(1u << other);
      }
      __syncthreads();
    }

    const int of_warp = lane < warps ? __popc(kept[first_word + lane]) : 0, through = sum_through_lane(of_warp);
    const int place = total + __shfl_sync(kWholeWarp, through - of_warp, warp) + __popc(kept_here & first_bits(lane));
    if (is_kept && place < batch.limit) batch.keep[blockIdx.x * batch.limit + place] = index;
    total += __shfl_sync(kWholeWarp, through, kWarpSize - 1);
  }
  if (threadIdx.x == 0) batch.kept[blockIdx.x] = lo<int64_t>(total, batch.limit);
}

template <class Kind, class T> void suppress_by_matrix(Queue queue, const Batch<T>& batch, const Rule<T>& rule) {
  const auto matrix = with_workspace([&](Workspace& workspace) { return RivalMatrix<T, Kind>(batch, workspace); });
  rank_boxes(queue, batch, matrix);
  const int64_t tiles = ceil_div(batch.span, kWorseBoxes) * ceil_div(batch.span, kBetterBoxes);
  launch(queue, find_rivals<T, Kind>, batch.images * tiles, kWorseBoxes, matrix, batch.index_of_rank, rule);
  launch(queue, decide_chunks<T, Kind>, batch.images, lo(batch.span, kChunk), batch, matrix);
}

}  // namespace rotated_ops
