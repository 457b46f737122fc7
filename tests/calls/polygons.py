from functools import partial

import torch
from samples import random_boxes

import rotated_ops as ops

from .inputs import Call


def point_sets(count):
    return 30 * torch.rand(count, 1, 2) + 6 * torch.randn(count, 9, 2)


def quads(count):
    return ops.to_corners(random_boxes(count, field=30))


CALLS = {
    "polygon_iou": Call(ops.polygon_iou, lambda count: [ops.convex_hull(point_sets(count)), quads(7)], True),
    "polygon_iou, aligned": Call(
        partial(ops.polygon_iou, mode="iof", aligned=True), lambda count: [quads(count), quads(count)], True
    ),
    "convex_hull": Call(ops.convex_hull, lambda count: [point_sets(count)], True),
    "convex_giou_loss": Call(ops.losses.convex_giou_loss, lambda count: [point_sets(count), quads(count)], True),
}
