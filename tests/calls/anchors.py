import torch
from samples import random_boxes

import rotated_ops as ops

from .inputs import Call, anchor_maps, two_sets


def predictions_and_objects(count):
    boxes = random_boxes(count, field=40)
    return [boxes[:, :2].clone(), boxes, torch.rand(count, 2), random_boxes(count + 3, field=40)]


def match_points(points, boxes, scores, gt):
    return ops.match_points(points, boxes, scores, gt, gt.new_zeros(gt.shape[:-1], dtype=torch.int64), top_k=2).weights


CALLS = {
    "match_points": Call(match_points, predictions_and_objects),
    "match_anchors": Call(lambda a, gt: ops.match_anchors(a, gt)[1], two_sets),
    "selection_targets": Call(
        lambda gt: ops.selection_targets(gt, [(9, 9)], [8])[0].shape, lambda n: [random_boxes(n, 3)]
    ),
    "select_anchors": Call(
        lambda *maps: ops.select_anchors(*maps, 8, max_anchors=5).boxes, anchor_maps, fixed_size=False
    ),
}
