#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"
#include "geometry/corners.h"
#include "kernels.h"

namespace rotated_ops {
namespace {

// A box a lane. Lanes past `count` repeat the last one.
template <class T> RO_INLINE void fill_pack(const T* boxes, int count, T* out) {
  Pack<T> corners[8];
  box_corners([&](int k) { return Pack<T>::generate([&](int lane) { return boxes[5 * lo(lane, count - 1) + k]; }); },
              [&](int k, Pack<T> value) { corners[k] = value; });
  for (int lane = 0; lane < count; ++lane) {
    RO_UNROLL for (int k = 0; k < 8; ++k) out[8 * lane + k] = corners[k][lane];
  }
}

template <class T> RO_FLATTEN void fill_range(const T* boxes, int64_t begin, int64_t end, T* out) {
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) fill_pack(boxes + 5 * begin, kLanes<T>, out + 8 * begin);
  if (begin < end) fill_pack(boxes + 5 * begin, int(end - begin), out + 8 * begin);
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
