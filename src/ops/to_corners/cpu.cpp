#include "ops/to_corners/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {
namespace {

template <class T> RO_FLATTEN void fill_range(const T* boxes, int64_t begin, int64_t end, T* out) {
  for (int64_t i = begin; i < end; i += kLanes<T>) {
    Pack<T> corners[8];
    box_corners(fields_of<5>(boxes + 5 * i, end - i), [&](int k, Pack<T> value) { corners[k] = value; });
    store_rows(corners, out + 8 * i, end - i);
  }
}

}  // namespace

void to_corners(Queue queue, const View& boxes, const View& out) {
  const int64_t count = boxes.count(1);
  with_real_type(boxes.dtype, [&](auto real) {
    using T = decltype(real);
    prefer_huge_pages(out.data, 8 * count * sizeof(T));
    parallel_ranges(count, 4096, threads_for(queue.threads, 3.0 * count),
                    [&](int64_t begin, int64_t end, int) { fill_range(boxes.dense<T>(), begin, end, out.dense<T>()); });
  });
}

}  // namespace rotated_ops
