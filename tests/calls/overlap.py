from functools import partial

import torch
from samples import random_boxes, random_boxes3d, random_quads

import rotated_ops as ops
from rotated_ops.boxes.box3d_corners import box3d_corners
from rotated_ops.functional.points_in_boxes3d import points_in_boxes3d

from .inputs import (
    Call,
    aligned_pairs,
    two_sets,
)


def cloud_and_boxes(count):
    return [torch.randn(count, 3) * torch.tensor([20, 20, 2]), random_boxes3d(count + 3)]


CALLS = {
    "box_iou": Call(ops.box_iou, two_sets, True),
    "box_iou aligned": Call(partial(ops.box_iou, mode="ios", aligned=True), aligned_pairs, True),
    "box_iou batched": Call(ops.box_iou, lambda n: [random_boxes(n), random_boxes(2, 4)], True),
    "quad_iou": Call(ops.quad_iou, lambda n: [random_quads(n), random_quads(n + 3)]),
    "quad_iou aligned": Call(
        partial(ops.quad_iou, mode="iof", aligned=True), lambda n: [random_quads(n), random_quads(1)]
    ),
    "box3d_iou": Call(ops.box3d_iou, lambda n: [random_boxes3d(n), random_boxes3d(4)], True),
    "box3d_corners": Call(box3d_corners, lambda n: [random_boxes3d(n)], True),
    "points_in_boxes3d": Call(points_in_boxes3d, cloud_and_boxes),
    "points_in_boxes3d first": Call(partial(points_in_boxes3d, first=True), cloud_and_boxes),
    "overlapping_pairs": Call(lambda a, b: ops.overlapping_pairs(a, b, 0.1).overlaps, two_sets, True, fixed_size=False),
    "overlapping_pairs of quads": Call(
        lambda a, b: ops.overlapping_pairs(a, b).columns,
        lambda n: [random_quads(n), random_quads(n + 3)],
        fixed_size=False,
    ),
}
