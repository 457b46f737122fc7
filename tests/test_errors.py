"""Bad arguments, and features of torch that are not promised, raise."""

import math
import re

import numpy as np
import pytest
import torch
from samples import random_boxes, random_rois

import rotated_ops as ops

BOXES, SCORES, FEATURES, ROIS = random_boxes(3), torch.rand(3), torch.rand(2, 1, 8, 8), random_rois(3, field=8)
native = torch.ops.rotated_ops

VALUE_ERRORS = {
    "a: expected shape (..., N, 5), got (3, 4)": lambda: ops.box_iou(BOXES[:, :4], BOXES),
    "b: expected shape (..., N, 5), got (5,)": lambda: ops.box_iou(BOXES, BOXES[0]),
    "b: expected leading sizes that broadcast with (3,) of a, got (2,)": lambda: ops.box_iou(
        BOXES, BOXES[:2], aligned=True
    ),
    "mode: expected one of 'iou', 'iof', 'ios', got 'giou'": lambda: ops.box_iou(BOXES, BOXES, mode="giou"),
    "b: expected the device of a, cpu, got meta": lambda: ops.box_iou(BOXES, BOXES.to("meta")),
    "a: expected a tensor, an array or evenly nested lists": lambda: ops.box_iou([[1, 2], [3]], BOXES),
    "boxes: expected shape (N, 5), got (1, 3, 5)": lambda: ops.nms(BOXES[None], SCORES, 0.5),
    "scores: expected shape (3,), got (2,)": lambda: ops.nms(BOXES, SCORES[:2], 0.5),
    "labels: expected shape (3,), got (3, 1)": lambda: ops.nms(BOXES, SCORES, 0.5, labels=SCORES[:, None]),
    "iou_threshold: expected a number in [0, 1], got 50": lambda: ops.nms(BOXES, SCORES, 50),
    "iou_threshold: expected a number, got nan": lambda: ops.nms(BOXES, SCORES, math.nan),
    "max_output: expected at least 0, got -1": lambda: ops.nms(BOXES, SCORES, 0.5, max_output=-1),
    "boxes: expected at most": lambda: ops.nms(BOXES[0].expand(2**31, 5), SCORES[0].expand(2**31), 0.5),
    "low_iou: expected a number in (0, 1], got 0": lambda: ops.skew_nms(BOXES, SCORES, low_iou=0),
    "max_angle: expected at least 0, got -1": lambda: ops.skew_nms(BOXES, SCORES, max_angle=-1),
    "gt: expected shape (G, 5), got (5,)": lambda: ops.skew_nms(BOXES, SCORES, gt=BOXES[0]),
    "input: expected shape (N, C, H, W), got (1, 8, 8)": lambda: ops.rroi_pool(FEATURES[0], ROIS, 2),
    "rois: expected shape (K, 6), batch index first, got (3, 5)": lambda: ops.rroi_pool(FEATURES, BOXES, 2),
    "rois: expected one entry for each of 2 images, got 1": lambda: ops.rroi_pool(FEATURES, [BOXES], 2),
    "rois[1]: expected shape (K, 5), got (3, 6)": lambda: ops.rroi_pool(FEATURES, [BOXES, ROIS], 2),
    "output_size: expected at least 1, got 0": lambda: ops.rroi_pool(FEATURES, ROIS, (2, 0)),
    "output_size: expected a positive (height, width), got (2, 2, 2)": lambda: ops.rroi_pool(FEATURES, ROIS, (2, 2, 2)),
    "output_size: expected at most": lambda: ops.rroi_pool(FEATURES, ROIS, 2**16),
    "spatial_scale: expected a positive, finite number, got 0": lambda: ops.rroi_pool(FEATURES, ROIS, 2, 0),
    "method: expected one of 'cover', 'paper', got None": lambda: ops.rroi_pool(FEATURES, ROIS, 2, method=None),
    "sampling_ratio: expected 0 to 1024, got 9999": lambda: ops.rroi_align(FEATURES, ROIS, 2, 1, 9999),
    "features: expected one map for each of 2": lambda: ops.multiscale_rroi_align([FEATURES], ROIS, 2, (1, 0.5)),
    "features: expected shape with the first": lambda: ops.multiscale_rroi_align(
        [FEATURES, FEATURES[:1]], ROIS, 2, (2, 1)
    ),
    "spatial_scales: expected positive numbers that fall": lambda: ops.multiscale_rroi_align(
        [FEATURES] * 2, ROIS, 2, (4, 8)
    ),
    "area_limits: expected": lambda: native.rroi_align([FEATURES] * 2, ROIS, (2, 2), (2, 1), [math.nan], 0, False),
    "image: expected shape (C, H, W) or (H, W)": lambda: ops.crop(FEATURES, BOXES, 2),
    "regions: expected shape (K, 5) or (K, 4, 2), got (3, 6)": lambda: ops.crop(FEATURES[0], ROIS, 2),
    "boxes: expected shape (B, N, 5), got (3, 5)": lambda: ops.nms_padded(BOXES, SCORES, 0.5, 2),
    "reduction: expected one of": lambda: ops.losses.kld_loss(BOXES, BOXES, "average"),
    "target: expected leading sizes that broadcast with (3,) of pred": lambda: ops.losses.iou_loss(BOXES, BOXES[:2]),
    "low, high: expected 0 <= low <= high <= 1": lambda: ops.match_anchors(BOXES, BOXES, high=0.2),
    "gt: expected shape (..., G, 5), got (3, 6)": lambda: ops.match_anchors(BOXES, ROIS),
    "max_angle: expected a number from 0 to 1.5708, got 10": lambda: ops.link_text(BOXES, max_angle=10),
    "scores: expected shape (N,), as the boxes, got (1,)": lambda: ops.link_text(BOXES, SCORES[:1]),
    "image_size: expected (height, width), got 5": lambda: ops.clip(BOXES, 5),
    "old_size: expected a positive, finite number, got 0": lambda: ops.resize(BOXES, (0, 5), (5, 5)),
    "axis: expected one of 'horizontal', 'vertical', got 0": lambda: ops.flip(BOXES, (5, 5), 0),
    "center: expected shape (..., 2), got (3,)": lambda: ops.rotate(BOXES, 1, (1, 2, 3)),
    "anchors: expected leading sizes that broadcast": lambda: ops.BoxCoder().decode(BOXES, BOXES[:2]),
    "weights: expected 5 numbers": lambda: ops.BoxCoder((1, 1, 1, 1)),
    "strides: expected a rising one for each": lambda: ops.selection_targets(BOXES, [(4, 4)] * 2, [16, 8]),
    "shape: expected shape (..., 2, H, W)": lambda: ops.select_anchors(FEATURES, FEATURES, FEATURES, 8),
    "points: expected shape (..., P, 2) with P >= 1, got (3, 5)": lambda: ops.min_area_box(BOXES),
    "boxes: expected shape (..., 5), got (3, 6)": lambda: ops.to_corners(ROIS),
    "dst: expected one of 'xywha'": lambda: ops.convert(BOXES, "xywha", "yolo"),
    "form: expected one of 'le90'": lambda: ops.canonicalize(BOXES, "le45"),
    "scores: expected shape (3,), got (3, 5)": lambda: native.nms(BOXES, BOXES, None, 0.5, "iou", None, 4, False),
}
TYPE_ERRORS = {
    "b: expected a floating-point or integer dtype, got torch.bool": lambda: ops.box_iou(BOXES, BOXES > 0),
    "boxes: expected a floating-point or integer dtype, got torch.complex64": lambda: ops.to_corners(BOXES + 1j),
    "a: expected numbers, got NoneType": lambda: ops.box_iou(None, BOXES),
    "labels: expected numbers, got ndarray of <U1": lambda: ops.nms(BOXES, SCORES, 0.5, labels=np.array(list("abc"))),
    "iou_threshold: expected a number, got str": lambda: ops.nms(BOXES, SCORES, "0.5"),
    "max_output: expected an integer, got 1.5": lambda: ops.nms(BOXES, SCORES, 0.5, max_output=1.5),
    "input: expected a tensor, got ndarray": lambda: ops.rroi_pool(FEATURES.numpy(), ROIS, 2),
    "input: expected float16, bfloat16, float32 or float64, got torch.uint8": lambda: ops.rroi_pool(
        FEATURES.byte(), ROIS, 2
    ),
}


@pytest.mark.parametrize("message", VALUE_ERRORS | TYPE_ERRORS)
def test_the_error_names_the_argument(message):
    with pytest.raises(ValueError if message in VALUE_ERRORS else TypeError, match="^" + re.escape(message)):
        (VALUE_ERRORS | TYPE_ERRORS)[message]()


def pool(features):
    return ops.rroi_pool(features, ROIS, 2)


def second_derivative(function, values):
    values = values.clone().requires_grad_()
    (grad,) = torch.autograd.grad(function(values).square().sum(), values, create_graph=True)
    grad.sum().backward()


UNSUPPORTED = {
    "second derivative of rroi_pool": lambda: second_derivative(pool, FEATURES),
    "forward mode": lambda: torch.func.jvp(pool, (FEATURES,), (FEATURES,)),
    "forward mode of box_iou": lambda: torch.func.jacfwd(ops.box_iou)(BOXES, BOXES),
    "func.grad": lambda: torch.func.grad(lambda features: pool(features).sum())(FEATURES),
    "second derivative of rroi_align": lambda: second_derivative(lambda x: ops.rroi_align(x, ROIS, 2), FEATURES),
    "second derivative of box_iou": lambda: second_derivative(lambda x: ops.box_iou(x, BOXES), BOXES),
    "gradient of crop": lambda: ops.crop(FEATURES[0].clone().requires_grad_(), BOXES, 2, 2).sum().backward(),
    "gradient of min_area_box": lambda: ops.min_area_box(torch.rand(4, 2, requires_grad=True)).sum().backward(),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_derivatives_that_do_not_exist_raise(name):
    with pytest.raises(RuntimeError, match=r"no .*(derivative|gradient)|functorch"):
        UNSUPPORTED[name]()


def test_rois_get_no_gradient():
    assert not ops.rroi_pool(FEATURES, ROIS.clone().requires_grad_(), 2).requires_grad
