"""AS-RPN's targets, selection and losses."""

import math

import numpy as np
import pytest
import references
import shapely
import torch
from samples import random_boxes

import rotated_ops as ops
from rotated_ops import losses

STRIDES, SIZES = (4, 8, 16), [(48, 64), (24, 32), (12, 16)]


def cells_in(box, share, size, stride):
    region = shapely.Polygon(references.corners([*box[:2], box[2] * share, box[3] * share, box[4]]))
    y, x = (np.mgrid[: size[0], : size[1]] + 0.5) * stride
    return shapely.contains_xy(region, x, y)


@pytest.mark.parametrize(
    ("box", "level"), [([101, 83, 90, 20, 0.5], 0), ([130, 90, 30, 200, 2.2], 1), ([120, 99, 900, 200, -1], 2)]
)
def test_centre_ring_and_outside(device, box, level):
    targets = ops.selection_targets(torch.tensor([box], device=device), SIZES, STRIDES)
    for index, (maps, size, stride) in enumerate(zip(targets, SIZES, STRIDES, strict=True)):
        expected = -cells_in(box, 0.5, size, stride).astype(int) * (abs(index - level) <= 1)
        if index == level:
            expected[cells_in(box, 0.2, size, stride)] = expected[box[1] // stride, box[0] // stride] = 1
        assert maps.location.tolist() == expected.tolist()

    anchors = ops.select_anchors(*targets[level], STRIDES[level]).boxes
    torch.testing.assert_close(
        anchors[:, 2:], ops.canonicalize(anchors.new_tensor(box), "le90")[2:].expand(len(anchors), 3)
    )


@pytest.mark.parametrize(
    ("angle", "expected"), [(0, 0.5), (math.pi / 4, 0.75), (-math.pi / 2, 0), (math.pi / 2, 0), (math.pi, 0.5)]
)
def test_the_angle_is_normalised_as_in_the_slides(angle, expected):
    (maps,) = ops.selection_targets([[8, 8, 30, 10, angle]], [(1, 1)], [16])
    assert maps.angle.item() == pytest.approx(expected)


def test_each_gt_has_a_cell_even_under_another(device):
    gt = torch.tensor(
        [[21, 21, 1, 0.5, 1], [52, 52, 400, 400, 0], [60, 60, 399, 399, 0], [999, -5, 3, 2, 0]], device=device
    )
    (maps,) = ops.selection_targets(gt, [(12, 12)], [8])
    widths = ops.select_anchors(*maps, 8).boxes[:, 2].round().tolist()
    assert set(widths) == {1, 400, 399, 3}
    assert widths.count(399) > widths.count(400)


def test_a_padded_batch_equals_its_images(device):
    gt = random_boxes(2, 5, field=190, sides=(10, 150)).to(device)
    gt[1, 2:4], gt[1, 4] = 0, math.nan
    batch = ops.selection_targets(gt, SIZES, STRIDES)
    for image, boxes in enumerate((gt[0], gt[1, :2])):
        for together, alone in zip(batch, ops.selection_targets(boxes, SIZES, STRIDES), strict=True):
            torch.testing.assert_close([part[image] for part in together], list(alone))
    assert not any(part.any() for maps in ops.selection_targets(gt[0, :0], SIZES, STRIDES) for part in maps)


def test_select_anchors_takes_the_most_probable_of_each_image(device):
    location = torch.tensor([[[[0.9, 0.01], [0.3, 0.5]]], [[[0.0, math.nan], [0.2, 0.04]]]], device=device)
    shape = torch.zeros(2, 2, 2, 2, device=device)
    shape[:, 1] = math.log(0.25)
    anchors = ops.select_anchors(location, torch.full_like(location, 0.75), shape, 4, max_anchors=2)
    assert anchors.cells.tolist() == [[0, 0, 0], [0, 1, 1], [1, 1, 0]]
    assert anchors.scores.tolist() == pytest.approx([0.9, 0.5, 0.2])
    torch.testing.assert_close(
        anchors.boxes, shape.new_tensor([[x, y, 32, 8, math.pi / 4] for x, y in ((2, 2), (6, 6), (2, 6))])
    )


def test_each_loss_is_the_slides_formula(device):
    def tensor(values):
        return torch.tensor(values, dtype=torch.float64, device=device)

    p = 1 / (1 + math.exp(-0.7))
    focal = losses.location_loss(tensor([0.7, 0.7, math.nan, -200, 200]), tensor([1, 0, -1, 1, 0]))
    assert focal.tolist() == pytest.approx(
        [-0.25 * (1 - p) ** 2 * math.log(p), -0.75 * p**2 * math.log(1 - p), 0, 50, 150]
    )
    turns = losses.angle_loss(tensor([0.6, 0.98, 0.5]), tensor([0.5, 0.02, 0.5]))
    assert turns.tolist() == pytest.approx([1 - math.cos(0.1 * math.pi), 1 - math.cos(0.04 * math.pi), 0])
    assert losses.shape_loss(tensor([30, 10]).log(), tensor([40, 2]).log()).tolist() == pytest.approx([0.25, 0.8])


def test_training_on_the_combined_loss_recovers_the_gt(device):
    # Anchors stand on the centres of cells, so these do too.
    gt = torch.tensor([[[62, 50, 90, 20, 1.5], [152, 120, 200, 60, -0.4]]], device=device)
    targets = ops.selection_targets(gt, SIZES, STRIDES)
    predictions = [[torch.zeros(1, c, *size, device=device, requires_grad=True) for c in (1, 1, 2)] for size in SIZES]
    optimiser = torch.optim.Adam([branch for level in predictions for branch in level], lr=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 150)
    for _ in range(150):
        loss = losses.selection_loss(predictions, targets)
        torch.testing.assert_close(loss.total, loss.location + loss.angle + 0.1 * loss.shape)
        optimiser.zero_grad()
        loss.total.backward()
        optimiser.step()
        schedule.step()
    levels = zip(predictions, STRIDES, strict=True)
    anchors = torch.cat([ops.select_anchors(p.sigmoid(), a, s, k, threshold=0.6).boxes for (p, a, s), k in levels])
    assert len(anchors) == sum((maps.location == 1).sum() for maps in targets)
    assert ops.box_iou(anchors, gt[0]).amax(0).min() > 0.97
