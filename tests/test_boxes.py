"""Measures and transforms of boxes."""

import math

import numpy as np
import pytest
import references
import shapely
import torch
from PIL import Image
from samples import random_boxes

import rotated_ops as ops

SIZE = (60, 80)


def polygons(boxes):
    return np.array([shapely.Polygon(references.corners(box)) for box in boxes.tolist()])


def mask_of(boxes, size=SIZE):
    pixels = torch.cartesian_prod(torch.arange(size[0]), torch.arange(size[1])).flip(1) + 0.5
    return ops.points_in_boxes(pixels, boxes.cpu()).any(1).reshape(size)


def agreement(mask, other):
    return (mask & other).sum() / (mask | other).sum()


@pytest.fixture
def boxes(device):
    result = random_boxes(200, field=120).double() - torch.tensor([20, 30, 0, 0, 0])
    result[:70, 4] = (torch.arange(70) % 7 - 3).double() * math.pi / 2
    return result.to(device)


def test_area_and_bounds(boxes):
    np.testing.assert_allclose(ops.area(boxes).cpu(), shapely.area(polygons(boxes)))
    np.testing.assert_allclose(ops.to_xyxy(boxes).cpu(), shapely.bounds(polygons(boxes)), atol=1e-12)
    assert ops.box_iou(ops.from_xyxy(ops.to_xyxy(boxes[:70])), boxes[:70], aligned=True).min() > 1 - 1e-12


@pytest.mark.parametrize("padding", [0, 0.25])
def test_inside_image(boxes, padding):
    frame = shapely.box(-80 * padding, -60 * padding, 80 + 80 * padding, 60 + 60 * padding)
    assert ops.inside_image(boxes, SIZE, padding).tolist() == shapely.covers(frame, polygons(boxes)).tolist()


def test_the_image_is_inside_itself_however_it_is_written(device):
    whole = [[40, 30, *((60, 80) if k % 2 else (80, 60)), k * math.pi / 2] for k in range(-3, 4)]
    whole = torch.tensor([*whole, [math.nan, 30, 1, 1, 0]], device=device)
    assert ops.inside_image(whole, SIZE).tolist() == [True] * 7 + [False]
    assert torch.equal(ops.clip(whole[:7], SIZE), whole[:7])


def test_points_in_boxes(backend, boxes):
    points = torch.rand(300, 2, dtype=torch.float64, device=boxes.device) * 80
    expected = shapely.covers(polygons(boxes), shapely.points(points.cpu().numpy())[:, None])
    assert ops.points_in_boxes(points, boxes).tolist() == expected.tolist()
    assert ops.points_in_boxes(points, boxes.reshape(2, 100, 5))[1].tolist() == expected[:, 100:].tolist()
    assert not ops.points_in_boxes([[1, 1]], [[1, 1, 0, 4, 0], [1, 1, math.inf, 4, 0], [1, 1, 4, 4, math.nan]]).any()


def test_enlarging_and_back(boxes):
    larger = ops.enlarge(boxes, 1.4)
    torch.testing.assert_close(ops.box_iou(larger, boxes, aligned=True), torch.full_like(boxes[:, 0], 1 / 1.96))
    torch.testing.assert_close(ops.enlarge(larger, 1 / 1.4), boxes)


@pytest.mark.parametrize("library", ["Pillow", "torchvision"])
@pytest.mark.parametrize("angle", [0.4, -2.0, math.pi / 2])
def test_rotate_agrees_with_rotating_the_image(device, library, angle):
    box = torch.tensor([[48, 24, 26, 12, 0.3]], device=device)
    if library == "torchvision":
        turned = pytest.importorskip("torchvision.transforms.functional").rotate(
            mask_of(box)[None], -math.degrees(angle)
        )[0]
    else:
        turned = torch.tensor(np.array(Image.fromarray(mask_of(box).numpy()).rotate(-math.degrees(angle))))
    assert agreement(turned, mask_of(ops.rotate(box, angle, (40, 30)))) > 0.9


def test_rotate_takes_an_angle_and_a_centre_for_each_image(boxes):
    batch, angles, centres = (
        boxes.reshape(2, 100, 5),
        boxes.new_tensor([[0.3], [-1]]),
        boxes.new_tensor([[[4, 5]], [[9, 1]]]),
    )
    assert torch.equal(ops.rotate(batch, angles, centres)[1], ops.rotate(batch[1], -1, (9, 1)))


@pytest.mark.parametrize(("axis", "dimension"), [("horizontal", 1), ("vertical", 0)])
def test_flip_agrees_with_flipping_the_image(boxes, axis, dimension):
    assert torch.equal(mask_of(ops.flip(boxes[60:90], SIZE, axis)), mask_of(boxes[60:90]).flip(dimension))


def test_resize_keeps_the_area_and_the_long_midline(boxes):
    def midline(rectangles):
        corners = ops.to_corners(ops.canonicalize(rectangles, "le90"))
        return (corners[:, 1] + corners[:, 2]) / 2

    resized, factors = ops.resize(boxes, SIZE, (90, 40)), boxes.new_tensor([0.5, 1.5])
    torch.testing.assert_close(ops.area(resized), ops.area(boxes) * 0.75)
    torch.testing.assert_close(resized[:, :2], boxes[:, :2] * factors)
    corners = ops.to_corners(resized)
    middles = (corners + corners.roll(1, 1)) / 2
    assert (middles - (midline(boxes) * factors)[:, None]).norm(dim=-1).amin(1).max() < 1e-12
    torch.testing.assert_close(ops.resize(boxes, SIZE, (120, 160)), boxes * boxes.new_tensor([2, 2, 2, 2, 1]))


def test_clip_is_the_smallest_box_of_that_angle_around_the_visible_part(boxes):
    clipped = ops.clip(boxes, SIZE)
    assert torch.equal(clipped[:, 4], boxes[:, 4])
    for box, part in zip(
        clipped.tolist(), shapely.intersection(polygons(boxes), shapely.box(0, 0, 80, 60)), strict=True
    ):
        if part.is_empty:
            assert min(box[2:4]) == 0
            continue
        c, s = math.cos(box[4]), math.sin(box[4])
        own = (shapely.get_coordinates(part) - box[:2]) @ [[c, -s], [s, c]]
        np.testing.assert_allclose([-2 * own.min(0), 2 * own.max(0)], [box[2:4]] * 2, atol=1e-9)


@pytest.mark.parametrize(
    "transform",
    [
        lambda b: ops.clip(b, SIZE),
        lambda b: ops.resize(b, SIZE, (50, 90)),
        lambda b: ops.rotate(b, 1, (3, 4)),
        ops.to_xyxy,
    ],
)
def test_gradients(boxes, transform):
    assert torch.autograd.gradcheck(transform, boxes[70:85].requires_grad_())
    upright = boxes[:70].clone().requires_grad_()
    assert torch.autograd.grad(transform(upright).sum(), upright)[0].isfinite().all()
