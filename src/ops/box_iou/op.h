// The overlaps of boxes or of quadrilaterals, and their gradient.
#pragma once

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
