#include "geometry/shapes.h"
#include "ops/box_iou/op.h"
#include "runtime/cuda/threads.cuh"

namespace rotated_ops {
namespace {

template <class T, class Out> struct Matrices {
  const T *a, *b;
  Out* out;
  int64_t batches, rows, columns;
  Mode mode;
};

// For aligned boxes and tiny matrices: a thread a pair.
template <class Kind, class T, class Out> __global__ void overlap_pairs(Matrices<T, Out> m) {
  const int64_t i = thread_in_grid();
  if (i >= m.batches * m.rows * m.columns) return;
  const int64_t row = i / m.columns, column = row / m.rows * m.columns + i % m.columns;
  m.out[i] = Out(overlap(read_shape<Kind>(m.a, row), read_shape<Kind>(m.b, column), m.mode));
}

constexpr int kOwned = 128, kShared = 64;

// Each thread owns a box of one side, and meets kShared boxes of the other in shared memory. It
// first zeroes the far pairs and notes the near ones, then works through those. So a warp runs the
// geometry as often as its busiest lane needs, not once for each box that any lane is near.
// Threads own columns, which makes stores coalesce, unless there are too few.
template <class Kind, class T, class Out, bool kOwnRows> __global__ void __launch_bounds__(kOwned)
    overlap_tiles(Matrices<T, Out> m) {
  __shared__ typename Kind::template Of<T> boxes[kShared];
  __shared__ __align__(16) Bounds<T> bounds[kShared];
  const int64_t owned_count = kOwnRows ? m.rows : m.columns, shared_count = kOwnRows ? m.columns : m.rows;
  const uint32_t owned_tiles = uint32_t(ceil_div(owned_count, kOwned)),
                 shared_tiles = uint32_t(ceil_div(shared_count, kShared));
  const int64_t batch = blockIdx.x / owned_tiles / shared_tiles;
  const int64_t first_shared = int64_t(blockIdx.x / owned_tiles % shared_tiles) * kShared;
  const int64_t owned = int64_t(blockIdx.x % owned_tiles) * kOwned + threadIdx.x;
  const int count = int(lo<int64_t>(kShared, shared_count - first_shared));

  if (int(threadIdx.x) < count) {
    const auto box = read_shape<Kind>(kOwnRows ? m.b : m.a, batch * shared_count + first_shared + threadIdx.x);
    boxes[threadIdx.x] = box;
    bounds[threadIdx.x] = bounds_of(box);
  }
  __syncthreads();
  if (owned >= owned_count) return;

  const auto mine = read_shape<Kind>(kOwnRows ? m.a : m.b, batch * owned_count + owned);
  const Bounds<T> my_bounds = bounds_of(mine);
  const int64_t step = kOwnRows ? 1 : m.columns;
  Out* out = m.out + batch * m.rows * m.columns + owned * (kOwnRows ? m.columns : 1) + first_shared * step;
  for (int first = 0; first < count; first += 32) {
    uint32_t near = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      if (first + i >= count) break;
      if (may_meet(my_bounds, bounds[first + i])) {
        near |= 1u << i;
      } else {
        out[(first + i) * step] = 0;
      }
    }
    for (; near; near &= near - 1) {
      const int i = first + lowest_bit(near);
      const auto other = boxes[i];
      out[i * step] = Out(overlap(kOwnRows ? mine : other, kOwnRows ? other : mine, m.mode));
    }
  }
}

}  // namespace

void box_iou(Queue queue, const View& a, const View& b, const View& out, Mode mode, bool aligned) {
  const MatrixSizes sizes = matrix_sizes(out, aligned);
  const int64_t batches = sizes.batches, rows = sizes.rows, columns = sizes.columns;
  with_shape_and_result(a, out, [&](auto kind, auto real, auto result) {
    using Kind = decltype(kind);
    using Out = decltype(result);
    using T = decltype(real);
    const Matrices<T, Out> m{a.dense<T>(), b.dense<T>(), out.dense<Out>(), batches, rows, columns, mode};
    const auto tiles = [&](int64_t owned, int64_t shared) {
      return batches * ceil_div(owned, kOwned) * ceil_div(shared, kShared);
    };
    if (hi(rows, columns) < kWarpSize) {
      launch_threads(queue, overlap_pairs<Kind, T, Out>, batches * rows * columns, m);
    } else if (columns < kWarpSize) {
      launch(queue, overlap_tiles<Kind, T, Out, true>, tiles(rows, columns), kOwned, m);
    } else {
      launch(queue, overlap_tiles<Kind, T, Out, false>, tiles(columns, rows), kOwned, m);
    }
  });
}

}  // namespace rotated_ops
