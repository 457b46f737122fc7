"""Turns the detections of tiles into those of the whole image."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor
from typing_extensions import NamedTuple

from .._core.angles import nearest_spelling
from .._core.arrays import Array, ArrayLike, Data, like_inputs, to_tensors
from .._core.checks import check_same_device, check_shape, geometry_dtype
from .._core.items import BOUNDS, BOX, LABEL, NUMBER, Item
from ..boxes.measures import to_xyxy
from ..functional.min_area_box import min_area_box
from ..functional.nms import nms, quad_nms
from ..functional.to_corners import to_corners
from ._linking import link_views
from ._shapes import (
    as_boxes,
    check_shapes,
    check_windows,
    clip_to_windows,
    moved,
    positions_by_value,
    shaped_like,
    turned_like,
)

# That of DOTA's ResultMerge.py.
IOU_THRESHOLD = 0.3
# In radians. A piece that is turned further from its whole is taken to have a shape of its own, such as a corner.
_MAX_ANGLE_ERROR = 0.1


class MergedTiles(NamedTuple, Generic[Array]):
    """The K objects that :func:`merge_tiles` finds, from the best score down.

    Attributes:
        boxes: Boxes ``(K, 5)`` in the whole image's coordinates, or quadrilaterals ``(K, 4, 2)`` if those were given.
        scores: The best score that any tile gave each object.
        labels: Each object's class, or ``None`` if no classes were given.
    """

    boxes: Array
    scores: Array
    labels: Array | None


def merge_tiles(
    boxes: Sequence[ArrayLike[Array]],
    scores: Sequence[Data],
    windows: Data,
    *,
    labels: Sequence[Data] | None = None,
    iou_threshold: float = IOU_THRESHOLD,
) -> MergedTiles[Array]:
    """Merges the detections of overlapping tiles, so that each object of the whole image has one box.

    An object that some tile saw whole keeps that tile's box. The pieces of an object that no tile saw whole are lined
    up, and joined into the smallest box around them. Then :func:`nms` removes the remaining duplicates. Memory grows
    linearly with the number of detections. There is no gradient.

    Args:
        boxes: A list with each window's detections, in pixels from that window's top left corner. They are all boxes of
            shape ``(N, 5)``, or all quadrilaterals of shape ``(N, 4, 2)``. Run the detector's own NMS on them first.
        scores: A list with each window's scores, of shape ``(N,)``.
        windows: ``(left, top, right, bottom)`` of shape ``(T, 4)``, such as :func:`tile_windows` returns. They may
            differ in size, and need not form a grid.
        labels: A list with the classes of each window's detections, as numbers of shape ``(N,)``. Only detections of
            one class are joined or suppress each other.
        iou_threshold: In the last step, a box is removed if a better one overlaps it by more than this.

    Returns:
        :class:`MergedTiles`, which holds tensors if ``boxes`` does.

    Each of these two tiles sees a part of one long pier:

    >>> windows = torch.tensor([[0, 0, 100, 100], [80, 0, 180, 100]])
    >>> boxes = [torch.tensor([[60, 50, 80, 8, 0.0]]), torch.tensor([[35, 50, 70, 8, 0.0]])]
    >>> merge_tiles(boxes, [torch.tensor([0.8]), torch.tensor([0.9])], windows)
    MergedTiles(boxes=tensor([[ 85.,  50., 130.,   8.,   0.]]), scores=tensor([0.9000]), labels=None)
    """
    (frames,), _ = to_tensors(windows=(windows, BOUNDS))
    check_windows(frames)
    shapes, counts, any_tensor = _concatenate("boxes", boxes, BOX, len(frames))
    check_shapes("boxes", shapes)
    shapes = shapes.to(geometry_dtype(boxes=shapes))
    frames = frames.detach().to(shapes)

    def column(name: str, entries: Sequence[Data], item: Item) -> Tensor:
        values, own_counts, is_tensor = _concatenate(name, entries, item, len(frames))
        if is_tensor and any_tensor:
            check_same_device(boxes=shapes, **{name: values})
        check_shape(name, values, values.ndim == 1, "(N,) for each window")
        if own_counts != counts:
            index = next(index for index, count in enumerate(counts) if count != own_counts[index])
            raise ValueError(
                f"{name}[{index}]: expected one for each of {counts[index]} boxes, got {own_counts[index]}"
            )
        return values.to(shapes.device)

    all_scores = column("scores", scores, NUMBER)
    classes = None if labels is None else column("labels", labels, LABEL._replace(optional=False))
    tile = torch.repeat_interleave(torch.tensor(counts, dtype=torch.int64, device=shapes.device))
    merged, best = merge_objects(
        moved(shapes, frames[:, :2].index_select(0, tile)),
        all_scores,
        classes,
        tile,
        frames,
        iou_threshold=iou_threshold,
    )
    fields = merged, all_scores[best], None if classes is None else classes[best]
    return MergedTiles._make(field if field is None else like_inputs(field, any_tensor) for field in fields)


def _concatenate(name: str, entries: Any, item: Item, windows: int) -> tuple[Tensor, list[int], bool]:
    """All windows' entries as one tensor, the length of each, and whether any was a tensor."""
    if not hasattr(entries, "__len__") or len(entries) != windows:
        raise ValueError(f"{name}: expected a list with an entry for each of {windows} windows")
    # A scene may have 100,000 tiles, so plain tensors or arrays go through the adapter only once they are joined.
    if set(map(type, entries)) not in ({Tensor}, {np.ndarray}):
        entries, any_tensor = to_tensors(**{f"{name}[{index}]": (entry, item) for index, entry in enumerate(entries)})
    else:
        any_tensor = isinstance(entries[0], Tensor)
    try:
        counts = [entry.shape[0] for entry in entries]
        # An empty entry has no say in the shape or the dtype.
        filled = list(compress(entries, counts)) or list(entries[:1]) or [torch.empty(0, dtype=item.empty_dtype)]
        joined = torch.cat(filled).detach() if isinstance(filled[0], Tensor) else np.concatenate(filled)
    except (IndexError, RuntimeError, ValueError) as error:
        raise ValueError(f"{name}: expected an array for each window, all of one kind ({error})") from error
    return to_tensors(**{name: (joined, item)})[0][0], counts, any_tensor


def merge_objects(
    shapes: Tensor, scores: Tensor, classes: Tensor | None, tile: Tensor, windows: Tensor, *, iou_threshold: float
) -> tuple[Tensor, Tensor]:
    """Takes shapes in the image's coordinates. Returns the merged ones, and the index of the best view of each."""
    boxes = as_boxes(shapes)
    members, group, scraps = link_views(boxes, classes, tile, windows)
    groups = int(group.max()) + 1 if len(group) else 0
    # Best first, so that the least place in a group is its best view. The sort puts NaN first, so it is negated.
    order = (-scores[members].double()).argsort(stable=True)
    members, group = members[order], group[order]
    place = torch.arange(len(members), device=members.device)

    def least(values: Tensor) -> Tensor:
        index = group.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        return values.new_empty(groups, *values.shape[1:]).scatter_reduce_(0, index, values, "amin", include_self=False)

    # A view is complete if its window holds all that any window saw. Right and bottom are negated, to make them least.
    signs = windows.new_tensor([1, 1, -1, -1])
    visible, frame = clip_to_windows(boxes[members], windows, tile[members]), windows[tile[members]] * signs
    seen = least((to_xyxy(visible) * signs).maximum(frame))
    complete = least(place.where((frame <= seen[group]).all(dim=1), len(members)))
    best, is_joined = members[least(place)], complete == len(members)

    merged = shapes.clone()
    merged[best[~is_joined]] = shapes[members[complete[~is_joined]]]
    in_pieces = is_joined[group]
    joints = _join(visible[in_pieces], group[in_pieces])
    merged[best[is_joined]] = shaped_like(shapes, turned_like(joints, boxes[best[is_joined], 4]))

    remains = torch.ones_like(tile, dtype=torch.bool)
    remains[members] = remains[scraps] = False
    remains[best] = True
    rows = remains.nonzero()[:, 0]
    suppress, labels = quad_nms if shapes.ndim == 3 else nms, None if classes is None else classes[rows]
    kept = rows[suppress(merged.index_select(0, rows), scores[rows], iou_threshold, labels=labels)]
    return merged.index_select(0, kept), kept


def _join(pieces: Tensor, group: Tensor) -> Tensor:
    """The smallest box around each group of pieces, in the order of the groups' numbers."""
    ordered, order = group.sort(stable=True)
    sizes = ordered.unique_consecutive(return_counts=True)[1]
    pieces, starts = pieces[order], sizes.cumsum(0) - sizes
    joints = pieces.new_empty(len(sizes), 5)
    for size, rows in positions_by_value(sizes):
        own = pieces[starts[rows, None] + torch.arange(size, device=rows.device)]
        rough = min_area_box(to_corners(own).flatten(1, 2))
        # Long pieces whose angles are a little off would make a thin object twice as wide, so they are lined up first.
        _, _, turn = nearest_spelling(own[..., 2], own[..., 3], own[..., 4], rough[:, 4:])
        own[..., 4] -= turn.where(turn.abs() < _MAX_ANGLE_ERROR, 0)
        joints[rows] = min_area_box(to_corners(own).flatten(1, 2))
    return joints
