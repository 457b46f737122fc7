"""ultralytics' rotated task-aligned assigner, without its points × objects tensors."""

from typing import Any

import torch
from torch import Tensor

from ...functional.match_points import assign_candidates, points_near


def assign(
    self: Any,
    pd_scores: Tensor,
    pd_bboxes: Tensor,
    anc_points: Tensor,
    gt_labels: Tensor,
    gt_bboxes: Tensor,
    mask_gt: Tensor,
) -> tuple[Tensor, ...]:
    """Stands in for `RotatedTaskAlignedAssigner._forward`.

    The assigner's own methods test and measure the candidates, so even a point on a border comes out as it does there.
    """
    each_point, per_image = pd_scores.shape[:2], gt_bboxes.shape[1]
    gt, is_real = gt_bboxes.flatten(0, 1), mask_gt.flatten(0, 1)
    regions = gt.clone()
    regions[:, 2:4] = gt[:, 2:4].clamp(min=self.stride_val) * is_real
    objects, places = points_near(anc_points.to(gt.dtype), regions)
    # With these shapes, its broadcasting pairs each point with one box.
    is_inside = self.select_candidates_in_gts(anc_points[places, :, None], gt[None, objects], is_real[None, objects])
    (inside,) = torch.where(is_inside.flatten())
    objects, places = objects[inside], places[inside]

    images = objects // per_image
    overlaps = self.iou_calculation(gt[objects], pd_bboxes[images, places])
    quality = pd_scores[images, places, gt_labels.flatten().long()[objects]].pow(self.alpha) * overlaps.pow(self.beta)
    places = places + images * each_point[1]
    matched, found = assign_candidates(
        objects,
        places,
        overlaps,
        quality,
        (len(gt), each_point.numel()),
        self.topk,
        final_k=None if self.topk2 == self.topk else self.topk2,
        softening=self.eps,
    )

    def at_points(values: Tensor) -> Tensor:
        return values.new_zeros(each_point.numel()).index_put_((places[matched],), values).view(each_point)

    indices, is_positive = (
        at_points(objects[matched] % per_image),
        at_points(torch.ones_like(matched, dtype=torch.bool)),
    )
    labels, boxes, one_hot = self.get_targets(gt_labels, gt_bboxes, indices, is_positive)
    return labels, boxes, one_hot * at_points(found)[..., None], is_positive, indices
