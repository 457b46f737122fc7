import math

import numpy as np
import pytest
import references
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import random_boxes, reported_cases

from rotated_ops import box_iou, canonicalize, min_area_box, quad_to_box, to_corners


def smallest_area(points):
    """Tries the direction of every edge of shapely's hull."""
    points = np.array(points) - points[0]
    sides = np.diff(shapely.get_coordinates(shapely.MultiPoint(points).convex_hull), axis=0)
    if len(sides) < 3:
        return 0.0
    sides /= np.hypot(*sides.T)[:, None]
    return (np.ptp(points @ sides.T, axis=0) * np.ptp(points @ (sides[:, ::-1] * [-1, 1]).T, axis=0)).min()


def assert_fits(box, points, area):
    """To rounding, the box is in "le90" form, holds the points and has this area."""
    assert torch.equal(canonicalize(box, "le90"), box)
    x, y, w, h, angle = box.tolist()
    rounding = 8 * torch.finfo(box.dtype).eps * np.abs(points).max()
    offsets = np.array(points) - (x, y)
    assert np.abs(offsets @ (math.cos(angle), math.sin(angle))).max() <= w / 2 + rounding
    assert np.abs(offsets @ (-math.sin(angle), math.cos(angle))).max() <= h / 2 + rounding
    assert w * h == pytest.approx(area, rel=0, abs=rounding * w)


def test_corners_run_clockwise_from_the_top_left(device, dtype):
    boxes = random_boxes(2, 5).to(device, dtype)
    expected = [[references.corners(box) for box in row] for row in boxes.tolist()]
    torch.testing.assert_close(to_corners(boxes), boxes.new_tensor(expected))


def test_corners_are_differentiable(device):
    assert torch.autograd.gradcheck(to_corners, random_boxes(3).to(device, torch.float64).requires_grad_())


grid_points = st.tuples(st.integers(-4, 4), st.integers(-4, 4))
free_points = st.tuples(*[st.integers(-(2**20), 2**20).map(lambda n: n / 1024)] * 2)
nearly_collinear = st.builds(
    lambda t, off: (100 + 0.7 * t, 0.3 * t + 1e-13 * off), st.integers(-50, 50), st.integers(-2, 2)
)


@given(
    points=st.one_of(
        *(st.lists(kind, min_size=1, max_size=14) for kind in (grid_points, free_points, nearly_collinear))
    )
)
def test_fits_any_points(backend, dtype, points):
    points = backend.tensor(points, dtype)
    assert_fits(min_area_box(points), points.tolist(), smallest_area(points.tolist()))


@pytest.mark.parametrize("size", [3, 4, 5, 9, 500])
def test_fits_batches(backend, dtype, size):
    points = torch.randn(2, 70, size, 2, dtype=torch.float64)
    points[1] /= points[1].norm(dim=-1, keepdim=True)  # every point is on the hull
    points = backend.tensor(points * torch.tensor([30, 10]), dtype)
    for box, members in zip(min_area_box(points).flatten(0, 1), points.flatten(0, 1).tolist(), strict=True):
        assert_fits(box, members, smallest_area(members))


@pytest.mark.parametrize("order", [[2, 0, 3, 1], [3, 3, 1, 0, 2, 1]])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_fitting_corners_gives_the_box_back(backend, order, scale):
    boxes = backend.tensor(random_boxes(300), torch.float64)
    boxes[:, :4] *= scale
    assert box_iou(min_area_box(to_corners(boxes)[:, order]), boxes, aligned=True).min() > 1 - 1e-12


@reported_cases("quad_to_box")
def test_reported_case(backend, dtype, case):
    box = min_area_box(backend.tensor(case["quad"], dtype))
    assert_fits(box, case["quad"], case["expected_area"])
    if case["runner_up_area_ratio"] > 1.001:
        torch.testing.assert_close(box, backend.tensor(case["expected"], dtype))


@pytest.mark.parametrize("copies", [1, 2])
def test_special_sets(backend, dtype, copies):
    sets_and_boxes = [
        ([[0, 0], [2, 0], [2, 6], [0, 6]], [1, 3, 6, 2, -math.pi / 2]),
        ([[0, 2], [0, 0], [2, 0], [2, 2]], [1, 1, 2, 2, 0]),
        ([[3, 4]] * 4, [3, 4, 0, 0, 0]),
        ([[1, 4], [7, 4], [3, 4], [3, 4]], [4, 4, 6, 0, 0]),
        ([[0, 0], [2, math.nan], [2, 6], [0, 6]], [math.nan] * 5),
        ([[math.inf, 0], [2, 0], [2, 6], [0, 6]], [math.nan] * 5),
    ]
    points, expected = (backend.tensor(column, dtype) for column in zip(*sets_and_boxes, strict=True))
    torch.testing.assert_close(min_area_box(points.repeat(1, copies, 1)), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 3, 2, 1], [1, 2, 3, 0], [3, 2, 1, 0]])
def test_quad_to_box_recovers_rectangles(device, order):
    boxes = random_boxes(50).double()
    boxes[:8, 4] = torch.arange(-4, 4).double() * math.pi / 2  # vertical text among them
    result = quad_to_box(to_corners(boxes)[:, order].to(device))
    torch.testing.assert_close(result.cpu(), canonicalize(boxes, "le90"))


def test_quad_to_box_follows_the_slides_on_a_trapezoid(device):
    quad = torch.tensor([[0, 0], [8, 6], [8, 10], [0, 2.0]], device=device)
    torch.testing.assert_close(quad_to_box(quad), quad.new_tensor([4, 4.5, 10, 2, math.atan2(7, 8)]))
