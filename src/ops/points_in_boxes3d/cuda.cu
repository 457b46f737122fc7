// A thread is a point. All threads of a warp read the same box, which the cache hands to them at once.
#include "ops/points_in_boxes3d/op.h"
#include "runtime/cuda/threads.cuh"

namespace rotated_ops {
namespace {

template <class Cloud> __global__ void prepare_boxes3d(const Cloud cloud) {
  if (thread_in_grid() < cloud.batches * cloud.columns) cloud.prepare(thread_in_grid());
}

template <class Cloud> __global__ void test_points3d(const Cloud cloud) {
  const int64_t point = thread_in_grid();
  if (point >= cloud.batches * cloud.rows) return;
  const int64_t start = point / cloud.rows * cloud.columns;
  const auto x = cloud.points[3 * point], y = cloud.points[3 * point + 1], z = cloud.points[3 * point + 2];
  int64_t first = -1;
  for (int64_t j = 0; j < cloud.columns && first < 0; ++j) {
    if (!may_meet({x, x, y, y}, cloud.bounds[start + j]) || !holds(cloud.boxes[start + j], x, y, z)) continue;
    if (cloud.mask) cloud.mask[point * cloud.columns + j] = true;
    if (cloud.first) first = j;
  }
  if (cloud.first) cloud.first[point] = first;
}

}  // namespace

void points_in_boxes3d(Queue queue, const View& points, const View& boxes, const View& mask, const View& first) {
  with_cloud(points, boxes, mask, first, [&](auto cloud) {
    if (mask) fill_zero(queue, mask.data, mask.count());
    launch_threads(queue, prepare_boxes3d<decltype(cloud)>, cloud.batches * cloud.columns, cloud);
    launch_threads(queue, test_points3d<decltype(cloud)>, cloud.batches * cloud.rows, cloud);
  });
}

}  // namespace rotated_ops
