// What every backend implements: each CPU instruction set, CUDA, and CUDA emulated on the host.
// Python has checked every size, and owns every buffer. Arrays are contiguous unless they come
// with strides, which count elements.
#pragma once

#include <cstdint>

#include "options.h"

namespace rotated_ops {

// Where a call runs. The CPU reads `threads`; CUDA reads the rest.
struct Queue {
  int threads;
  int device;
  uintptr_t stream;
};

// a (batches, rows, 5) against b (batches, columns, 5) gives out (batches, rows, columns).
void box_iou(Queue queue, Dtype dtype, const void* a, const void* b, void* out, int64_t batches, int64_t rows,
             int64_t columns, Mode mode);

// A better box suppresses a worse one that overlaps it by more than `threshold`, provided that
// their long sides differ in direction by less than `max_angle`.
struct SuppressionRule {
  Mode mode;
  double threshold;
  double max_angle;
};

int64_t nms_workspace_bytes(Queue queue, Dtype dtype, int64_t count);

// Writes at most `limit` indices to `keep` and returns their number. `labels` may be null.
int64_t nms(Queue queue, Dtype dtype, const void* boxes, Dtype score_dtype, const void* scores, const int64_t* labels,
            int64_t count, SuppressionRule rule, int64_t limit, void* workspace, int64_t* keep);

int64_t min_area_box_workspace_bytes(Queue queue, int64_t sets, int64_t size);

// points (sets, size, 2) gives out (sets, 5).
void min_area_box(Queue queue, Dtype dtype, const void* points, void* out, int64_t sets, int64_t size, void* workspace);

// Of a feature map or of pooled RoIs, with height and width flattened into cells.
struct Strides {
  int64_t item, channel, cell;
};

struct PoolShape {
  int64_t images, channels, height, width, rois, bins_h, bins_w;
};

// rois is (shape.rois, 6). `out` is dense, NCHW or channels-last. `argmax` is laid out like it and
// may be null. It receives the cell of each maximum, or -1.
void rroi_pool(Queue queue, Dtype dtype, const void* input, Strides input_strides, Dtype roi_dtype, const void* rois,
               PoolShape shape, double spatial_scale, PoolMethod method, void* out, int32_t* argmax,
               Strides out_strides);

// Overwrites the dense `grad_input`, which is float32 for 16-bit features. With `ordered`, sums
// run in the order of the RoIs, as they always do on the CPU.
void rroi_pool_backward(Queue queue, Dtype dtype, const void* grad, Strides grad_strides, const int32_t* argmax,
                        Strides argmax_strides, Dtype roi_dtype, const void* rois, PoolShape shape, bool ordered,
                        void* grad_input, Strides input_strides);

}  // namespace rotated_ops
