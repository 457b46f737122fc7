#include "cuda/threads.cuh"
#include "dtypes.h"
#include "geometry/enclosing.h"

namespace rotated_ops {
namespace {

template <class T> __global__ void fit_sets(const T* points, T* out, int64_t sets, int64_t size, Vertex* scratch) {
  const int64_t set = thread_in_grid();
  if (set < sets) fit_set(points + 2 * size * set, size, scratch + set * hull_scratch_size(size), out + 5 * set);
}

}  // namespace

int64_t min_area_box_workspace_bytes(Queue, int64_t sets, int64_t size) {
  return sets * hull_scratch_size(size) * sizeof(Vertex);
}

void min_area_box(Queue queue, Dtype dtype, const void* points, void* out, int64_t sets, int64_t size,
                  void* workspace) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    launch_threads(queue, fit_sets<T>, sets, static_cast<const T*>(points), static_cast<T*>(out), sets, size,
                   static_cast<Vertex*>(workspace));
  });
}

}  // namespace rotated_ops
