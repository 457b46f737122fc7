import math

import numpy as np
import pytest
import references
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import BOX_LOSSES, box_pairs, random_boxes

from rotated_ops import box_iou, losses

each_loss = pytest.mark.parametrize("loss", [getattr(losses, name) for name in BOX_LOSSES])


def covariance(box, divisor):
    c, s = math.cos(box[4]), math.sin(box[4])
    turn = np.array([[c, -s], [s, c]])
    return turn @ np.diag([box[2] ** 2, box[3] ** 2]) @ turn.T / divisor


def root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(values) @ vectors.T


def textbook(name, a, b):
    iou, offset = references.algorithm_1(a, b), np.subtract(a[:2], b[:2])
    points = np.array(references.corners(a, origin=a) + references.corners(b, origin=a))
    if name == "iou_loss":
        return 1 - iou
    if name == "giou_loss":
        return 2 - iou - (a[2] * a[3] + b[2] * b[3]) / (1 + iou) / shapely.MultiPoint(points).convex_hull.area
    if name == "diou_loss":
        c, s = math.cos(b[4]), math.sin(b[4])
        return 1 - iou + offset @ offset / (np.ptp(points @ [[c, -s], [s, c]], axis=0) ** 2).sum()
    det, inv = np.linalg.det, np.linalg.inv
    if name == "probiou_loss":
        p, t = covariance(a, 12), covariance(b, 12)
        distance = offset @ inv((p + t) / 2) @ offset / 8 + math.log(det((p + t) / 2) / math.sqrt(det(p) * det(t))) / 2
        return math.sqrt(1 - math.exp(-distance))
    p, t = covariance(a, 4), covariance(b, 4)
    if name == "kld_loss":
        distance = (offset @ inv(t) @ offset + np.trace(inv(t) @ p) + math.log(det(t) / det(p))) / 2 - 1
    else:
        distance = offset @ offset + np.trace(p + t - 2 * root(root(p) @ t @ root(p)))
    return 1 - 1 / (1 + math.log1p(distance))


@each_loss
def test_matches_its_definition(backend, dtype, loss):
    pred, target = random_boxes(2, 60, field=40).to(backend.device, dtype)
    expected = [textbook(loss.__name__, a, b) for a, b in zip(pred.tolist(), target.tolist(), strict=True)]
    torch.testing.assert_close(loss(pred, target), pred.new_tensor(expected))


@pytest.mark.parametrize("name", ["giou_loss", "diou_loss"])
@given(pairs=st.lists(box_pairs(50), min_size=1, max_size=4))
def test_hard_pairs(backend, name, pairs):
    pred, target = torch.tensor(pairs, dtype=torch.float64, device=backend.device).unbind(1)
    assert getattr(losses, name)(pred, target).tolist() == pytest.approx([textbook(name, *p) for p in pairs], abs=1e-8)


@each_loss
def test_gradcheck(backend, loss):
    pred, target = random_boxes(2, 8, field=30).to(backend.device, torch.float64)
    assert torch.autograd.gradcheck(loss, (pred.requires_grad_(), target.requires_grad_()))


@each_loss
def test_equal_rectangles_cost_nothing(backend, loss):
    target = random_boxes(100, field=2000, sides=(50, 500)).to(backend.device)
    pred = target.clone().requires_grad_()
    values = loss(pred, target)
    values.sum().backward()
    assert values.abs().max() < 1e-6
    assert pred.grad.abs().max() < 1e-5
    rewritten = target.double()[:, [0, 1, 3, 2, 4]] + target.new_tensor([0, 0, 0, 0, math.pi / 2], dtype=torch.float64)
    assert loss(rewritten, target).abs().max() < 1e-12


@each_loss
def test_odd_boxes(backend, loss):
    sides = [(0, 3), (0, 0), (-4, -3), (1e-9, 3), (1e-9, 1e-9), (1e9, 3), (4, 3)]
    boxes = torch.tensor([[x, 5, w, h, 0.3 * x] for w, h in sides for x in (0, 2, 900)], device=backend.device)
    pred, target = boxes[:, None].clone().requires_grad_(), boxes.clone().requires_grad_()
    values = loss(pred, target)
    values.sum().backward()
    assert all(tensor.isfinite().all() for tensor in (values, pred.grad, target.grad))
    assert values.min() >= 0
    assert values[:9].min() >= 1
    for broken in (math.nan, math.inf):
        assert loss(boxes[-1].repeat(5, 1).fill_diagonal_(broken), boxes[-1]).isnan().all()


@each_loss
def test_reductions(device, loss):
    pred, target = random_boxes(2, 6, field=30).to(device)
    assert loss(pred, target, "sum") == loss(pred, target).sum()
    assert loss(pred, target, "mean") == loss(pred, target).mean()
    assert loss(pred[:0], target[:0], "mean") == 0


@each_loss
def test_gradient_descent_pulls_a_box_onto_its_target(device, loss):
    target = torch.tensor([[0, 0, 6, 2, 0.5], [1, 1, 2, 5, -1.0]], device=device)
    start = target + target.new_tensor([[1, 0.5, -2, 1, 0.5], [-0.5, 1, 1, -2, -0.4]])
    if loss is not losses.iou_loss:
        start[:, :2] += start.new_tensor([4, -4])
        assert not box_iou(start, target, aligned=True).any()
    pred = start.requires_grad_()
    optimiser = torch.optim.Adam([pred], lr=0.1, betas=(0.9, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 400)
    for _ in range(400):
        optimiser.zero_grad()
        loss(pred, target, "sum").backward()
        optimiser.step()
        schedule.step()
    assert box_iou(pred, target, aligned=True).min() > 0.99
