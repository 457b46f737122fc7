from functools import partial

from samples import random_boxes, random_boxes3d, random_quads

import rotated_ops as ops

from .inputs import (
    Call,
    aligned_pairs,
    two_sets,
)

CALLS = {
    "box_iou": Call(ops.box_iou, two_sets, True),
    "box_iou aligned": Call(partial(ops.box_iou, mode="ios", aligned=True), aligned_pairs, True),
    "box_iou batched": Call(ops.box_iou, lambda n: [random_boxes(n), random_boxes(2, 4)], True),
    "quad_iou": Call(ops.quad_iou, lambda n: [random_quads(n), random_quads(n + 3)]),
    "quad_iou aligned": Call(
        partial(ops.quad_iou, mode="iof", aligned=True), lambda n: [random_quads(n), random_quads(1)]
    ),
    "box3d_iou": Call(ops.box3d_iou, lambda n: [random_boxes3d(n), random_boxes3d(4)], True),
}
