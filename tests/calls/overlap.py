from functools import partial

import torch
from samples import random_boxes, random_boxes3d, random_quads

import rotated_ops as ops

from .inputs import (
    Call,
    aligned_pairs,
    two_sets,
)


def cloud_and_boxes(count):
    return [torch.randn(count, 3) * torch.tensor([20, 20, 2]), random_boxes3d(count + 3)]


def labelled_sets(make, count):
    sets = [make(size, field=15 * count**0.5) for size in (count, count + 3)]
    return [*sets, *(torch.randint(2, (len(shapes),)).float() for shapes in sets)]


CALLS = {
    "box_iou": Call(ops.box_iou, two_sets, True),
    "box_iou aligned": Call(partial(ops.box_iou, mode="ios", aligned=True), aligned_pairs, True),
    "box_iou batched": Call(ops.box_iou, lambda n: [random_boxes(n), random_boxes(2, 4)], True),
    "quad_iou": Call(ops.quad_iou, lambda n: [random_quads(n), random_quads(n + 3)]),
    "quad_iou aligned": Call(
        partial(ops.quad_iou, mode="iof", aligned=True), lambda n: [random_quads(n), random_quads(1)]
    ),
    "box3d_iou": Call(ops.box3d_iou, lambda n: [random_boxes3d(n), random_boxes3d(4)], True),
    "box3d_corners": Call(ops.box3d_corners, lambda n: [random_boxes3d(n)], True),
    "points_in_boxes3d": Call(ops.points_in_boxes3d, cloud_and_boxes),
    "overlapping_pairs batched by label": Call(
        lambda a, b, *labels: ops.overlapping_pairs(a, b, 0.1, labels=labels).overlaps,
        partial(labelled_sets, random_boxes),
        fixed_size=False,
    ),
    "overlapping_pairs of quads, batched by label": Call(
        lambda a, b, *labels: ops.overlapping_pairs(a, b, labels=labels).columns,
        partial(labelled_sets, random_quads),
        fixed_size=False,
    ),
}
