from functools import partial

import torch
from samples import random_boxes, random_quads

import rotated_ops as ops

from .inputs import (
    Call,
    one_set,
)

CALLS = {
    "quad_to_box": Call(ops.quad_to_box, lambda n: [torch.randn(n, 4, 2) * 9], True),
    "area": Call(ops.area, one_set, True),
    "to_xyxy": Call(ops.to_xyxy, one_set, True),
    "from_xyxy": Call(ops.from_xyxy, lambda n: [torch.rand(n, 4) * 50], True),
    "inside_image": Call(partial(ops.inside_image, image_size=(90, 80)), one_set),
    "points_in_boxes": Call(ops.points_in_boxes, lambda n: [torch.rand(n, 2) * 100, random_boxes(4)]),
    "points_in_quads": Call(ops.points_in_quads, lambda n: [torch.rand(n, 2) * 30, random_quads(4, 30)]),
    "enlarge": Call(partial(ops.enlarge, factor=1.4), one_set, True),
    "rotate": Call(partial(ops.rotate, angle=0.3, center=(40, 50)), one_set, True),
    "flip": Call(partial(ops.flip, image_size=(90, 80), axis="vertical"), one_set, True),
    "resize": Call(partial(ops.resize, old_size=(90, 80), new_size=(50, 70)), one_set, True),
    "clip": Call(partial(ops.clip, image_size=(90, 80)), one_set, True),
    "min_area_box": Call(ops.min_area_box, lambda n: [torch.randn(n, 6, 2) * 9]),
    "to_corners": Call(ops.to_corners, one_set, True),
    "convert": Call(partial(ops.convert, src="opencv", dst="rrpn"), one_set, True),
    "canonicalize": Call(partial(ops.canonicalize, form="oc"), one_set, True),
}
CALLS["enlarge by margins"] = Call(
    lambda b, m: ops.enlarge(b, margin=m), lambda n: [random_boxes(n), torch.rand(n)], True
)
