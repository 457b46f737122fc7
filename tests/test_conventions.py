import math

import pytest
import torch
from samples import random_boxes

from rotated_ops import box_iou, canonicalize, convert, to_corners

PI = math.pi
# One box: 8 long and 2 wide, its long side 30 degrees clockwise on screen.
SPELLINGS = {
    "xywha": [10, 20, 8, 2, PI / 6],
    "mmrotate": [10, 20, 8, 2, PI / 6],
    "ultralytics": [10, 20, 8, 2, PI / 6],
    "opencv": [10, 20, 8, 2, 30],
    "detectron2": [10, 20, 8, 2, -30],
    "torchvision": [10, 20, 8, 2, -30],
    "rrpn": [10, 20, 2, 8, -PI / 6],
}


def awkward_boxes(device, dtype):
    """Angles on and beside every border of a range, and of many turns."""
    borders = torch.tensor([k * PI / 4 for k in range(-12, 13)], dtype=dtype)
    beside = [torch.nextafter(borders, borders + step) for step in (-1, 1)]
    angles = torch.cat([borders, *beside, torch.randn(100) * 4, torch.randn(20) * 1e6]).repeat(4)
    boxes = random_boxes(len(angles)).to(dtype)
    boxes[:, 4] = angles
    boxes[::7, 2] = boxes[::7, 3]
    return boxes.to(device)


def assert_same_rectangles(a, b):
    assert box_iou(a, b, aligned=True).min() > 1 - 100 * torch.finfo(a.dtype).eps


@pytest.mark.parametrize("src", SPELLINGS)
@pytest.mark.parametrize("dst", SPELLINGS)
def test_convert(device, dtype, src, dst):
    given, expected = (torch.tensor(SPELLINGS[name], dtype=dtype, device=device) for name in (src, dst))
    converted = convert(given, src, dst)
    torch.testing.assert_close(converted, expected)
    assert converted.data_ptr() != given.data_ptr()


def test_right_angles_in_degrees_stay_upright(device, dtype):
    boxes = torch.tensor([[0, 0, 8, 2, 90 * k] for k in range(-3, 4)], dtype=dtype, device=device)
    assert torch.equal(convert(boxes, "opencv", "xywha")[:, 4], boxes.new_tensor([k * PI / 2 for k in range(-3, 4)]))


def test_convert_is_differentiable():
    boxes = random_boxes(4).double().requires_grad_()
    assert all(torch.autograd.gradcheck(convert, (boxes, "opencv", dst)) for dst in ("xywha", "rrpn"))


def bounding_boxes(data, layout):
    pytest.importorskip("torchvision.tv_tensors")
    return pytest.importorskip("torchvision", "0.23").tv_tensors.BoundingBoxes(
        data, format=layout, canvas_size=(100, 100)
    )


@pytest.mark.parametrize("layout", ["CXCYWHR", "XYWHR", "XYXYXYXY"])
def test_torchvisions_bounding_boxes(device, dtype, layout):
    box_convert = pytest.importorskip("torchvision", "0.23").ops.box_convert
    boxes = random_boxes(50).to(device, dtype)
    boxes[:, 4] *= 3 / 4  # within half a turn, which corners can tell apart
    theirs = convert(boxes, "xywha", "torchvision")
    wrapped = bounding_boxes(box_convert(theirs, "cxcywhr", layout.lower()), layout)
    assert type(convert(wrapped, "torchvision", "xywha")) is torch.Tensor
    torch.testing.assert_close(convert(wrapped, "torchvision", "xywha"), boxes)
    corners = box_convert(theirs, "cxcywhr", "xyxyxyxy").unflatten(1, (4, 2))
    torch.testing.assert_close(to_corners(boxes), corners)
    assert convert(bounding_boxes(wrapped[:0], layout), "torchvision", "opencv").shape == (0, 5)


def test_bounding_boxes_that_convert_cannot_read():
    with pytest.raises(ValueError, match="src: expected 'torchvision' for BoundingBoxes, got 'xywha'"):
        convert(bounding_boxes([[5.0, 5, 4, 2, 30]], "CXCYWHR"), "xywha", "opencv")
    with pytest.raises(ValueError, match=r"boxes\.format: expected one of .*, got 'XYXY'"):
        convert(bounding_boxes([[0, 0, 4, 2]], "XYXY"), "torchvision", "xywha")


def test_the_papers_form(device, dtype):
    boxes = awkward_boxes(device, dtype)
    paper = convert(boxes, "xywha", "rrpn")
    assert ((paper[:, 2] <= paper[:, 3]) & (paper[:, 4] >= -PI / 4) & (paper[:, 4] < 3 * PI / 4)).all()
    assert_same_rectangles(convert(paper, "rrpn", "xywha"), boxes)


@pytest.mark.parametrize("form", ["le90", "le135", "oc"])
def test_canonicalize(device, dtype, form):
    def has_form(boxes):
        _, _, w, h, angle = boxes.unbind(-1)
        if form == "oc":
            return (angle > 0) & (angle <= PI / 2)
        low, high = (-PI / 2, PI / 2) if form == "le90" else (-PI / 4, 3 * PI / 4)
        return (w >= h) & (angle >= low) & (angle < high)

    boxes = awkward_boxes(device, dtype)
    result = canonicalize(boxes, form)
    assert has_form(result).all()
    assert_same_rectangles(result, boxes)
    assert torch.equal(result[has_form(boxes)], boxes[has_form(boxes)])
    assert torch.autograd.gradcheck(canonicalize, (random_boxes(8).to(device, torch.float64).requires_grad_(), form))


@pytest.mark.parametrize(
    ("form", "expected"), [("le90", [8, 2, -PI / 2]), ("le135", [8, 2, PI / 2]), ("oc", [8, 2, PI / 2])]
)
def test_an_upright_box_stays_exactly_upright(device, dtype, form, expected):
    boxes = [[0, 0, *((8, 2) if k % 2 else (2, 8)), k * PI / 2] for k in range(-3, 4)]
    boxes = torch.tensor(boxes, dtype=dtype, device=device)
    assert torch.equal(canonicalize(boxes, form)[:, 2:], boxes.new_tensor([expected] * 7))
