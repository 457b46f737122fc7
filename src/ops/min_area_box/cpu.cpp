#include "ops/min_area_box/op.h"
#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd.h"

namespace rotated_ops {

namespace {

// A set a lane. Lanes past `sets` repeat the last one.
template <class T> RO_FLATTEN void fit_small_sets(const T* xy, int size, int sets, T* boxes) {
  const auto coordinate = [&](int k) {
    return Pack<double>::generate([&](int lane) { return double(xy[2 * size * lo(lane, sets - 1) + k]); });
  };
  fit_small_set<T>([&](int i) { return Point<Pack<double>>{coordinate(2 * i), coordinate(2 * i + 1)}; }, size,
                   [&](int k, auto field) {
                     for (int lane = 0; lane < sets; ++lane) boxes[5 * lane + k] = field[lane];
                   });
}

}  // namespace

void min_area_box(Queue queue, const View& points, const View& out) {
  const int64_t sets = points.count(2), size = points.size(-2);
  Vertex* hulls =
      with_workspace([&](Workspace& space) { return space.take<Vertex>(queue.threads * hull_scratch_size(size)); });
  with_real_type(out.dtype, [&](auto real) {
    using T = decltype(real);
    const int threads = threads_for(queue.threads, 10.0 * sets * size);
    parallel_ranges(sets, ceil_div(2048, size), threads, [&](int64_t begin, int64_t end, int worker) {
      Vertex* scratch = hulls + worker * hull_scratch_size(size);
      const int step = size <= kSmallSet ? kLanes<double> : 1;
      for (int64_t set = begin; set < end; set += step) {
        const T* xy = points.dense<T>() + 2 * size * set;
        T* boxes = out.dense<T>() + 5 * set;
        step > 1 ? fit_small_sets(xy, int(size), int(lo<int64_t>(step, end - set)), boxes)
                 : fit_set(xy, size, scratch, boxes);
      }
    });
  });
}

}  // namespace rotated_ops
