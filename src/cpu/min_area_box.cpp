#include "cpu/parallel.h"
#include "dtypes.h"
#include "geometry/enclosing.h"
#include "kernels.h"

namespace rotated_ops {

int64_t min_area_box_workspace_bytes(Queue queue, int64_t, int64_t size) {
  return queue.threads * hull_scratch_size(size) * sizeof(Vertex);
}

void min_area_box(Queue queue, Dtype dtype, const void* points, void* out, int64_t sets, int64_t size,
                  void* workspace) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    const int threads = threads_for(queue.threads, 10.0 * sets * size);
    parallel_ranges(sets, ceil_div(2048, size), threads, [&](int64_t begin, int64_t end, int worker) {
      Vertex* scratch = static_cast<Vertex*>(workspace) + worker * hull_scratch_size(size);
      for (int64_t set = begin; set < end; ++set) {
        fit_min_area_box(static_cast<const T*>(points) + 2 * size * set, size, scratch, static_cast<T*>(out) + 5 * set);
      }
    });
  });
}

}  // namespace rotated_ops
