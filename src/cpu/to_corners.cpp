#include "cpu/boxes.h"
#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "geometry/corners.h"
#include "kernels.h"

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

void to_corners(Queue queue, Dtype dtype, const void* boxes, void* out, int64_t count) {
  with_real_type(dtype, [&](auto real) {
    using T = decltype(real);
    prefer_huge_pages(out, 8 * count * sizeof(T));
    parallel_ranges(count, 4096, threads_for(queue.threads, 3.0 * count), [&](int64_t begin, int64_t end, int) {
      fill_range(static_cast<const T*>(boxes), begin, end, static_cast<T*>(out));
    });
  });
}

}  // namespace rotated_ops
