// Which upright 3D boxes hold a point. A box holds its own border, and nothing if it is empty or not finite.
#pragma once

#include "geometry/box3d.h"
#include "geometry/shapes.h"
#include "ops/points_in_boxes/op.h"

namespace rotated_ops {

// For points (batches, rows, 3) and boxes (batches, columns, 7), fills either `mask` (batches, rows, columns) or
// `first` (batches, rows), which gets the first box that holds each point, or -1. The other is None.
void points_in_boxes3d(Queue queue, const View& points, const View& boxes, const View& mask, const View& first);
RO_EXPOSE(points_in_boxes3d)

template <class V> RO_INLINE auto holds(const Box3d<V>& box, V x, V y, V z) {
  return holds(box.footprint, {x, y}) & (magnitude(z - box.z) <= box.dz * V(0.5));
}

template <class T> struct Cloud {
  const T *points, *fields;
  int64_t batches, rows, columns;
  bool* mask;
  int64_t* first;
  Box3d<T>* boxes;
  Bounds<T>* bounds;

  Cloud(const View& points, const View& boxes, const View& mask, const View& first, Workspace& workspace)
      : points(points.dense<T>()),
        fields(boxes.dense<T>()),
        batches(points.count(2)),
        rows(points.size(-2)),
        columns(boxes.size(-2)),
        mask(mask.dense<bool>()),
        first(first.dense<int64_t>()),
        boxes(workspace.take<Box3d<T>>(batches * columns)),
        bounds(workspace.take<Bounds<T>>(batches * columns)) {}

  RO_INLINE void prepare(int64_t j) const { bounds[j] = bounds_of(boxes[j] = read_shape<Boxes3d>(fields, j)); }
};

template <class F> void with_cloud(const View& points, const View& boxes, const View& mask, const View& first, F run) {
  with_real_type(points.dtype, [&](auto real) {
    run(with_workspace(
        [&](Workspace& workspace) { return Cloud<decltype(real)>(points, boxes, mask, first, workspace); }));
  });
}

}  // namespace rotated_ops
