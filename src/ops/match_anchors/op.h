// Labels anchors against ground truth without their matrix. A backend loops over these steps:
//  1. prepare each gt;
//  2. `scan` each anchor, raising each gt's best overlap to what is reported;
//  3. `scan` again the few anchors that reached a best, lowering the best anchor of each gt they tie;
//  4. `promote` each gt's best anchor.
#pragma once

#include "geometry/long_sides.h"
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
  int64_t anchor_count, gt_count;
  T high, low;
  TurnLimit<T> max_turn;
  int64_t *labels, *indices;
  Box<T>* boxes;
  Bounds<T>* bounds;
  Bits* best_overlap;
  int32_t* best_anchor;
  // For an anchor that may be some gt's best, its own best gt within the angle; otherwise -1.
  int32_t* contending_gt;

  Matching(const View& anchors, const View& gt, MatchRule rule, const View& labels, const View& indices,
           Workspace& workspace)
      : anchors(anchors.dense<T>()),
        gt(gt.dense<T>()),
        anchor_count(anchors.size(0)),
        gt_count(gt.size(-2)),
        high(T(rule.high)),
        low(T(rule.low)),
        max_turn(rule.max_angle + kAngleRoom),
        labels(labels.dense<int64_t>()),
        indices(indices.dense<int64_t>()),
        boxes(workspace.take<Box<T>>(gt_count)),
        bounds(workspace.take<Bounds<T>>(gt_count)),
        best_overlap(workspace.take<Bits>(gt_count)),
        best_anchor(workspace.take<int32_t>(gt_count)),
        contending_gt(workspace.take<int32_t>(anchor_count)) {}

  RO_INLINE void prepare(int64_t j) const {
    boxes[j] = read_box(gt + 5 * j);
    bounds[j] = bounds_of(boxes[j]);
    best_overlap[j] = 0, best_anchor[j] = kNoAnchor;
  }

  template <class V> struct Best {
    V overlap{0};
    Like<V, Int<T>> gt{-1};

    RO_INLINE void offer(V candidate, int64_t j) {
      const auto better = candidate > overlap;
      overlap = select(better, candidate, overlap), gt = select(better, Like<V, Int<T>>(Int<T>(j)), gt);
    }
  };

  template <class V> struct Outcome {
    Like<V, Int<T>> label, index, aligned_gt;
  };

  // report(j, overlap) gets the overlap with gt j where that is within the angle, and 0 in other lanes.
  template <class V, class Report> RO_INLINE Outcome<V> scan(const Box<V>& anchor, Report report) const {
    using Ints = Like<V, Int<T>>;
    const Bounds<V> own = bounds_of(anchor);
    const auto broadcast = [](T value) { return V(value); };
    Best<V> overall, aligned;
    for (int64_t j = 0; j < gt_count; ++j) {
      if (!any(may_meet(own, map_fields(bounds[j], broadcast)))) continue;
      const Box<V> truth = map_fields(boxes[j], broadcast);
      const V iou = overlap(anchor, truth, Mode::iou),
              aligned_iou = select(max_turn.restrict(iou > V(0), anchor, truth), iou, V(0));
      overall.offer(iou, j), aligned.offer(aligned_iou, j);
      report(j, aligned_iou);
    }
    const auto positive = aligned.overlap > V(high);
    const auto negative = ((overall.overlap < V(low)) | (overall.overlap > V(high))) & (anchor.c == anchor.c);
    return {select(positive, Ints(1), select(negative, Ints(0), Ints(-1))), select(positive, aligned.gt, overall.gt),
            aligned.gt};
  }

  RO_INLINE void promote(int64_t j) const {
    const int32_t anchor = best_anchor[j];
    if (anchor != kNoAnchor) labels[anchor] = 1, indices[anchor] = contending_gt[anchor];
  }
};

// Calls run(matching) for each image.
template <class F> void match_each_image(const View& anchors, const View& gt, MatchRule rule, const View& labels,
                                         const View& indices, F run) {
  with_real_type(anchors.dtype, [&](auto real) {
    auto m = with_workspace(
        [&](Workspace& workspace) { return Matching<decltype(real)>(anchors, gt, rule, labels, indices, workspace); });
    for (int64_t image = 0; image < gt.count(2); ++image) {
      run(m, real);
      m.gt += 5 * m.gt_count, m.labels += m.anchor_count, m.indices += m.anchor_count;
    }
  });
}

}  // namespace rotated_ops
