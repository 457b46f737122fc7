"""Inputs as other libraries hand them over."""

import math

import numpy as np
import pytest
import torch
from calls import assert_equal
from samples import random_boxes

import rotated_ops as ops


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_large_integers_keep_their_digits(dtype):
    x, y = 20_037_501, 19_971_861  # Web Mercator metres
    a, b = np.array([[x, y, 3, 2, 0]], dtype), np.array([[x + 1, y, 3, 2, 0]], dtype)
    assert ops.box_iou(a, b).item() == 0.5
    assert ops.nms(np.concatenate([a, b]), [2, 1], 0.6).tolist() == [0, 1]
    assert ops.to_xyxy(a).tolist() == [[x - 1.5, y - 1, x + 1.5, y + 1]]
    assert ops.min_area_box(np.array([[x, y], [x + 3, y], [x + 3, y + 1], [x, y + 1]], dtype))[2:4].tolist() == [3, 1]


def test_integers_that_float64_cannot_hold_are_refused_as_coordinates_and_exact_as_scores(backend):
    with pytest.raises(ValueError, match=r"boxes: expected integers below 2\*\*53"):
        ops.area([[2**53 + 1, 0, 1, 1, 0]])
    scores = backend.tensor([-(2**62), 2**62, 2**62 + 1, -1], torch.int64)
    assert ops.nms(backend.tensor([[9 * i, 0, 1, 1, 0] for i in range(4)]), scores, 0.5).tolist() == [2, 1, 3, 0]


@pytest.mark.parametrize("nothing", [[], np.array([]), torch.tensor([])], ids=["list", "array", "tensor"])
def test_an_empty_sequence_holds_no_detections(nothing):
    assert ops.nms(nothing, nothing, 0.5, labels=nothing).shape == (0,)
    assert ops.quad_nms(nothing, nothing, 0.5).shape == (0,)
    assert ops.box_iou(nothing, [[0, 0, 1, 1, 0.0]]).shape == (0, 1)
    assert ops.min_area_box(nothing).shape == ops.from_xyxy(nothing).shape == (0, 5)
    assert ops.rroi_align(torch.ones(1, 2, 4, 4), nothing, 3).shape == (0, 2, 3, 3)


def test_an_opencv_contour_is_one_set_of_points():
    contour = np.array([[[3, 4]], [[7, 4]], [[7, 6]], [[3, 6]]], np.int32)
    assert ops.min_area_box(contour).tolist() == [5, 5, 4, 2, 0]
    assert ops.min_area_box((contour, contour + 1, contour[:1])).tolist() == [
        [5, 5, 4, 2, 0],
        [6, 6, 4, 2, 0],
        [3, 4, 0, 0, 0],
    ]
    assert ops.min_area_box(np.stack([contour] * 3)).shape == (3, 5)


@pytest.mark.parametrize(
    "form", [lambda t: t, torch.Tensor.numpy, torch.Tensor.tolist], ids=["tensor", "array", "list"]
)
def test_sets_of_unequal_size_give_what_each_gives_alone(form):
    sets = [torch.randn(size, 2, dtype=torch.float64) for size in (5, 1, 40, 2, 7, 4, 300, 33, 5)]
    boxes = torch.as_tensor(ops.min_area_box([form(points) for points in sets]))
    torch.testing.assert_close(boxes, torch.stack([ops.min_area_box(points) for points in sets]))
    with pytest.raises(ValueError, match=r"points\[1\]"):
        ops.min_area_box([form(sets[0]), form(sets[1][:0])])


def test_opencv_rotated_rects():
    rect, expected = ((10.0, 20.0), (8.0, 2.0), 90.0), [10, 20, 8, 2, math.pi / 2]
    assert ops.convert(rect, "opencv", "xywha").tolist() == expected
    for count in (1, 3, 5):
        assert ops.convert([rect] * count, "opencv", "xywha").tolist() == [expected] * count
    cv2 = pytest.importorskip("cv2")
    assert ops.convert([cv2.RotatedRect(*rect)], "opencv", "xywha").tolist() == [expected]
    corners = ops.to_corners(np.float32([50, 40, 30, 10, 0.4]))
    found = ops.convert(cv2.minAreaRect(corners), "opencv", "xywha")
    assert ops.box_iou(found, ops.min_area_box(corners), aligned=True) > 0.9999


@pytest.mark.parametrize("order", [[0, 0, 2, 3], [0, 1, 2, 0], [0, 1, 1, 3], [0, 0, 2, 2], [0, 0, 0, 0]])
def test_repeated_corners_have_finite_gradients(order):
    quad = torch.tensor([[0.0, 0], [6, 1], [5, 4], [-1, 3]])[order].requires_grad_()
    (gradient,) = torch.autograd.grad(ops.quad_to_box(quad).sum(), quad)
    assert gradient.isfinite().all()
    torch.testing.assert_close(gradient.sum(0), torch.ones(2))  # a shift moves the centre alone


@pytest.mark.parametrize(("form", "low", "high"), [("oc_negative", -1 / 2, 0), ("upright", -1 / 4, 1 / 4)])
def test_forms_of_a_quarter_turn(form, low, high, dtype):
    boxes = random_boxes(200).to(dtype)
    boxes[:17, 4] = torch.arange(-8, 9, dtype=dtype) * (math.pi / 4)
    result = ops.canonicalize(boxes, form)
    assert ((result[:, 4] >= low * math.pi) & (result[:, 4] < high * math.pi)).all()
    assert ops.box_iou(result, boxes, aligned=True).min() > 0.9999
    assert_equal(ops.canonicalize(result, form), result)


def test_a_margin_for_each_box():
    boxes, margins = torch.tensor([[5.0, 5, 40, 2, 0.5]] * 2), torch.tensor([1.0, -0.5], requires_grad=True)
    larger = ops.enlarge(boxes, 2, margin=margins)
    assert larger.tolist() == [[5, 5, 82, 6, 0.5], [5, 5, 79, 3, 0.5]]
    assert torch.autograd.grad(larger.sum(), margins)[0].tolist() == [4, 4]
    with pytest.raises(ValueError, match="margin"):
        ops.enlarge(boxes, margin=[1, 2, 3])
