#include "cuda/threads.cuh"
#include "dtypes.h"
#include "geometry/corners.h"

namespace rotated_ops {
namespace {

template <class T> __global__ void write_corners(const T* boxes, T* out, int64_t count) {
  const int64_t i = thread_in_grid();
  if (i < count) box_corners([&](int k) { return boxes[5 * i + k]; }, [&](int k, T value) { out[8 * i + k] = value; });
}

}  // namespace

void to_corners(Queue queue, Dtype dtype, const void* boxes, void* out, int64_t count) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    launch_threads(queue, write_corners<T>, count, static_cast<const T*>(boxes), static_cast<T*>(out), count);
  });
}

}  // namespace rotated_ops
