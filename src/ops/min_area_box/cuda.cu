#include "ops/min_area_box/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

template <class T> __global__ void fit_sets(const T* points, T* out, int64_t sets, int64_t size, Vertex* scratch) {
  const int64_t set = thread_in_grid();
  if (set < sets) fit_set(points + 2 * size * set, size, scratch + set * hull_scratch_size(size), out + 5 * set);
}

}  // namespace

void min_area_box(Queue queue, const View& points, const View& out) {
  const int64_t sets = points.count(2), size = points.size(-2);
  Vertex* hulls = with_workspace([&](Workspace& space) { return space.take<Vertex>(sets * hull_scratch_size(size)); });
  with_real_type(out.dtype, [&](auto real) {
    using T = decltype(real);
    launch_threads(queue, fit_sets<T>, sets, points.dense<T>(), out.dense<T>(), sets, size, hulls);
  });
}

}  // namespace rotated_ops
