// The overlaps of boxes, of quadrilaterals or of upright 3D boxes, and their gradient.
#pragma once

#include "geometry/box3d.h"
#include "geometry/shapes.h"
#include "kernels.h"

namespace rotated_ops {

// Shapes a (batches, rows) against b (batches, columns) give out (batches, rows, columns). Aligned
// pairs are batches of one row and one column.
void box_iou(Queue queue, const View& a, const View& b, const View& out, Mode mode, bool aligned);
RO_EXPOSE(box_iou)

// The gradient of one argument of box_iou, `own`, which is a if `own_first`. `grad` is (batches, own,
// other) with any strides, and `out` is shaped like `own`.
void box_iou_backward(Queue queue, const View& own, const View& other, const View& grad, const View& out, Mode mode,
                      bool own_first);
RO_EXPOSE(box_iou_backward)

// Calls function(kind, a value of the type it is stored in) for boxes in two or three dimensions.
template <class F> void with_box_kind(const View& boxes, F function) {
  with_real_type(boxes.dtype, [&](auto real) {
    boxes.size(-1) == Boxes3d::kFields ? function(Boxes3d(), real) : function(Boxes(), real);
  });
}

// As with_shape_and_result, for 3D boxes too.
template <class F> void with_any_shape(const View& shapes, const View& out, F function) {
  if (shapes.size(-1) != Boxes3d::kFields) return with_shape_and_result(shapes, out, function);
  with_real_type(out.dtype, [&](auto real) { function(Boxes3d(), real, real); });
}

struct MatrixSizes {
  int64_t batches, rows, columns;
};

inline MatrixSizes matrix_sizes(const View& out, bool aligned = false) {
  return aligned ? MatrixSizes{out.count(), 1, 1} : MatrixSizes{out.count(2), out.size(-2), out.size(-1)};
}

struct PairStrides {
  int64_t batch, own, other;
};

inline PairStrides pair_strides(const View& grad) { return {grad.stride(0), grad.stride(1), grad.stride(2)}; }

}  // namespace rotated_ops
