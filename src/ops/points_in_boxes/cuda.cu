#include "geometry/shapes.h"
#include "ops/points_in_boxes/op.h"
#include "runtime/cuda/threads.cuh"

namespace rotated_ops {
namespace {

// A thread prepares one shape, and tests this many points against it.
constexpr int kStrip = 32;

template <class Kind, class T> __global__ void test_points(const T* points, const T* shapes, bool* out, int64_t batches,
                                                           int64_t rows, int64_t columns) {
  const int64_t strips = ceil_div(rows, kStrip), strip = thread_in_grid() / columns, batch = strip / strips;
  if (batch >= batches) return;
  const int64_t column = thread_in_grid() % columns, first = strip % strips * kStrip;
  const auto own = read_shape<Kind>(shapes, batch * columns + column);
  const Bounds<T> bounds = bounds_of(own);
  for (int64_t i = batch * rows + first; i < batch * rows + lo(first + kStrip, rows); ++i) {
    const T x = points[2 * i], y = points[2 * i + 1];
    out[i * columns + column] = may_meet<T>({x, x, y, y}, bounds) && holds(own, {x, y});
  }
}

}  // namespace

void points_in_boxes(Queue queue, const View& points, const View& shapes, const View& out) {
  const int64_t batches = out.count(2), rows = out.size(-2), columns = out.size(-1);
  with_shape(shapes, [&](auto kind, auto real) {
    using T = decltype(real);
    launch_threads(queue, test_points<decltype(kind), T>, batches * ceil_div(rows, kStrip) * columns, points.dense<T>(),
                   shapes.dense<T>(), out.dense<bool>(), batches, rows, columns);
  });
}

}  // namespace rotated_ops
