"""polygon_iou, convex_hull and convex_giou_loss, against shapely and against finite differences."""

import math

import numpy as np
import pytest
import shapely
import torch
from samples import random_boxes

from rotated_ops import box_iou, convex_hull, polygon_iou, to_corners
from rotated_ops.losses import convex_giou_loss, giou_loss

MODES = pytest.mark.parametrize("mode", ["iou", "iof", "ios"])


def stars(count, size, field=20.0):
    """Simple and mostly concave. Every second one winds the other way."""
    angles = (torch.arange(size) + 0.4 * torch.rand(count, size)).double() * (2 * math.pi / size)
    angles[::2] *= -1
    radii = 2 + 8 * torch.rand(count, size, 1)
    return field * torch.rand(count, 1, 2) + radii * torch.stack([angles.cos(), angles.sin()], dim=-1)


def staircases(count, steps=5):
    """On whole numbers, so that they share many edges and vertices."""
    heights = torch.randint(1, 4, (count, steps)).repeat_interleave(2, dim=1)
    x = torch.arange(steps + 1).repeat_interleave(2).expand(count, -1)
    outlines = torch.stack([x, torch.nn.functional.pad(heights, (1, 1))], dim=-1)
    outlines[::2] = outlines[::2].flip(-1)
    return (outlines + torch.randint(3, (count, 1, 2))).double()


def with_shapely(a, b, mode="iou"):
    first, second = shapely.polygons(a.numpy())[:, None], shapely.polygons(b.numpy())
    shared, own, other = shapely.area(shapely.intersection(first, second)), shapely.area(first), shapely.area(second)
    return torch.from_numpy(shared / {"iou": own + other - shared, "iof": own, "ios": np.minimum(own, other)}[mode])


def assert_exact(result, expected):
    torch.testing.assert_close(result.cpu(), expected.cpu(), atol=1e-12, rtol=0)


@MODES
@pytest.mark.parametrize("sizes", [(3, 4), (9, 4), (14, 17), (300, 270)])
def test_equals_shapely(backend, mode, sizes):
    a, b = (stars(3 if size > 100 else 14, size) for size in sizes)
    expected, on_device = with_shapely(a, b, mode), (a.to(backend.device), b.to(backend.device))
    assert_exact(polygon_iou(*on_device, mode=mode), expected)
    assert_exact(polygon_iou(*on_device, mode=mode, aligned=True), expected.diagonal())
    assert expected.count_nonzero() >= 3


@pytest.mark.parametrize("angle", [0, 1e-9, 0.3, math.pi / 4])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_shared_edges_at_any_turn_and_scale(backend, angle, scale):
    shapes = staircases(24) if scale != 1 else staircases(12, steps=40)
    expected, cos, sin = with_shapely(shapes, shapes), math.cos(angle), math.sin(angle)
    turned = (shapes @ shapes.new_tensor([[cos, sin], [-sin, cos]]) * scale).to(backend.device)
    assert_exact(polygon_iou(turned, turned), expected)
    assert polygon_iou(turned, turned.flip(1).roll(3, 1), aligned=True).eq(1).all()


def test_far_from_the_origin_and_padded(backend):
    a, b = (staircases(12).to(backend.device) for _ in range(2))
    padded = torch.cat([a[:, :3], a[:, 2:], a[:, :1].expand(-1, 9, -1)], dim=1)
    assert torch.equal(polygon_iou(padded + 2.0**40, b + 2.0**40), polygon_iou(a, b))


def test_batches_broadcast(backend):
    a, b = stars(6, 5).view(2, 1, 3, 5, 2), stars(8, 7).view(4, 2, 7, 2)
    ratios = polygon_iou(a.to(backend.device), b.to(backend.device))
    assert ratios.shape == (2, 4, 3, 2)
    assert_exact(ratios[1, 2], with_shapely(a[1, 0], b[2]))
    assert polygon_iou(a[..., :0, :, :], b).shape == (2, 4, 0, 2)
    assert polygon_iou([], b[0].numpy()).shape == (0, 2)


def test_no_area_gives_0_and_nan_spoils_only_its_own_results(backend):
    shapes = stars(4, 5, field=1).to(backend.device)
    shapes[1] = torch.arange(5.0)[:, None] * torch.tensor([0.1, 0.3]).double()
    shapes[2], shapes[3, 2, 1] = 0.5, math.inf
    ratios = polygon_iou(shapes.requires_grad_(), shapes)
    assert ratios[:3, :3].tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert ratios[3].isnan().all() & ratios[:, 3].isnan().all()
    assert torch.autograd.grad(ratios[:3, :3].sum(), shapes)[0].eq(0).all()


@MODES
@pytest.mark.parametrize("aligned", [False, True])
def test_gradient(backend, mode, aligned):
    pair = [stars(3, size, field=6).to(backend.device).requires_grad_() for size in (6, 9)]
    options = {"fast_mode": backend.runs_cuda_source}
    assert torch.autograd.gradcheck(lambda a, b: polygon_iou(a, b, mode=mode, aligned=aligned), pair, **options)


def test_gradient_of_large_polygons(backend):
    pair = [stars(1, size, field=6).to(backend.device).requires_grad_() for size in (150, 200)]
    assert torch.autograd.gradcheck(polygon_iou, pair, fast_mode=True, atol=1e-9, rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-100, 1])
def test_gradient_through_corners_equals_that_of_boxes(backend, scale):
    boxes = random_boxes(2, 20, field=30).double().to(backend.device)
    boxes[:, :10, 4] = 0  # upright edges have no slope
    a, b = boxes.requires_grad_()
    ratios = polygon_iou(to_corners(a) * scale, to_corners(b) * scale)
    assert_exact(*(torch.autograd.grad(r.sum(), boxes, retain_graph=True)[0] for r in (ratios, box_iou(a, b))))


def test_hull_equals_shapelys(backend, dtype):
    # Whole numbers repeat, and lie in lines.
    points = torch.cat([torch.randn(20, 12, 2), torch.randint(4, (20, 12, 2))]).to(dtype)
    for own, hull in zip(points, convex_hull(points.to(backend.device)).cpu(), strict=True):
        ring = shapely.convex_hull(shapely.multipoints(own.numpy())).exterior.reverse().coords[:-1]
        start = ring.index(min(ring))
        expected = ring[start:] + ring[:start]
        assert list(map(tuple, hull.tolist())) == expected + expected[-1:] * (12 - len(expected))


def test_hulls_without_area(backend):
    assert convex_hull(backend.tensor([[2, 2], [0, 0], [3, 3], [1, 1]])).tolist() == [[0, 0], [3, 3], [3, 3], [3, 3]]
    assert convex_hull(backend.tensor([[1, 2]] * 3)).tolist() == [[1, 2]] * 3
    assert convex_hull(backend.tensor([[1, 2]])).tolist() == [[1, 2]]
    assert convex_hull(backend.tensor([[1, 2], [math.inf, 0], [0, 0]])).tolist() == [[1, 2], [math.inf, 0], [0, 0]]


def test_convex_giou_of_corners_is_the_giou_of_boxes(device):
    boxes = random_boxes(2, 30, field=60).double().to(device)
    boxes[1, :3] = boxes[0, :3]
    pred, target = boxes.requires_grad_()
    points = torch.cat([pred[:, None, :2], to_corners(pred)[:, [2, 0, 3, 1]]], dim=1)
    ours, expected = convex_giou_loss(points, to_corners(target)), giou_loss(pred, target)
    assert_exact(ours, expected)
    assert_exact(*(torch.autograd.grad(loss.sum(), boxes, retain_graph=True)[0] for loss in (ours, expected)))


def test_convex_giou_pulls_a_collapsed_set_towards_its_target():
    points = torch.full((9, 2), 8.0, requires_grad=True)
    loss = convex_giou_loss(points, torch.tensor([[0.0, 0], [4, 0], [4, 4], [0, 4]]))
    assert loss.item() == 1.5
    assert torch.autograd.grad(loss, points)[0].sum(0).gt(0).all()
    assert convex_giou_loss(points, points[:4]).item() == 1


def test_convex_giou_takes_concave_and_twisted_quadrilaterals():
    square = torch.tensor([[0.0, 0], [4, 0], [4, 4], [0, 4]])
    dart = torch.tensor([[0.0, 4], [1, 1], [4, 0], [0, 0]])
    assert convex_giou_loss(square, torch.stack([dart, square[[0, 2, 1, 3]]])).tolist() == [0.75, 0]


def test_errors_name_the_argument():
    with pytest.raises(ValueError, match=r"b: expected shape \(..., N, P, 2\) with P >= 1, got \(4, 2\)"):
        polygon_iou(torch.zeros(1, 4, 2), torch.zeros(4, 2))
    with pytest.raises(ValueError, match="points: expected shape"):
        convex_hull(torch.zeros(3, 0, 2))
    with pytest.raises(ValueError, match="quads: expected leading sizes that broadcast"):
        convex_giou_loss(torch.zeros(3, 9, 2), torch.zeros(2, 4, 2))
