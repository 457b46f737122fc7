"""A call of every public op, for the tests that they all share. A new op adds a row to CALLS."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial

import pytest
import torch
from samples import BOX_LOSSES, clustered_boxes, random_boxes, random_boxes3d, random_quads, random_rois
from torch.utils._python_dispatch import TorchDispatchMode

import rotated_ops as ops


@dataclass
class Call:
    function: object
    make_inputs: object  # from a number of boxes
    differentiable: bool = False  # in the first input
    pools: bool = False
    fixed_size: bool = True

    def inputs(self, device, count=12):
        return [tensor.to(device) for tensor in self.make_inputs(count)]


def one_set(count):
    return [random_boxes(count)]


def two_sets(count):
    return [random_boxes(count, field=40), random_boxes(count + 3, field=40)]


def aligned_pairs(count):
    return random_boxes(2, count, field=30)


def detections(count):
    return [clustered_boxes(count, count // 6 + 1), torch.rand(count)]


def anchor_maps(count):
    return [torch.rand(count, 3, 4) * 2, torch.rand(count, 3, 4), torch.randn(count, 2, 3, 4)]


def features_and_rois(count):
    return [torch.randn(2, 20, 14, 16), random_rois(count)]


def channels_last(module):
    """Also passes the RoIs as a list."""
    return lambda features, rois: module(features.to(memory_format=torch.channels_last), [rois[:, 1:]] * 2)


def on_pyramid(module):
    return lambda features, rois: module({"fine": features, "coarse": features[..., ::2, ::2]}, rois)


CALLS = {
    "box_iou": Call(ops.box_iou, two_sets, True),
    "box_iou aligned": Call(partial(ops.box_iou, mode="ios", aligned=True), aligned_pairs, True),
    "box_iou batched": Call(ops.box_iou, lambda n: [random_boxes(n), random_boxes(2, 4)], True),
    "quad_iou": Call(ops.quad_iou, lambda n: [random_quads(n), random_quads(n + 3)]),
    "quad_iou aligned": Call(
        partial(ops.quad_iou, mode="iof", aligned=True), lambda n: [random_quads(n), random_quads(1)]
    ),
    "box3d_iou": Call(ops.box3d_iou, lambda n: [random_boxes3d(n), random_boxes3d(4)], True),
    "quad_nms": Call(
        lambda q, s: ops.quad_nms(q, s, 0.1), lambda n: [random_quads(n, 20), torch.rand(n)], fixed_size=False
    ),
    "soft_nms": Call(lambda b, s: ops.soft_nms(b, s)[1], detections, fixed_size=False),
    "fuse_boxes": Call(lambda b, s: ops.fuse_boxes(b, s, 0.4).boxes, detections, True, fixed_size=False),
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
    "rroi_pool": Call(lambda x, r: ops.rroi_pool(x, r, (2, 3), 0.9), features_and_rois, True, True),
    "RRoIPool channels-last": Call(channels_last(ops.nn.RRoIPool(2, method="paper")), features_and_rois, True, True),
    "rroi_align": Call(lambda x, r: ops.rroi_align(x, r, (2, 3), 0.9), features_and_rois, True, True),
    "RRoIAlign channels-last": Call(channels_last(ops.nn.RRoIAlign(2, 1.0, 2)), features_and_rois, True, True),
    "MultiScaleRRoIAlign": Call(
        on_pyramid(ops.nn.MultiScaleRRoIAlign(2, (1, 0.5), canonical_size=64)), features_and_rois, True, True
    ),
    "crop": Call(lambda x, r: ops.crop(x[0], r[:, 1:], 3, 5), features_and_rois, pools=True),
    "crop to own widths": Call(
        lambda x, r: ops.crop(x[0], ops.to_corners(r[:, 1:]), 3)[0], features_and_rois, pools=True, fixed_size=False
    ),
    "nms_padded": Call(
        lambda b, s: ops.nms_padded(b, s, 0.2, 3)[0], lambda n: [random_boxes(n, 6, field=30), torch.rand(n, 6)]
    ),
    **{name: Call(getattr(ops.losses, name), aligned_pairs, True) for name in BOX_LOSSES},
    "match_anchors": Call(lambda a, gt: ops.match_anchors(a, gt)[1], two_sets),
    "link_text": Call(lambda b, s: ops.link_text(b, s, max_gap=3).boxes, detections, fixed_size=False),
    "link_text order": Call(lambda b, s: ops.link_text(b, s, max_gap=3).order, detections, fixed_size=False),
    "link_text paper": Call(lambda b, s: ops.link_text(b, s, method="paper").boxes, detections, fixed_size=False),
    "encode": Call(ops.BoxCoder(along_anchor=True).encode, aligned_pairs, True),
    "decode": Call(ops.BoxCoder().decode, aligned_pairs, True),
    "selection_targets": Call(
        lambda gt: ops.selection_targets(gt, [(9, 9)], [8])[0].shape, lambda n: [random_boxes(n, 3)]
    ),
    "select_anchors": Call(
        lambda *maps: ops.select_anchors(*maps, 8, max_anchors=5).boxes, anchor_maps, fixed_size=False
    ),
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


def each_call(condition=lambda call: True):
    return pytest.mark.parametrize("call", [pytest.param(c, id=name) for name, c in CALLS.items() if condition(c)])


def run(function, inputs, differentiable):
    """The result and, if asked, the gradient of the first input."""
    if not differentiable:
        return [function(*inputs)]
    first = inputs[0].detach().requires_grad_()
    result = function(first, *inputs[1:])
    weights = torch.arange(result.numel(), device=result.device).reshape(result.shape) % 5
    return [result, *torch.autograd.grad(result, first, weights.to(result.dtype))]


def assert_equal(actual, expected, equal_nan=False):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=equal_nan)


@cache
def operator_calls(device):
    """The arguments with which CALLS reach each registered operator."""
    seen = defaultdict(list)

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "rotated_ops":
                seen[op.name().removeprefix("rotated_ops::")].append(args)
            return op(*args, **(kwargs or {}))

    with Recorder():
        for call in CALLS.values():
            run(call.function, call.inputs(device), call.differentiable)
    return seen
