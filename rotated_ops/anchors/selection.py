"""AS-RPN: each cell predicts whether it has an anchor, and that anchor's angle and shape."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Generic

import torch
from torch import Tensor
from typing_extensions import NamedTuple

from .._core.arrays import Array, ArrayLike, like_inputs, to_boxes, to_tensors
from .._core.checks import check_shape, geometry_dtype, positive_number, real_number, whole_number, whole_pair
from .._core.items import BOX, NUMBER
from ..boxes.conventions import canonicalize
from ..boxes.transforms import enlarge
from ..functional.points_in_boxes import points_in_boxes
from .coding import MAX_LOG_SCALE
from .grid import cell_centres


class AnchorMaps(NamedTuple, Generic[Array]):
    """The three branches on one level of a pyramid, or their targets."""

    location: Array
    """``(..., H, W)``. As a target: 1 in a gt's centre, -1 in the ignored ring, 0 outside."""
    angle: Array
    """``(..., H, W)``: the long side's angle / π + 1/2, in [0, 1)."""
    shape: Array
    """``(..., 2, H, W)``: the logarithms of the long and the short side over stride × scale."""


class SelectedAnchors(NamedTuple, Generic[Array]):
    boxes: Array
    """``(K, 5)``, in the order of their cells."""
    scores: Array
    """``(K,)``."""
    cells: Array
    """``(K, D)``: each one's leading indices, row and column."""


def selection_targets(
    gt: ArrayLike[Array],
    feature_sizes: Sequence[Sequence[int]],
    strides: Sequence[float],
    *,
    scale: float = 8,
    center: float = 0.2,
    ignore: float = 0.5,
) -> list[AnchorMaps[Array]]:
    """The location, angle and shape targets on each level of a pyramid. Angle and shape are 0 off the centres.

    A gt belongs to the level whose stride × scale is nearest its √(w h), by ratio. There, its centre is positive: the
    cells in the gt scaled by ``center``, and always the cell nearest its middle. The gt scaled by ``ignore`` is
    ignored, on the two neighbouring levels too. Where centres overlap, a middle cell wins, and then the smaller gt.

    Args:
        gt: Shape ``(..., G, 5)``. Pad a batch with zeros: boxes that are empty or not finite are left out.
        feature_sizes: Each level's ``(H, W)``.
        strides: Each level's, rising.

    Memory grows with a level's cells times G.

    >>> (targets,) = selection_targets([[40, 24, 80, 20, 0.0]], [(3, 5)], [16])
    >>> targets.location.tolist()
    [[0, 0, 0, 0, 0], [0, -1, 1, -1, 0], [0, 0, 0, 0, 0]]
    """
    strides, scale = [positive_number("strides", stride) for stride in strides], positive_number("scale", scale)
    if len(strides) != len(feature_sizes) or any(finer >= coarser for finer, coarser in pairwise(strides)):
        raise ValueError(f"strides: expected a rising one for each of {len(feature_sizes)} levels, got {strides}")
    center, ignore = positive_number("center", center), positive_number("ignore", ignore)
    boxes, any_tensor = to_boxes(gt, "gt")
    BOX.leading("gt", boxes, "..., G")
    # An empty box goes first. Cells that no gt claims point at it.
    boxes = canonicalize(torch.nn.functional.pad(boxes.detach(), (0, 0, 1, 0)), "le90")
    solid = (boxes[..., 3] > 0) & boxes.isfinite().all(-1)
    boxes = boxes.where(solid[..., None], 0)
    areas = boxes[..., 2] * boxes[..., 3]
    levels = sum((areas >= scale**2 * finer * coarser for finer, coarser in pairwise(strides)), torch.zeros_like(areas))
    # Smaller boxes have higher priorities, from 1 up.
    priority = areas.argsort(dim=-1, descending=True, stable=True).argsort(dim=-1).int() + 1

    targets = []
    for level, (size, stride) in enumerate(zip(feature_sizes, strides, strict=True)):
        height, width = whole_pair("feature_sizes", size, minimum=1)
        centres = cell_centres(size, stride, boxes.dtype, boxes.device)
        own, near = solid & (levels == level), solid & ((levels - level).abs() <= 1)
        column, row = ((boxes[..., k] / stride).floor().clamp(0, n - 1).long() for k, n in enumerate((width, height)))
        is_middle = torch.arange(height * width, device=boxes.device)[:, None] == (row * width + column).unsqueeze(-2)
        claims = torch.where(points_in_boxes(centres, enlarge(boxes, center)), (priority * own).unsqueeze(-2), 0)
        claims = torch.where(is_middle, ((priority + boxes.shape[-2]) * own).unsqueeze(-2), claims)
        claim, winner = claims.max(dim=-1)
        ring = (points_in_boxes(centres, enlarge(boxes, ignore)) & near.unsqueeze(-2)).any(-1)

        positive = claim > 0
        _, _, w, h, angle = boxes.gather(-2, winner[..., None].expand(*winner.shape, 5)).unbind(-1)
        shape = torch.stack([w, h], dim=-2).log() - math.log(stride * scale)
        angle = angle / math.pi + 0.5
        maps = (
            torch.where(positive, 1, -ring.long()),
            angle.where(positive & (angle < 1), 0),
            shape.where(positive.unsqueeze(-2), 0),
        )
        targets.append(AnchorMaps(*(like_inputs(m.unflatten(-1, (height, width)), any_tensor) for m in maps)))
    return targets


def as_maps(location: Tensor, angle: Tensor, shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Checks the three branches, and drops the single channel that a convolution leaves on the first two."""
    check_shape("shape", shape, shape.ndim >= 3 and shape.shape[-3] == 2, "(..., 2, H, W)")
    size, dtype = shape.shape[:-3] + shape.shape[-2:], geometry_dtype(angle=angle, shape=shape)
    if location.dtype != torch.int64:  # a target's -1, 0 and 1 need no float64
        dtype = torch.promote_types(dtype, geometry_dtype(location=location))
    location, angle = (m.squeeze(-3) if m.ndim == shape.ndim else m for m in (location, angle))
    for name, values in (("location", location), ("angle", angle)):
        if values.shape != size:
            check_shape(name, values, False, str(tuple(size)))
    return location.to(dtype), angle.to(dtype), shape.to(dtype)


def select_anchors(
    location: ArrayLike[Array],
    angle: ArrayLike[Array],
    shape: ArrayLike[Array],
    stride: float,
    *,
    threshold: float = 0.05,
    max_anchors: int | None = None,
    scale: float = 8,
) -> SelectedAnchors[Array]:
    """An anchor on each cell of one level whose location probability exceeds the threshold.

    The maps are as in :class:`AnchorMaps`; ``location`` and ``angle`` may also be ``(..., 1, H, W)``. The result is
    differentiable in all three.

    Args:
        location: Probabilities, not logits.
        max_anchors: Keep only this many of the most probable in each image.

    >>> (targets,) = selection_targets([[40, 24, 80, 20, 0.3]], [(3, 5)], [16])
    >>> select_anchors(*targets, stride=16).boxes.round(3)
    array([[40. , 24. , 80. , 20. ,  0.3]])
    """
    stride, scale = positive_number("stride", stride), positive_number("scale", scale)
    tensors, any_tensor = to_tensors(location=(location, NUMBER), angle=(angle, NUMBER), shape=(shape, NUMBER))
    scores, angles, shapes = as_maps(*tensors)
    chosen = scores > real_number("threshold", threshold)
    if max_anchors is not None:
        ranks = (
            scores.where(chosen, -math.inf).flatten(-2).argsort(dim=-1, descending=True, stable=True).argsort(dim=-1)
        )
        chosen = chosen & (ranks.reshape(chosen.shape) < whole_number("max_anchors", max_anchors, 0))
    cells = chosen.nonzero()
    index = cells.unbind(1)
    sides = shapes.movedim(-3, -1)[index].clamp(max=MAX_LOG_SCALE).exp() * (stride * scale)
    centres = (cells[:, -2:].flip(1).to(sides.dtype) + 0.5) * stride
    boxes = torch.cat([centres, sides, (angles[index][:, None] - 0.5) * math.pi], dim=1)
    return SelectedAnchors(*(like_inputs(part, any_tensor) for part in (boxes, scores[index], cells)))
