"""RRPN's anchors: generating, coding, matching, sampling and their loss."""

import math
from itertools import product

import emulator
import pytest
import references
import torch
from samples import random_boxes

import rotated_ops as ops

DEGREE = math.pi / 180


def test_the_papers_anchors_in_the_documented_order(device):
    anchors = ops.generate_anchors((2, 3), device=device)
    expected = [
        [16 * column + 8, 16 * row + 8, 16 * scale * ratio**0.5, 16 * scale / ratio**0.5, angle * DEGREE]
        for row, column, scale, ratio, angle in product(range(2), range(3), (8, 16, 32), (2, 5, 8), range(-30, 121, 30))
    ]
    torch.testing.assert_close(anchors, anchors.new_tensor(expected))
    per_cell = ops.nn.AnchorGenerator().anchors_per_cell
    assert (per_cell, 5 * per_cell, 2 * per_cell) == (len(anchors) // 6, 270, 108)


def test_the_papers_iou_of_a_turned_anchor():
    assert ops.box_iou([0, 0, 8, 1, 0], [0, 0, 8, 1, math.pi / 12], aligned=True) == pytest.approx(0.318, abs=5e-4)


def test_the_generator_caches_safely(device):
    generator = ops.nn.AnchorGenerator((8, 16), scales=(4,))
    maps = [torch.zeros(1, 2, *size, device=device, dtype=torch.half) for size in ((4, 6), (2, 3))]
    expected = [
        ops.generate_anchors(m.shape[2:], s, scales=(4,), device=device) for m, s in zip(maps, (8, 16), strict=True)
    ]
    with torch.inference_mode():
        generator(maps)
    generator(maps)[0].zero_()
    compiled = torch.compile(generator, fullgraph=True, backend="aot_eager")
    for result in (generator(maps), generator(dict(zip("ab", maps, strict=True))), compiled(maps)):
        torch.testing.assert_close(result, expected, rtol=0, atol=0)
        assert not result[0].is_inference()
    assert ops.nn.AnchorGenerator()(maps[0].double()).dtype == torch.float64


def test_encoding_is_equation_8(device):
    box, anchor = torch.tensor([[13, 24, 50, 8, 0.6], [10, 20, 40, 10, 0.5]], device=device)
    expected = box.new_tensor([3 / 40, 4 / 10, math.log(50 / 40), math.log(8 / 10), 0.1])
    torch.testing.assert_close(ops.BoxCoder().encode(box, anchor), expected)
    torch.testing.assert_close(ops.BoxCoder((1, 2, 3, 4, 5)).encode(box, anchor), expected * torch.arange(1, 6).to(box))


@pytest.mark.parametrize("coder", [ops.BoxCoder(), ops.BoxCoder((10, 10, 5, 5, 3), along_anchor=True)])
def test_decoding_undoes_encoding_at_every_angle(device, dtype, coder):
    boxes, anchors = random_boxes(2, 1441).to(device, dtype)
    boxes[:, 4], anchors[::2, 4] = torch.arange(-720, 721) * DEGREE, 0
    deltas = coder.encode(boxes, anchors)
    assert deltas[:, 4].abs().max() <= coder.weights[4] * math.pi / 4 * (1 + 1e-6)
    assert ops.box_iou(coder.decode(deltas, anchors), boxes, aligned=True).min() > 1 - 200 * torch.finfo(dtype).eps
    pair = [tensor[:6].double().requires_grad_() for tensor in (boxes, anchors)]
    assert torch.autograd.gradcheck(coder.encode, pair)
    assert torch.autograd.gradcheck(coder.decode, [deltas[:6].double().requires_grad_(), pair[1]])


def test_offsets_along_the_anchor_do_not_change_when_the_scene_turns():
    coder, scene = ops.BoxCoder(along_anchor=True), random_boxes(2, 20).double()
    torch.testing.assert_close(coder.encode(*ops.rotate(scene, 1.1, (7, 9))), coder.encode(*scene))


def test_only_growth_is_clamped_and_padding_is_finite():
    decoded = ops.BoxCoder().decode([0, 0, 500.0, -10, 0], [0, 0, 16, 16, 0])
    assert decoded[2:4].tolist() == pytest.approx([1000, 16 * math.exp(-10)])
    assert ops.BoxCoder().encode(torch.zeros(5), [0, 0, 16, 16, 0]).isfinite().all()


@pytest.mark.parametrize("options", [{}, {"high": 0.4, "low": 0.1, "max_angle": 0.6}, {"max_angle": math.pi / 2}])
def test_matching_follows_section_4c(backend, dtype, options):
    anchors = ops.generate_anchors((5, 7), scales=(1, 2, 3), ratios=(1, 5), dtype=dtype, device=backend.device)
    gt = backend.tensor(random_boxes(2, 14, sides=(5, 60)), dtype)
    gt[:, 0] = anchors[[607, 800]] + backend.tensor([1, 0, 0, 0, 0.05])
    gt[:, 1] = gt[:, 2]
    gt[0, 3, 2:4] = 2  # it lies within many equal anchors
    labels, indices = ops.match_anchors(anchors, gt, **options)
    for image, truth in enumerate(gt):
        iou = ops.box_iou(anchors, truth).cpu().numpy()
        expected = references.match_anchors(anchors.tolist(), truth.tolist(), iou, **options)
        assert (labels[image].tolist(), indices[image].tolist()) == expected
    assert set(labels.flatten().tolist()) == {-1, 0, 1}


@pytest.mark.parametrize("scale", [2.0**-70, 1, 2.0**60])
@pytest.mark.parametrize("sides", [(0.05, 300), (20, 22)], ids=["any shape", "alike"])
def test_no_pair_that_matters_is_ruled_out(backend, sides, scale):
    """With every pair aligned, the rule is a few maxima of the matrix."""
    anchors, gt = (random_boxes(count, field=200) for count in (backend.size(1500, 150), 70))
    for boxes in (anchors, gt):
        boxes[:, 2:4] = torch.empty(len(boxes), 2).uniform_(*map(math.log, sides)).exp()
        boxes[::3, 4] = 0
        boxes[:, :4] *= scale
    anchors, gt = backend.tensor(anchors.repeat(2, 1)), backend.tensor(gt.repeat(2, 1))  # every best is a tie
    iou = ops.box_iou(anchors, gt)
    best = iou.amax(1)
    expected = torch.where(best > 0.5, 1, torch.where(best < 0.2, 0, -1))
    expected[iou.argmax(0)[iou.amax(0) > 0]] = 1
    labels, indices = ops.match_anchors(anchors, gt, high=0.5, low=0.2, max_angle=math.pi)
    assert torch.equal(labels, expected)
    assert torch.equal(indices, iou.argmax(1).where(best > 0, -1))


def test_emulated_faults_in_matching_are_caught():
    anchors, gt = random_boxes(100).repeat(3, 1), random_boxes(2, 9)
    assert emulator.surviving_faults(lambda: ops.match_anchors(anchors, gt)) == []


@pytest.mark.parametrize("swapped", [False, True])
def test_the_six_fit_domains_cover_every_angle(backend, dtype, swapped):
    anchors = ops.generate_anchors((1, 1), dtype=dtype, device=backend.device)
    sides = (45, 360) if swapped else (360, 45)
    gt = backend.tensor([[[8, 8, *sides, degrees * DEGREE]] for degrees in range(-360, 361, 5)], dtype)
    labels, _ = ops.match_anchors(anchors, gt)
    assert (labels == 1).any(1).all()


def test_a_close_anchor_at_the_wrong_angle_is_negative(backend):
    anchors = backend.tensor([[0, 0, 11, 10, 0.6], [0, 0, 30, 10, 0], [0, 0, 31, 10, 0]])
    assert ops.match_anchors(anchors, backend.tensor([[0, 0, 11, 10, 0]]))[0].tolist() == [0, 1, -1]


@pytest.mark.parametrize("gt", [[], [[0, 0, 0, 0, 0]], [[5, 5, math.nan, 4, 0]]])
def test_with_no_usable_gt_all_anchors_are_negative(backend, gt):
    anchors = backend.tensor([[5, 5, 8, 4, 0], [5, 5, 0, 4, 0], [math.nan, 5, 8, 4, 0]])
    assert [part.tolist() for part in ops.match_anchors(anchors, gt)] == [[0, 0, -1], [-1, -1, -1]]


def test_the_sampler_is_balanced_and_uniform(device):
    counts = [(50, 500), (3, 500), (50, 2), (0, 0)]
    labels = torch.tensor([[2] * p + [0] * n + [-1] * (600 - p - n) for p, n in counts], device=device)
    samples = ops.sample_anchors(labels.expand(400, -1, -1), 32, 0.25)
    assert ((samples == labels) | (samples == -1)).all()
    assert ((samples == 2).sum(-1) == labels.new_tensor([8, 3, 8, 0])).all()
    assert ((samples == 0).sum(-1) == labels.new_tensor([24, 29, 2, 0])).all()
    assert ((samples[:, 0, :50] == 2).float().mean(0) - 8 / 50).abs().max() < 0.08
    first, second = (ops.sample_anchors(labels, generator=torch.Generator(device).manual_seed(1)) for _ in range(2))
    assert torch.equal(first, second)


def test_the_multitask_loss(device):
    logits = torch.tensor([[0, math.log(3)], [math.log(4), 0], [math.nan, 9]], device=device, requires_grad=True)
    deltas = torch.tensor([[0.5, -3, 0, 0, 0], [9] * 5, [9] * 5], device=device, requires_grad=True)
    targets = torch.tensor([[0] * 5, [math.nan] * 5, [math.inf] * 5], device=device)
    labels = torch.tensor([1, 0, -1], device=device)
    loss = ops.losses.multitask_loss(logits, deltas, labels, targets, balance=2)
    assert loss.item() == pytest.approx((-math.log(3 / 4) - math.log(4 / 5) + 2 * (0.125 + 2.5)) / 2)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, (logits, deltas)))
    assert ops.losses.multitask_loss(logits, deltas, labels * 0 - 1, targets) == 0
