// A thread is a pair or, in the gradient, a polygon. So no sum needs an atomic.
#include "ops/polygon_iou/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

struct NoPoll {
  RO_INLINE void operator()() const {}
};

__global__ void prepare_outlines(PolygonPairs pairs) {
  if (const int64_t i = thread_in_grid(); i < pairs.count()) pairs.prepare(i);
}

template <class T> __global__ void write_polygon_overlaps(PolygonPairs pairs, Mode mode, T* out) {
  const int64_t index = thread_in_grid(), i = index / pairs.columns;
  if (i >= pairs.a.count) return;
  out[index] = T(polygon_overlap<double>(pairs, i, pairs.first_column(i) + index % pairs.columns, mode, NoPoll()));
}

__global__ void add_polygon_gradients(PolygonPairs pairs, Mode mode, bool own_is_first, const double* grad,
                                      double* out) {
  const int64_t i = thread_in_grid();
  if (i >= pairs.a.count) return;
  for (int64_t j = 0, first = pairs.first_column(i); j < pairs.columns; ++j) {
    add_polygon_gradient<double>(pairs, i, first + j, mode, own_is_first, grad[i * pairs.columns + j],
                                 out + 2 * pairs.a.size * i, NoPoll());
  }
}

PolygonPairs prepare(Queue queue, const View& a, const View& b) {
  const PolygonPairs pairs = with_workspace([&](Workspace& space) { return PolygonPairs(a, b, space); });
  launch_threads(queue, prepare_outlines, pairs.count(), pairs);
  return pairs;
}

}  // namespace

void polygon_iou(Queue queue, const View& a, const View& b, const View& out, Mode mode) {
  const PolygonPairs pairs = prepare(queue, a, b);
  with_real_type(out.dtype, [&](auto real) {
    using T = decltype(real);
    launch_threads(queue, write_polygon_overlaps<T>, out.count(), pairs, mode, out.dense<T>());
  });
}

void polygon_iou_backward(Queue queue, const View& own, const View& other, const View& grad, const View& out, Mode mode,
                          bool own_is_first) {
  const PolygonPairs pairs = prepare(queue, own, other);
  launch_threads(queue, add_polygon_gradients, pairs.a.count, pairs, mode, own_is_first, grad.dense<double>(),
                 out.dense<double>());
}

}  // namespace rotated_ops
