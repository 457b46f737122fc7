// A lane is a shape.
#include "cpu/boxes.h"
#include "cpu/memory.h"
#include "cpu/parallel.h"
#include "geometry/containment.h"
#include "kernels.h"

namespace rotated_ops {
namespace {

template <class Kind, class T>
RO_FLATTEN void fill_strip(const T* points, int64_t rows, const T* shapes, int64_t columns, bool* out) {
  using V = Pack<T>;
  memset(out, 0, rows * columns);
  for (int64_t first = 0; first < columns; first += kLanes<T>) {
    const auto own = load_boxes<Kind>(shapes + Kind::kFields * first, columns - first);
    const Bounds<V> bounds = bounds_of(own);
    for (int64_t row = 0; row < rows; ++row) {
      const V x(points[2 * row]), y(points[2 * row + 1]);
      const auto near = may_meet<V>({x, x, y, y}, bounds);
      if (!any(near)) continue;
      for (uint32_t lanes = (near & holds(own, {x, y})).bits() & first_bits(columns - first); lanes;
           lanes &= lanes - 1) {
        out[row * columns + first + lowest_bit(lanes)] = true;
      }
    }
  }
}

}  // namespace

void points_in_shapes(Queue queue, Shape shape, Dtype dtype, const void* points, const void* shapes, bool* out,
                      int64_t batches, int64_t rows, int64_t columns) {
  with_shape(shape, dtype, [&](auto kind, auto real) {
    using Kind = decltype(kind);
    using T = decltype(real);
    // Enough rows to pay for preparing the shapes, and few enough to stay in the cache.
    constexpr int64_t kStrip = 256;
    const int64_t strips = ceil_div(rows, kStrip);
    prefer_huge_pages(out, batches * rows * columns);
    parallel_for(batches * strips, threads_for(queue.threads, 0.2 * batches * rows * columns), [&](int64_t task, int) {
      const int64_t batch = task / strips, row = task % strips * kStrip, point = batch * rows + row;
      fill_strip<Kind>(static_cast<const T*>(points) + 2 * point, lo(kStrip, rows - row),
                       static_cast<const T*>(shapes) + Kind::kFields * batch * columns, columns, out + point * columns);
    });
  });
}

}  // namespace rotated_ops
