import numpy as np
import torch
from samples import random_boxes

import rotated_ops as ops

from .inputs import Call, anchor_maps, two_sets


def predictions_and_objects(count):
    boxes, gt = (random_boxes(2, size, field=12 * count**0.5) for size in (count, count + 3))
    return [boxes[0, :, :2].clone(), boxes, torch.rand(2, count, 2), gt]


def match_points(points, boxes, scores, gt):
    labels = torch.zeros_like(gt[..., 0]) if isinstance(gt, torch.Tensor) else np.zeros(np.shape(gt)[:-1])
    return ops.match_points(points, boxes, scores, gt, labels, top_k=2).weights


CALLS = {
    "match_points batched": Call(match_points, predictions_and_objects),
    "match_anchors": Call(lambda a, gt: ops.match_anchors(a, gt)[1], two_sets),
    "selection_targets": Call(
        lambda gt: ops.selection_targets(gt, [(9, 9)], [8])[0].shape, lambda n: [random_boxes(n, 3)]
    ),
    "select_anchors": Call(
        lambda *maps: ops.select_anchors(*maps, 8, max_anchors=5).boxes, anchor_maps, fixed_size=False
    ),
}
