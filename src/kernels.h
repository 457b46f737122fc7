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

// a (batches, rows) against b (batches, columns) gives out (batches, rows, columns). Here and below, a
// box is 5 numbers of `dtype`, and a quadrilateral 8 of float64.
void overlaps(Queue queue, Shape shape, Dtype dtype, const void* a, const void* b, void* out, int64_t batches,
              int64_t rows, int64_t columns, Mode mode);

// Whether each of points (batches, rows, 2) lies in each of shapes (batches, columns). The points are
// stored as the shapes are.
void points_in_shapes(Queue queue, Shape shape, Dtype dtype, const void* points, const void* shapes, bool* out,
                      int64_t batches, int64_t rows, int64_t columns);

struct PairStrides {
  int64_t batch, own, other;
};

// The gradient of one argument of box_iou, `own`, which is a if `own_first`. `out` is shaped like it.
void box_iou_backward(Queue queue, Dtype dtype, const void* own, const void* other, const void* grad,
                      PairStrides strides, void* out, int64_t batches, int64_t own_count, int64_t other_count,
                      Mode mode, bool own_first);

// Of `count` pairs. With no `grad`, `out` gets their losses. With one, it gets the gradient by pred if
// `of_pred`, and otherwise by target.
void box_loss(Queue queue, Dtype dtype, Loss loss, const void* pred, const void* target, const void* grad, bool of_pred,
              void* out, int64_t count);

// A better box suppresses a worse one that overlaps it by more than `threshold`, provided that
// their long sides differ in direction by less than `max_angle`.
struct SuppressionRule {
  Mode mode;
  double threshold;
  double max_angle;
};

// For the kernels that search a tree of `count` boxes.
int64_t tree_workspace_bytes(Queue queue, Shape shape, Dtype dtype, int64_t count);

// Writes at most `limit` indices to `keep`, and their number to `kept`. `labels` may be null. So may
// `leaders`, which gets for each box the index of the best kept one that suppresses it, or its own.
void nms(Queue queue, Shape shape, Dtype dtype, const void* boxes, Dtype score_dtype, const void* scores,
         const int64_t* labels, int64_t count, SuppressionRule rule, int64_t limit, void* workspace, int64_t* keep,
         int64_t* kept, int64_t* leaders);

// An IoU above `threshold` scales a score by exp(-IoU^2 / sigma) or, unless `gaussian`, by 1 - IoU.
struct DecayRule {
  bool gaussian;
  double threshold, sigma, min_score;
};

// As nms, with scores of `dtype`. It also writes the scores that the kept boxes were left with.
void soft_nms(Queue queue, Dtype dtype, const void* boxes, const void* scores, const int64_t* labels, int64_t count,
              DecayRule rule, int64_t limit, void* workspace, int64_t* keep, void* kept_scores, int64_t* kept);

// Lengths count in heights of the lower segment.
struct LinkRule {
  double max_angle, max_height_ratio, max_offset, max_gap;
};

// Segments run along their w. Gives each the lowest index in its connected group.
void link_lines(Queue queue, Dtype dtype, const void* segments, int64_t count, LinkRule rule, void* workspace,
                int64_t* roots);

// The RRPN paper's Algorithm 3, in place on its (x, y, h, w, theta). `squares` are upright boxes of
// side w around them. Gives each the index of the proposal that took it in, or its own.
void link_in_order(Queue queue, Dtype dtype, const void* squares, void* proposals, int64_t count, double max_angle,
                   void* workspace, int64_t* roots);

struct MatchRule {
  double high, low, max_angle;
};

int64_t match_workspace_bytes(Dtype dtype, int64_t anchor_count, int64_t gt_count);

void match_anchors(Queue queue, Dtype dtype, const void* anchors, int64_t anchor_count, const void* gt,
                   int64_t gt_count, MatchRule rule, void* workspace, int64_t* labels, int64_t* indices);

// boxes (count, 5) gives out (count, 4, 2).
void to_corners(Queue queue, Dtype dtype, const void* boxes, void* out, int64_t count);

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

// The (shape.rois, 6) table, float32 or float64, as one map sees it. The map skips the RoIs whose
// area is outside [min_area, max_area): they belong to other levels of a pyramid.
struct RoiTable {
  const void* data;
  Dtype dtype;
  double spatial_scale, min_area, max_area;
};

// Whether it pays to hand the poolers a channels-last copy of an NCHW map, and to have RRoIAlign's
// gradient summed channels-last.
bool wants_channels_last(PoolShape shape);

// `out` is dense, NCHW or channels-last. `argmax` is laid out like it and may be null. It receives
// the cell of each maximum, or -1.
void rroi_pool(Queue queue, Dtype dtype, const void* input, Strides input_strides, RoiTable rois, PoolShape shape,
               void* out, Strides out_strides, PoolMethod method, int32_t* argmax);
void rroi_align(Queue queue, Dtype dtype, const void* input, Strides input_strides, RoiTable rois, PoolShape shape,
                void* out, Strides out_strides, int sampling_ratio);

// These overwrite the dense `sums`, which is float32 for 16-bit features. With `ordered`, they add
// in the order of the RoIs, as they always do on the CPU.
void rroi_pool_backward(Queue queue, Dtype dtype, const void* grad, Strides grad_strides, RoiTable rois,
                        PoolShape shape, void* sums, Strides sum_strides, bool ordered, const int32_t* argmax,
                        Strides argmax_strides);
void rroi_align_backward(Queue queue, Dtype dtype, const void* grad, Strides grad_strides, RoiTable rois,
                         PoolShape shape, void* sums, Strides sum_strides, bool ordered, int sampling_ratio);

// Warps the (shape.rois, 4, 2) quadrilaterals of one image, which has pixels, into the NCHW `out`.
// Crop i fills widths[i] columns.
void crop(Queue queue, Dtype dtype, const void* image, Strides strides, const double* quads, const int64_t* widths,
          PoolShape shape, void* out);

}  // namespace rotated_ops
