// Labels anchors against ground truth without their matrix. A backend loops over these steps:
//  1. prepare each gt;
//  2. scan each anchor, raising each gt's best overlap to what is reported;
//  3. find each gt's first anchor with that overlap: the CPU notes it on the way, and CUDA scans a few anchors again;
//  4. `promote` each gt's best anchor.
// A scan measures only the pairs that a cheap bound cannot rule out.
#pragma once

#include "geometry/long_sides.h"
#include "geometry/overlap_bound.h"
#include "kernels.h"

namespace rotated_ops {

struct MatchRule {
  double high, low, max_angle;
  RO_FIELDS(high, low, max_angle)
};

// anchors (N, 5) and gt (..., G, 5) give labels and indices (..., N).
void match_anchors(Queue queue, const View& anchors, const View& gt, MatchRule rule, const View& labels,
                   const View& indices);
RO_EXPOSE(match_anchors)

template <class T> struct Matching {
  // Overlaps are positive, so their bits compare as they do.
  using Bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
  static constexpr int32_t kNoAnchor = INT32_MAX;
  // Exceeds the rounding of a float32 angle of a few turns, so the bound holds at 15, 45 and 75 degrees.
  static constexpr double kAngleRoom = 1e-5;

  const T *anchors, *gt;
  int64_t images, anchor_count, gt_count;
  T high, low;
  TurnLimit<T> max_turn;
  // These hold one image after another.
  int64_t *labels, *indices;
  Box<T>* boxes;
  Bounds<T*> bounds;
  T* areas;
  Bits* best_overlap;
  int32_t *gt_indices, *best_anchor;
  // For an anchor that may be some gt's best, its own best gt within the angle. CUDA marks the others with -1.
  int32_t* contending_gt;

  Matching(const View& anchors, const View& gt, MatchRule rule, const View& labels, const View& indices,
           Workspace& workspace)
      : anchors(anchors.dense<T>()),
        gt(gt.dense<T>()),
        images(gt.count(2)),
        anchor_count(anchors.size(0)),
        gt_count(gt.size(-2)),
        high(T(rule.high)),
        low(T(rule.low)),
        max_turn(rule.max_angle + kAngleRoom),
        labels(labels.dense<int64_t>()),
        indices(indices.dense<int64_t>()),
        boxes(workspace.take<Box<T>>(images * gt_count)),
        bounds{padded(workspace), padded(workspace), padded(workspace), padded(workspace)},
        areas(padded(workspace)),
        best_overlap(workspace.take<Bits>(images * gt_count)),
        gt_indices(workspace.take<int32_t>(images * gt_count)),
        best_anchor(workspace.take<int32_t>(images * gt_count)),
        contending_gt(workspace.take<int32_t>(images * anchor_count)) {}

  // A number for each gt, and room for the CPU to read a whole register at the end.
  T* padded(Workspace& workspace) const { return workspace.take<T>(images * gt_count + 16); }

  RO_INLINE Matching of_image(int64_t image) const {
    Matching m = *this;
    const int64_t first_gt = image * gt_count, first_anchor = image * anchor_count;
    m.gt += 5 * first_gt, m.boxes += first_gt, m.areas += first_gt, m.best_overlap += first_gt,
        m.best_anchor += first_gt;
    m.gt_indices += first_gt;
    m.bounds.left += first_gt, m.bounds.right += first_gt, m.bounds.top += first_gt, m.bounds.bottom += first_gt;
    m.labels += first_anchor, m.indices += first_anchor, m.contending_gt += first_anchor;
    return m;
  }

  // A backend may scan the gt in any order. Place j of that order gets the gt of this index.
  RO_INLINE void prepare(int64_t j, int64_t index) const {
    const Box<T> box = boxes[j] = read_box(gt + 5 * index);
    const Bounds<T> own = bounds_of(box);
    bounds.left[j] = own.left, bounds.right[j] = own.right, bounds.top[j] = own.top, bounds.bottom[j] = own.bottom;
    areas[j] = box.w * box.h, gt_indices[j] = int32_t(index);
    best_overlap[j] = 0, best_anchor[j] = kNoAnchor;
  }

  template <class V> struct Best {
    V overlap{0};
    Like<V, Int<T>> gt{-1};

    RO_INLINE void offer(V candidate, Like<V, Int<T>> index) {
      const auto better = (candidate > overlap) | ((candidate == overlap) & (index < gt));
      overlap = select(better, candidate, overlap), gt = select(better, index, gt);
    }
  };

  // What one anchor, or a register of them, has found so far.
  template <class V> struct Scan {
    Box<V> anchor;
    Best<V> overall, aligned;
  };

  // Offers gt j to a scan. Then report(overlap) gets the overlap where it is within the angle, and 0 in other lanes.
  // It is not called where no lane can beat its own bests or reach `record`, the gt's best overlap so far.
  // A stale record is only lower, which costs time and changes nothing.
  template <class V, class Report> RO_INLINE void meet(Scan<V>& scan, int64_t j, T record, Report report) const {
    const Box<V> truth = map_fields(boxes[j], [](T value) { return V(value); });
    const auto is_aligned = max_turn.restrict(V(0) == V(0), scan.anchor, truth);
    const V needed = select(is_aligned, lo(scan.aligned.overlap, V(record)), scan.overall.overlap);
    if (all(iou_is_below(scan.anchor, truth, needed))) return;
    const V iou = overlap(scan.anchor, truth, Mode::iou), aligned_iou = select(is_aligned & (iou > V(0)), iou, V(0));
    const Like<V, Int<T>> index(gt_indices[j]);
    scan.overall.offer(iou, index), scan.aligned.offer(aligned_iou, index);
    report(aligned_iou);
  }

  template <class V> struct Outcome {
    Like<V, Int<T>> label, index;
  };

  template <class V> RO_INLINE Outcome<V> outcome_of(const Scan<V>& scan) const {
    using Ints = Like<V, Int<T>>;
    const auto positive = scan.aligned.overlap > V(high);
    const V best = scan.overall.overlap;
    const auto negative = ((best < V(low)) | (best > V(high))) & (scan.anchor.c == scan.anchor.c);
    return {select(positive, Ints(1), select(negative, Ints(0), Ints(-1))),
            select(positive, scan.aligned.gt, scan.overall.gt)};
  }

  RO_INLINE void promote(int64_t j) const {
    const int32_t anchor = best_anchor[j];
    if (anchor == kNoAnchor) return;
    // Several gt may share their best anchor, and store the same numbers at once.
    static_cast<volatile int64_t*>(labels)[anchor] = 1;
    static_cast<volatile int64_t*>(indices)[anchor] = contending_gt[anchor];
  }
};

// Calls run(matching, a value of the type that it computes in).
template <class F> void with_matching(const View& anchors, const View& gt, MatchRule rule, const View& labels,
                                      const View& indices, F run) {
  with_real_type(anchors.dtype, [&](auto real) {
    run(with_workspace([&](Workspace& workspace) {
          return Matching<decltype(real)>(anchors, gt, rule, labels, indices, workspace);
        }),
        real);
  });
}

}  // namespace rotated_ops
