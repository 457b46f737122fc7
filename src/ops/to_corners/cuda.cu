#include "ops/to_corners/op.h"
#include "runtime/cuda/threads.cuh"
#include "runtime/dtypes.h"

namespace rotated_ops {
namespace {

template <class T> __global__ void write_corners(const T* boxes, T* out, int64_t count) {
  const int64_t i = thread_in_grid();
  if (i < count) box_corners([&](int k) { return boxes[5 * i + k]; }, [&](int k, T value) { out[8 * i + k] = value; });
}

}  // namespace

void to_corners(Queue queue, const View& boxes, const View& out) {
  const int64_t count = boxes.count(1);
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    launch_threads(queue, write_corners<T>, count, boxes.dense<T>(), out.dense<T>(), count);
  });
}

}  // namespace rotated_ops
