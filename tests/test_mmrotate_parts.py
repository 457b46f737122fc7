"""The coders and losses that mmrotate also has: against its recorded outputs, and where ours promise more."""

import math

import pytest
import torch
from golden import as_list, recorded
from golden.mmrotate_cases import CASES
from samples import random_boxes

from rotated_ops import DistanceCoder, MidpointCoder, box_iou, losses


@pytest.mark.parametrize("name", CASES)
def test_equals_mmrotate(name):
    # mmrotate adds 1e-6 inside KFIoU's logarithm, and fits the decoded midpoints with OpenCV in float32.
    tolerance = {"kfiou_loss": 1e-5, "midpoint_coder": 1e-4}.get(name.partition("-")[0])
    options = {"atol": tolerance, "rtol": 1e-5} if tolerance else {}
    torch.testing.assert_close(as_list(CASES[name](None)), recorded("mmrotate", name), **options)


def test_distances_decode_to_the_box_and_broadcast(device):
    boxes, points = random_boxes(6).double().to(device), 100 * torch.rand(4, 1, 2).double().to(device)
    coder = DistanceCoder()
    distances = coder.encode(boxes, points)
    torch.testing.assert_close(coder.decode(distances, points), boxes.expand(4, 6, 5))
    assert torch.autograd.gradcheck(coder.encode, [boxes.requires_grad_(), points.requires_grad_()])
    assert torch.autograd.gradcheck(coder.decode, [distances[0].requires_grad_(), points])


@pytest.mark.parametrize("scale", [1e-3, 1])
def test_midpoints_decode_to_the_box_at_every_angle(device, scale):
    boxes, anchors = random_boxes(2, 400).double().to(device) * torch.tensor([scale] * 4 + [1], device=device)
    # Where only one side is within 0.1 of upright, mmrotate encodes a line.
    boxes[:200, 4] = torch.randint(-2, 3, (200,)) * math.pi / 2 + 0.01 * torch.randn(200) * torch.randint(2, (200,))
    coder = MidpointCoder((1, 2, 3, 4, 5, 6))
    decoded = coder.decode(coder.encode(boxes, anchors), anchors)
    overlaps = box_iou(decoded, boxes, aligned=True)
    assert overlaps.min() > 0.98
    assert overlaps[200:].median() > 1 - 1e-12
    assert (decoded[:, 2] >= decoded[:, 3]).all()
    assert decoded[:, 4].abs().max() <= math.pi / 2
    assert torch.autograd.gradcheck(
        coder.encode, [boxes[-4:].requires_grad_(), anchors[-4:].requires_grad_()], eps=1e-8
    )
    assert torch.autograd.gradcheck(coder.decode, [torch.randn(4, 6).to(boxes).requires_grad_(), anchors[:4]])


def test_midpoints_of_padding_and_of_wild_deltas_are_finite():
    assert MidpointCoder().encode(torch.zeros(5), torch.zeros(5)).isfinite().all()
    deltas = torch.tensor([0, 0, 500.0, -500, 0.5, -0.5], requires_grad=True)
    box = MidpointCoder().decode(deltas, torch.tensor([0.0, 0, 16, 16, 0]))
    assert box[2].item() == pytest.approx(1000)
    assert torch.autograd.grad(box.sum(), deltas)[0].isfinite().all()


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        (losses.kld_loss, {"reverse": True, "factor": 2, "sqrt": True, "tau": 2}),
        (losses.gwd_loss, {"normalize": True, "sqrt": True, "tau": None}),
        (losses.kfiou_loss, {"form": "log"}),
        (losses.kfiou_loss, {"form": "exp"}),
    ],
)
def test_gradients_of_the_options(backend, loss, options):
    pred, target = (boxes.requires_grad_() for boxes in random_boxes(2, 5, field=20).double().to(backend.device))
    assert torch.autograd.gradcheck(lambda *pair: loss(*pair, **options), (pred, target), fast_mode=True)
    assert torch.autograd.grad(loss(pred, pred.detach(), "sum", **options), pred)[0].abs().max() < 1e-12
    assert loss(pred * 0, target, **options).min() >= 1


def test_normalized_gwd_ignores_the_scale(backend):
    pair, scale = random_boxes(2, 20).to(backend.device), backend.tensor([2.0**-100] * 4 + [1])
    torch.testing.assert_close(losses.gwd_loss(*pair * scale, normalize=True), losses.gwd_loss(*pair, normalize=True))


def test_wrong_options():
    box = torch.ones(5)
    with pytest.raises(ValueError, match="tau: expected at least 1, or None"):
        losses.gwd_loss(box, box, tau=0.5)
    with pytest.raises(ValueError, match="form: expected one of"):
        losses.kfiou_loss(box, box, form="ln")
    with pytest.raises(ValueError, match="target: expected shape"):
        losses.kld_loss(box, box[:4], reverse=True)
    with pytest.raises(ValueError, match="weights: expected 6 numbers"):
        MidpointCoder([1] * 5)
    with pytest.raises(ValueError, match=r"points: expected shape \(..., 2\)"):
        DistanceCoder().decode(box, box)
