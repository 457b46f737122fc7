"""mmcv's ops on sets of points, which the RepPoints detectors use."""

import math

import torch
from torch import Tensor

from ... import convex_hull, min_area_box, points_in_quads, polygon_iou, to_corners
from ...losses import convex_giou_loss
from ._arguments import as_points


def convex_iou(pointsets: Tensor, polygons: Tensor) -> Tensor:
    """The ``(N, M)`` IoUs of the hulls of ``(N, 18)`` sets of nine points with ``(M, 8)`` quadrilaterals."""
    return polygon_iou(convex_hull(as_points("pointsets", pointsets, 9)), as_points("polygons", polygons))


def convex_giou(pointsets: Tensor, polygons: Tensor) -> tuple[Tensor, Tensor]:
    """The GIoU of each of ``(N, 18)`` sets with its quadrilateral from ``(N, 8)``, and its gradient by the set."""
    # mmrotate calls this inside an autograd function, where gradients are off.
    with torch.inference_mode(False), torch.enable_grad():
        points = as_points("pointsets", pointsets, 9).clone().requires_grad_()
        giou = 1 - convex_giou_loss(points, as_points("polygons", polygons))
        (gradient,) = torch.autograd.grad(giou.sum(), points)
    return giou.detach(), gradient.flatten(1)


def min_area_polygons(pointsets: Tensor) -> Tensor:
    """The ``(N, 8)`` corners of the smallest box around each set of nine points, from ``(N, 18)``.

    With the box's angle written in [0, π/2), they run counter-clockwise on screen from its top right corner.
    """
    boxes = min_area_box(as_points("pointsets", pointsets, 9))
    corners = to_corners(boxes)
    # The angle is in [-π/2, π/2). A negative one needs a quarter turn, which makes the next corner the top right.
    turned = (boxes[:, 4] < 0) | (boxes[:, 4] >= math.pi / 2)
    return torch.where(turned[:, None, None], corners[:, [2, 1, 0, 3]], corners[:, [1, 0, 3, 2]]).flatten(1)


def points_in_polygons(points: Tensor, polygons: Tensor) -> Tensor:
    """Which of ``(P, 2)`` points lie in which of ``(N, 8)`` quadrilaterals, as ``(P, N)`` ones and zeros in float32.

    A point on an outline gets mmcv's answer, which depends on the side and on the order of the corners.
    :func:`rotated_ops.points_in_quads` counts every such point as inside.
    """
    quads = as_points("polygons", polygons)
    in_or_on = points_in_quads(points, quads)
    rows, columns = in_or_on.nonzero(as_tuple=True)
    flags = torch.zeros_like(in_or_on, dtype=torch.float32)
    flags[rows, columns] = _crossings(points.detach()[rows].float(), quads[columns].float()) % 2
    return flags


def _crossings(points: Tensor, quads: Tensor) -> Tensor:
    """How many sides a ray to the right of each point crosses, up to the first side that the point lies on."""
    ends, points = quads.roll(1, dims=1), points[:, None]
    (x, y), (from_x, from_y), (to_x, to_y) = points.unbind(-1), quads.unbind(-1), ends.unbind(-1)
    spans, meets_at = (from_y < y) != (to_y < y), from_x + (y - from_y) * (to_x - from_x) / (to_y - from_y)
    on_side = (spans & (meets_at == x)) | (points == quads).all(-1) | (points == ends).all(-1)
    return (spans & (meets_at > x) & (on_side.cumsum(1) == 0)).sum(1, dtype=torch.float32)


def chamfer_distance(xyz1: Tensor, xyz2: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For ``(B, N, 2)`` and ``(B, M, 2)`` points, each one's squared distance to the nearest in the other set.

    It returns the distances of the first set and of the second, and then the indices of those nearest points.
    """
    # A product of matrices would lose the digits of near points.
    table = torch.cdist(xyz1.detach(), xyz2.detach(), compute_mode="donot_use_mm_for_euclid_dist")
    nearest1, nearest2 = table.argmin(2), table.argmin(1)
    distances1 = (xyz1 - xyz2.take_along_dim(nearest1[..., None], 1)).square().sum(-1)
    distances2 = (xyz2 - xyz1.take_along_dim(nearest2[..., None], 1)).square().sum(-1)
    return distances1, distances2, nearest1.int(), nearest2.int()
