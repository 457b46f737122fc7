import math

import pytest
import references
import torch
from samples import random_boxes3d

from rotated_ops import box3d_iou


def plain_iou(a, b):
    footprints = [[box[k] for k in (0, 1, 3, 4, 6)] for box in (a, b)]
    height = min(a[2] + a[5] / 2, b[2] + b[5] / 2) - max(a[2] - a[5] / 2, b[2] - b[5] / 2)
    shared = references.algorithm_1(*footprints, "iof") * a[3] * a[4] * max(height, 0)
    return references.ratio(shared, math.prod(a[3:6]), math.prod(b[3:6]), "iou")


@pytest.mark.parametrize("scale", [2.0**-100, 1, 2.0**100])
def test_matches_the_plain_formula_at_any_scale(device, dtype, scale):
    a, b = random_boxes3d(8), random_boxes3d(9)
    expected = torch.tensor([[plain_iou(p, q) for q in b.tolist()] for p in a.tolist()], dtype=dtype)
    a, b = ((boxes * torch.tensor([scale] * 6 + [1])).to(device, dtype) for boxes in (a, b))
    torch.testing.assert_close(box3d_iou(a, b).cpu(), expected, rtol=0, atol=5e-6 if dtype == torch.float32 else 1e-11)
    assert torch.equal(box3d_iou(a, b[:8], aligned=True), box3d_iou(a, b).diagonal())


def test_gradcheck(device):
    a, b = (random_boxes3d(5, field=15).to(device, torch.float64).requires_grad_() for _ in range(2))
    assert torch.autograd.gradcheck(box3d_iou, (a, b))


def test_equal_boxes_give_1_and_do_not_move(device):
    boxes = random_boxes3d(50).to(device).requires_grad_()
    iou = box3d_iou(boxes, boxes.detach(), aligned=True)
    assert iou.tolist() == [1] * 50
    assert torch.autograd.grad(iou.sum(), boxes)[0].abs().max() < 1e-6


@pytest.mark.parametrize("field", range(7))
def test_invalid_and_empty_boxes(device, field):
    good = random_boxes3d(1).to(device)
    boxes = good.repeat(5, 1)
    boxes[:, field] = torch.tensor([math.nan, math.inf, -math.inf, 0, -1])
    boxes.requires_grad_()
    for iou in (box3d_iou(boxes, good)[:, 0], box3d_iou(good, boxes)[0]):
        assert iou.isnan().tolist() == [True] * 3 + [False] * 2
        assert field not in (3, 4, 5) or iou[3:].tolist() == [0, 0]
    assert torch.autograd.grad(box3d_iou(boxes[3:], good).sum(), boxes)[0].isfinite().all()
