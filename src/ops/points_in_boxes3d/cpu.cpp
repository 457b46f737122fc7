// A lane is a point.
#include "ops/points_in_boxes3d/op.h"
#include "runtime/cpu/boxes.h"
#include "runtime/cpu/memory.h"
#include "runtime/cpu/parallel.h"

namespace rotated_ops {
namespace {

// Points that follow each other in a scan lie close together, so the bounds of this many rule out most boxes.
constexpr int kStrip = 128;

template <class T> RO_FLATTEN void test_strip(const Cloud<T>& cloud, int64_t batch, int64_t row) {
  using V = Pack<T>;
  constexpr int kWidth = kLanes<T>;
  const int64_t start = batch * cloud.rows + row, columns = cloud.columns;
  const int count = int(lo<int64_t>(kStrip, cloud.rows - row)), packs = int(ceil_div(count, kWidth));
  V x[kStrip / kWidth], y[kStrip / kWidth], z[kStrip / kWidth];
  const V far(kInfinity<T>);
  Bounds<V> lanes{far, -far, far, -far};
  for (int p = 0; p < packs; ++p) {
    const auto field = fields_of<3>(cloud.points + 3 * (start + p * kWidth), count - p * kWidth);
    x[p] = field(0), y[p] = field(1), z[p] = field(2);
    lanes = {lo(x[p], lanes.left), hi(x[p], lanes.right), lo(y[p], lanes.top), hi(y[p], lanes.bottom)};
  }
  const auto lowest = [](V v) { return reduce(v, [](V a, V b) { return lo(a, b); }); };
  const Bounds<T> around{lowest(lanes.left), -lowest(-lanes.right), lowest(lanes.top), -lowest(-lanes.bottom)};

  if (cloud.mask) memset(cloud.mask + start * columns, 0, count * columns);
  if (cloud.first) memset(cloud.first + start, -1, count * sizeof(int64_t));
  // From the last box to the first, which then has the last word.
  for (int64_t j = columns - 1; j >= 0; --j) {
    if (!may_meet(around, cloud.bounds[batch * columns + j])) continue;
    const Box3d<V> box = map_fields(cloud.boxes[batch * columns + j], [](T value) { return V(value); });
    for (int p = 0; p < packs; ++p) {
      for (uint32_t inside = holds(box, x[p], y[p], z[p]).bits(); inside; inside &= inside - 1) {
        // Lanes past the end repeat the last point.
        const int64_t point = start + lo(p * kWidth + lowest_bit(inside), count - 1);
        if (cloud.mask) cloud.mask[point * columns + j] = true;
        if (cloud.first) cloud.first[point] = j;
      }
    }
  }
}

}  // namespace

void points_in_boxes3d(Queue queue, const View& points, const View& boxes, const View& mask, const View& first) {
  with_cloud(points, boxes, mask, first, [&](const auto& cloud) {
    for (int64_t j = 0; j < cloud.batches * cloud.columns; ++j) cloud.prepare(j);
    prefer_huge_pages(cloud.mask, cloud.batches * cloud.rows * cloud.columns);
    const int64_t strips = ceil_div(cloud.rows, kStrip);
    const int threads = threads_for(queue.threads, cloud.batches * cloud.rows * (1 + 0.05 * cloud.columns));
    parallel_for(cloud.batches * strips, threads,
                 [&](int64_t task, int) { test_strip(cloud, task / strips, task % strips * kStrip); });
  });
}

}  // namespace rotated_ops
