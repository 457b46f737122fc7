"""The loss of a set of points, as the RepPoints detectors predict, against a quadrilateral."""

import torch
from torch import Tensor

from .._core.arrays import Array, ArrayLike, like_inputs, to_tensors
from .._core.checks import broadcast_batch, geometry_dtype
from .._core.items import QUAD
from ..functional.convex_hull import convex_hull
from ..functional.polygon_iou import POINT_SET, leading_sizes, polygon_iou
from ._reduction import Reduction, reduce


def convex_giou_loss(points: ArrayLike[Array], quads: ArrayLike[Array], reduction: Reduction = "none") -> Array:
    """:func:`giou_loss` between the convex hull of each set of points and a quadrilateral. It lies in [0, 2].

    Args:
        points: ``(x, y)`` of shape ``(..., P, 2)``, in any order. Only the vertices of their hull get a gradient.
        quads: Corners of shape ``(..., 4, 2)``. The leading dimensions broadcast with those of ``points``.
        reduction: ``"none"``, ``"mean"`` or ``"sum"``.

    >>> square = torch.tensor([[0.0, 0], [4, 0], [4, 4], [0, 4]])
    >>> convex_giou_loss(torch.tensor([[0.0, 0], [4, 0], [1, 1], [0, 4]]), square)
    tensor(0.5000)
    """
    (sets, corners), any_tensor = to_tensors(points=(points, POINT_SET), quads=(quads, QUAD))
    batch = broadcast_batch("points", leading_sizes("points", sets), "quads", QUAD.leading("quads", corners))
    dtype = geometry_dtype(points=sets, quads=corners)
    both = torch.cat([shapes.double().expand(*batch, -1, 2) for shapes in (sets, corners)], dim=-2)
    # The loss is the same at any place and scale, and near 1 no area overflows or loses digits.
    both = both - both[..., -1:, :].detach()
    both = both / both.detach().abs().amax((-2, -1), keepdim=True).clamp(min=torch.finfo(both.dtype).tiny)

    hull, quad = convex_hull(both[..., :-4, :]), both[..., -4:, :]
    # As everywhere, one whose sides cross counts as its hull. Only a concave one has a hull of fewer corners.
    untwisted = convex_hull(quad)
    target = torch.where((untwisted[..., 2:3, :] == untwisted[..., 3:, :]).all(-1, keepdim=True), quad, untwisted)
    iou = polygon_iou(hull, target, aligned=True)
    covered, around = (_area(hull) + _area(target).abs()) / (1 + iou), _area(convex_hull(both))
    # Equal shapes sit on a kink of the hull, where its one-sided slope would push them apart.
    counts = (around > covered) & (around > _NO_AREA) & (iou < 1)
    losses = 1 - iou + torch.where(counts, 1 - covered / around.where(counts, 1), 0)
    return like_inputs(reduce(losses.to(dtype), reduction), any_tensor)


_NO_AREA = 1e-14  # what rounding leaves of points on one line


def _area(polygon: Tensor) -> Tensor:
    x, y = polygon.unbind(-1)
    return (x * (y.roll(-1, -1) - y.roll(1, -1))).sum(-1) / 2
