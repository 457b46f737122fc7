import torch
from samples import random_boxes, random_quads

import rotated_ops as ops

from .inputs import Call, detections

CALLS = {
    "quad_nms": Call(
        lambda q, s: ops.quad_nms(q, s, 0.1), lambda n: [random_quads(n, 20), torch.rand(n)], fixed_size=False
    ),
    "soft_nms": Call(lambda b, s: ops.soft_nms(b, s)[1], detections, fixed_size=False),
    "nms": Call(lambda b, s: ops.nms(b, s, 0.5), detections, fixed_size=False),
    "nms labelled": Call(
        lambda b, s, labels: ops.nms(b, s, 0.5, labels=labels, max_output=9),
        lambda n: [*detections(n), torch.randint(2, (n,)).float()],
        fixed_size=False,
    ),
    "skew_nms": Call(ops.skew_nms, detections, fixed_size=False),
    "skew_nms with gt": Call(
        lambda b, s, gt: ops.skew_nms(b, s, gt=gt), lambda n: [*detections(n), random_boxes(3)], fixed_size=False
    ),
    "nms_padded": Call(
        lambda b, s: ops.nms_padded(b, s, 0.2, 3)[0], lambda n: [random_boxes(n, 6, field=30), torch.rand(n, 6)]
    ),
}
