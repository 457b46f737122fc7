#include "ops/convex_hull/op.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {

void convex_hull_indices(Queue queue, const View& points, const View& out) {
  const int64_t sets = points.count(2), size = points.size(-2), room = numbered_scratch_size(size);
  const int threads = threads_for(queue.threads, sets > 1 ? 20.0 * sets * size : 0);
  NumberedVertex* scratch =
      with_workspace([&](Workspace& space) { return space.take<NumberedVertex>(threads * room); });
  int64_t* indices = out.dense<int64_t>();
  with_real_type(points.dtype, [&](auto real) {
    const auto* xy = points.dense<decltype(real)>();
    parallel_ranges(sets, ceil_div(2048, size), threads, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t set = begin; set < end; ++set) {
        write_hull(xy + 2 * size * set, size, scratch + worker * room, indices + size * set);
      }
    });
  });
}

}  // namespace rotated_ops
