#include "ops/convex_hull/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

template <class T>
__global__ void write_hulls(const T* xy, int64_t sets, int64_t size, NumberedVertex* scratch, int64_t* out) {
  const int64_t set = thread_in_grid();
  if (set < sets) write_hull(xy + 2 * size * set, size, scratch + set * numbered_scratch_size(size), out + size * set);
}

}  // namespace

void convex_hull_indices(Queue queue, const View& points, const View& out) {
  const int64_t sets = points.count(2), size = points.size(-2), room = numbered_scratch_size(size);
  NumberedVertex* scratch = with_workspace([&](Workspace& space) { return space.take<NumberedVertex>(sets * room); });
  with_real_type(points.dtype, [&](auto real) {
    using T = decltype(real);
    launch_threads(queue, write_hulls<T>, sets, points.dense<T>(), sets, size, scratch, out.dense<int64_t>());
  });
}

}  // namespace rotated_ops
