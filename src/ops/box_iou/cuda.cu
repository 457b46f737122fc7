#include "ops/box_iou/op.h"
#include "runtime/cuda/pairs.cuh"

namespace rotated_ops {
namespace {

// Shapes are stored as S, and computed in T. Float32 quadrilaterals come widened to float64.
template <class Kind, class S, class T> struct Matrices {
  const S *a, *b;
  T* out;
  int64_t batches, rows, columns;
  Mode mode;

  static RO_TEAM auto read(const S* shapes, int64_t index) {
    return Kind::make([&](int k) { return T(shapes[Kind::kFields * index + k]); });
  }
};

// For aligned boxes and tiny matrices: a thread a pair.
template <class Kind, class S, class T> __global__ void overlap_pairs(const Matrices<Kind, S, T> m) {
  const int64_t i = thread_in_grid();
  if (i >= m.batches * m.rows * m.columns) return;
  const int64_t row = i / m.columns, column = row / m.rows * m.columns + i % m.columns;
  m.out[i] = overlap(m.read(m.a, row), m.read(m.b, column), m.mode);
}

constexpr int kOwned = 128, kMostShared = 128;

// Each thread owns a shape of one side, and meets `tile` shapes of the other in shared memory, 32 at a time. Threads
// own columns, which makes stores coalesce, unless there are too few.
template <class Kind, class S, class T, bool kOwnRows> __global__ void __launch_bounds__(kOwned)
    overlap_tiles(const Matrices<Kind, S, T> m, int tile) {
  using Shape = typename Kind::template Of<T>;
  __shared__ __align__(16) Shape owned[kOwned];
  __shared__ __align__(16) Shape others[kMostShared];
  __shared__ __align__(16) Bounds<T> bounds[kMostShared];
  __shared__ PairQueue queues[kOwned / kWarpSize];
  const int64_t owned_count = kOwnRows ? m.rows : m.columns, shared_count = kOwnRows ? m.columns : m.rows;
  const uint32_t owned_tiles = uint32_t(ceil_div(owned_count, kOwned)),
                 shared_tiles = uint32_t(ceil_div(shared_count, tile));
  const int64_t batch = blockIdx.x / owned_tiles / shared_tiles;
  const int64_t first_shared = int64_t(blockIdx.x / owned_tiles % shared_tiles) * tile;
  const int thread = threadIdx.x, lane = lane_in_warp(), count = int(lo<int64_t>(tile, shared_count - first_shared));
  const int64_t own_index = int64_t(blockIdx.x % owned_tiles) * kOwned + thread;
  const bool owns = own_index < owned_count;

  const Shape own = owned[thread] = m.read(kOwnRows ? m.a : m.b, batch * owned_count + lo(own_index, owned_count - 1));
  if (thread < ceil_div(count, 32) * 32) {
    const int64_t index = batch * shared_count + first_shared + lo(thread, count - 1);
    bounds[thread] = bounds_of(others[thread] = m.read(kOwnRows ? m.b : m.a, index));
  }
  __syncthreads();
  if (own_index - lane >= owned_count) return;

  const Bounds<T> own_bounds = bounds_of(own);
  const int64_t lane_step = kOwnRows ? m.columns : 1, step = kOwnRows ? 1 : m.columns;
  const auto overlap_of = [&](const Shape& mine, const Shape& other) {
    return overlap(kOwnRows ? mine : other, kOwnRows ? other : mine, m.mode);
  };
  for (int first = 0; first < count; first += 32) {
    T* const out = m.out + batch * m.rows * m.columns + own_index * lane_step + (first_shared + first) * step;
    const int length = owns ? lo(count - first, 32) : 0;
    uint32_t near = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i) near |= uint32_t(may_meet(own_bounds, bounds[first + i])) << i;
    const NearPairs pairs(near & first_bits(length));
    T* next = out;
    if (pairs.count() > 20 * kWarpSize) {
      // Pooling so many would save less than its scattered stores cost.
      for (int i = 0; i < length; ++i, next += step) *next = near >> i & 1 ? overlap_of(own, others[first + i]) : 0;
      continue;
    }
    // Zeros go everywhere, as whole lines of memory are the quickest to write.
#pragma unroll 8
    for (int i = 0; i < length; ++i, next += step) *next = 0;
    pairs.share_out(queues[thread / kWarpSize], [&](int owner, int i) {
      out[(owner - lane) * lane_step + i * step] = overlap_of(owned[thread - lane + owner], others[first + i]);
    });
  }
}

}  // namespace

void box_iou(Queue queue, const View& a, const View& b, const View& out, Mode mode, bool aligned) {
  const MatrixSizes sizes = matrix_sizes(out, aligned);
  const int64_t batches = sizes.batches, rows = sizes.rows, columns = sizes.columns;
  with_any_shape(a, out, [&](auto kind, auto real, auto result) {
    using Kind = decltype(kind);
    using S = decltype(real);
    using T = decltype(result);
    const Matrices<Kind, S, T> m{a.dense<S>(), b.dense<S>(), out.dense<T>(), batches, rows, columns, mode};
    const auto run = [&](auto kernel, int64_t owned, int64_t shared) {
      // A larger tile prepares each shape less often, so it is taken once there are blocks enough for a large GPU.
      const auto blocks = [&](int tile) { return batches * ceil_div(owned, kOwned) * ceil_div(shared, tile); };
      const int tile = blocks(kMostShared) >= 2048 ? kMostShared : 32;
      launch(queue, kernel, blocks(tile), kOwned, m, tile);
    };
    if (hi(rows, columns) < kWarpSize) {
      launch_threads(queue, overlap_pairs<Kind, S, T>, batches * rows * columns, m);
    } else if (columns < kWarpSize) {
      run(overlap_tiles<Kind, S, T, true>, rows, columns);
    } else {
      run(overlap_tiles<Kind, S, T, false>, columns, rows);
    }
  });
}

}  // namespace rotated_ops
