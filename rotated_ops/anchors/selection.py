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
from .._core.exportable import stable_argsort
from .._core.items import BOX, NUMBER
from ..boxes.conventions import canonicalize
from ..boxes.transforms import enlarge
from ..functional.points_in_boxes3d import points_in_boxes3d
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
    """The K anchors that :func:`select_anchors` chooses."""

    boxes: Array
    """``(K, 5)``, in the order of their cells."""
    scores: Array
    """``(K,)``: the probability of each."""
    cells: Array
    """``(K, D)``: where each lies in ``location``, as its batch indices, its row and its column."""


def selection_targets(
    gt: ArrayLike[Array],
    feature_sizes: Sequence[Sequence[int]],
    strides: Sequence[float],
    *,
    scale: float = 8,
    center: float = 0.2,
    ignore: float = 0.5,
) -> list[AnchorMaps[Array]]:
    """The targets for AS-RPN's location, angle and shape branches, on each level of a feature pyramid.

    An object belongs to the level whose stride × scale is nearest to its √(w h), by ratio. On that level, the cells in
    its core are positive, and so is the cell that holds its middle, however small the object. The cells of a wider
    region are ignored, on the two neighbouring levels too. A cell that several objects claim goes to one whose middle
    it holds, and otherwise to the smallest. Memory grows with the cells plus the objects, not with their product.

    Args:
        gt: The objects, of shape ``(..., G, 5)``. Pad a batch with zeros: boxes that are empty or not finite are left
            out.
        feature_sizes: The ``(H, W)`` of each level.
        strides: The pixels from one cell to the next on each level, in rising order.
        scale: A level suits objects of this many strides in size.
        center: An object's core is the object with both sides multiplied by this.
        ignore: The same factor for the region that is ignored.

    Returns:
        The :class:`AnchorMaps` of each level. Angle and shape are 0 on cells that are not positive.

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
    # With one more, empty box, an image without objects is no special case.
    boxes = canonicalize(torch.nn.functional.pad(boxes.detach(), (0, 0, 1, 0)), "le90")
    boxes = boxes.where(((boxes[..., 3] > 0) & boxes.isfinite().all(-1))[..., None], 0)
    # The smallest go first, as the first gt that claims a cell gets it.
    order = stable_argsort(boxes[..., 2] * boxes[..., 3], descending=True).flip(-1)
    boxes = _take(boxes, order)
    areas, count = boxes[..., 2] * boxes[..., 3], boxes.shape[-2]
    levels = sum((areas >= scale**2 * finer * coarser for finer, coarser in pairwise(strides)), torch.zeros_like(areas))
    solid, places = boxes[..., 3] > 0, torch.arange(count, device=boxes.device)
    cores, rings = enlarge(boxes, center), enlarge(boxes, ignore)

    targets: list[AnchorMaps[Array]] = []
    for level, (size, stride) in enumerate(zip(feature_sizes, strides, strict=True)):
        height, width = whole_pair("feature_sizes", size, minimum=1)
        centres = cell_centres(size, stride, boxes.dtype, boxes.device)
        own, near = solid & (levels == level), solid & ((levels - level).abs() <= 1)
        winner, ring = _first_holder(centres, cores, own), _first_holder(centres, rings, near) >= 0
        column, row = ((boxes[..., k] / stride).floor().clamp(0, n - 1).long() for k, n in enumerate((width, height)))
        middle = torch.full_like(winner, count).scatter_reduce(
            -1, row * width + column, places.where(own, count), "amin"
        )
        winner = middle.where(middle < count, winner)

        positive = winner >= 0
        _, _, w, h, angle = _take(boxes, winner.clamp(min=0)).unbind(-1)
        shape = torch.stack([w, h], dim=-2).log() - math.log(stride * scale)
        angle = angle / math.pi + 0.5
        maps = (
            torch.where(positive, 1, -ring.long()),
            angle.where(positive & (angle < 1), 0),
            shape.where(positive.unsqueeze(-2), 0),
        )
        targets.append(AnchorMaps(*(like_inputs(m.unflatten(-1, (height, width)), any_tensor) for m in maps)))
    return targets


def _take(boxes: Tensor, indices: Tensor) -> Tensor:
    return boxes.gather(-2, indices[..., None].expand(*indices.shape, *BOX.fields))


def _first_holder(points: Tensor, boxes: Tensor, takes_part: Tensor) -> Tensor:
    """For each point, the first box that holds it, or -1. The op for 3D boxes finds that without a matrix."""
    x, y, w, h, angle = boxes.unbind(-1)
    slabs = torch.stack([x, y, torch.zeros_like(x), w, h, takes_part.to(x.dtype), angle], dim=-1)
    return points_in_boxes3d(torch.nn.functional.pad(points, (0, 1)), slabs, first=True)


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
    """Turns AS-RPN's predictions for one level into anchors, one for each cell that probably holds an object.

    The result is differentiable in all three maps. :class:`AnchorMaps` says what their values mean.

    Args:
        location: Each cell's probability, not its logit, of shape ``(..., H, W)`` or ``(..., 1, H, W)``.
        angle: Each cell's angle, shaped like ``location``.
        shape: Each cell's two sides, of shape ``(..., 2, H, W)``.
        stride: The pixels from one cell to the next.
        threshold: A cell gets an anchor if its probability is greater than this.
        max_anchors: If given, each image keeps only this many of its most probable cells.
        scale: The value that :func:`selection_targets` was given in training.

    >>> (targets,) = selection_targets([[40, 24, 80, 20, 0.3]], [(3, 5)], [16])
    >>> select_anchors(*targets, stride=16).boxes.round(3)
    array([[40. , 24. , 80. , 20. ,  0.3]])
    """
    stride, scale = positive_number("stride", stride), positive_number("scale", scale)
    tensors, any_tensor = to_tensors(location=(location, NUMBER), angle=(angle, NUMBER), shape=(shape, NUMBER))
    scores, angles, shapes = as_maps(*tensors)
    chosen = scores > real_number("threshold", threshold)
    if max_anchors is not None:
        ranks = stable_argsort(scores.where(chosen, -math.inf).flatten(-2), descending=True).argsort(dim=-1)
        chosen = chosen & (ranks.reshape(chosen.shape) < whole_number("max_anchors", max_anchors, 0))
    cells = chosen.nonzero()
    index = cells.unbind(1)
    sides = shapes.movedim(-3, -1)[index].clamp(max=MAX_LOG_SCALE).exp() * (stride * scale)
    centres = (cells[:, -2:].flip(1).to(sides.dtype) + 0.5) * stride
    boxes = torch.cat([centres, sides, (angles[index][:, None] - 0.5) * math.pi], dim=1)
    return SelectedAnchors(*(like_inputs(part, any_tensor) for part in (boxes, scores[index], cells)))
