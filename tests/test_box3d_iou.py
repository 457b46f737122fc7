import math
from functools import partial

import pytest
import references
import torch
from samples import random_boxes3d

from rotated_ops import box3d_iou

MODES = pytest.mark.parametrize("mode", ["iou", "iof", "ios"])


def plain_iou(a, b, mode):
    footprints = [[box[k] for k in (0, 1, 3, 4, 6)] for box in (a, b)]
    height = min(a[2] + a[5] / 2, b[2] + b[5] / 2) - max(a[2] - a[5] / 2, b[2] - b[5] / 2)
    shared = references.algorithm_1(*footprints, "iof") * a[3] * a[4] * max(height, 0)
    return references.ratio(shared, math.prod(a[3:6]), math.prod(b[3:6]), mode)


@MODES
def test_matches_the_plain_formula_at_any_scale(backend, dtype, mode):
    first, second = random_boxes3d(8), random_boxes3d(9)
    expected = torch.tensor([[plain_iou(p, q, mode) for q in second.tolist()] for p in first.tolist()], dtype=dtype)
    for scale in (2.0**-100, 1, 2.0**100):
        a, b = (backend.tensor(boxes * torch.tensor([scale] * 6 + [1]), dtype) for boxes in (first, second))
        matrix = box3d_iou(a, b, mode=mode)
        torch.testing.assert_close(matrix.cpu(), expected, rtol=0, atol=5e-6 if dtype == torch.float32 else 1e-11)
        assert torch.equal(box3d_iou(a, b[:8], mode=mode, aligned=True), matrix.diagonal())


def test_large_matrices_equal_their_pairs(backend):
    for sizes in ((60, backend.size(1100, 140)), (70, 3)):
        a, b = (backend.tensor(random_boxes3d(size, field=300)) for size in sizes)
        assert torch.equal(box3d_iou(a, b), box3d_iou(a[:, None], b, aligned=True))


@MODES
@pytest.mark.parametrize("aligned", [False, True])
def test_gradcheck(backend, mode, aligned):
    a, b = (backend.tensor(random_boxes3d(9, field=15), torch.float64) for _ in range(2))
    b[0] = a[0] * backend.tensor([1, 1, 1, 0.1, 0.1, 0.5, 2]) + backend.tensor([0, 0, 0.9, 0, 0, 0, 0])
    inputs = a.requires_grad_(), b.requires_grad_()
    assert torch.autograd.gradcheck(partial(box3d_iou, mode=mode, aligned=aligned), inputs, fast_mode=True)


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
