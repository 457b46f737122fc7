// A lane is a shape.
#include "ops/points_in_boxes/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"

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

void points_in_boxes(Queue queue, const View& points, const View& shapes, const View& out) {
  const int64_t batches = out.count(2), rows = out.size(-2), columns = out.size(-1);
  with_shape(shapes, [&](auto kind, auto real) {
    using Kind = decltype(kind);
    using T = decltype(real);
    // Enough rows to pay for preparing the shapes, and few enough to stay in the cache.
    constexpr int64_t kStrip = 256;
    const int64_t strips = ceil_div(rows, kStrip);
    prefer_huge_pages(out.data, batches * rows * columns);
    parallel_for(batches * strips, threads_for(queue.threads, 0.2 * batches * rows * columns), [&](int64_t task, int) {
      const int64_t batch = task / strips, row = task % strips * kStrip, point = batch * rows + row;
      fill_strip<Kind>(points.dense<T>() + 2 * point, lo(kStrip, rows - row),
                       shapes.dense<T>() + Kind::kFields * batch * columns, columns,
                       out.dense<bool>() + point * columns);
    });
  });
}

}  // namespace rotated_ops
