"""Decides which detections of different tiles are views of one object.

Two tiles see the same pixels in the band that they share. So two views of one object agree in that band, however little
of the object each one holds, while two neighbours do not. Where tiles only touch, the band is the line between them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..boxes.measures import to_xyxy
from ..functional.box_iou import box_iou
from ..functional.overlapping_pairs import overlapping_pairs
from ._grouping import group_views

# A detector's piece may stop short of the border. Each side moves out by this share of the box, and then by pixels.
SLACK_SHARE, SLACK_PIXELS = 0.05, 2.0
# The least IoU within the band.
MIN_AGREEMENT = 0.3
# An unlinked piece is a scrap of a larger detection that covers more than this share of it.
MAX_COVERED = 0.5
_SLICES = 6
# Pairs a step, so that the slices stay in the cache.
_STEP = 2**14


class Views(NamedTuple):
    members: Tensor  # the indices of the detections that share their object with another
    group: Tensor  # the number of each one's object, from 0
    scraps: Tensor  # the indices of pieces that add nothing


def link_views(boxes: Tensor, classes: Tensor | None, tile: Tensor, windows: Tensor) -> Views:
    """Only detections at a border of their tile start a link. NMS is enough for the others."""
    grown = boxes.clone()
    for side in (grown[:, 2], grown[:, 3]):
        side.copy_((side * (1 + 2 * SLACK_SHARE) + 2 * SLACK_PIXELS).where(side > 0, 0))
    extent, frame = to_xyxy(grown), windows.index_select(0, tile)
    at_border = (extent[:, 0] < frame[:, 0]) | (extent[:, 1] < frame[:, 1])
    at_border |= (extent[:, 2] > frame[:, 2]) | (extent[:, 3] > frame[:, 3])
    pieces = at_border.nonzero()[:, 0]
    labels = None if classes is None else (classes, classes[pieces])
    other, rows, _ = overlapping_pairs(grown, grown[pieces], labels=labels)
    piece = pieces[rows]
    apart = tile[piece] != tile[other]
    piece, other = piece[apart], other[apart]

    once = ~at_border[other] | (piece < other)
    pairs = torch.stack([piece[once], other[once]])
    evidence = torch.cat([_evidence(own, boxes, grown, frame) for own in pairs.split(_STEP, dim=1)])
    linked = evidence > 0
    members, group = group_views(pairs[:, linked], evidence[linked], tile)

    at_border[members] = False
    area = boxes[:, 2] * boxes[:, 3]
    smaller = at_border[piece] & (area[piece] < area[other])
    piece, other = piece[smaller], other[smaller]
    return Views(members, group, piece[box_iou(boxes[piece], grown[other], mode="iof", aligned=True) > MAX_COVERED])


def _evidence(pairs: Tensor, *tables: Tensor) -> Tensor:
    """How much speaks for each of the (2, P) pairs being one object: the area on which they agree, and how well.

    It is 0 if they agree too little, both as they are and with the slack.
    """
    boxes, grown, frames = (table.index_select(0, pairs.flatten()).unflatten(0, pairs.shape) for table in tables)
    low, high = frames[0, :, :2].maximum(frames[1, :, :2]), frames[0, :, 2:].minimum(frames[1, :, 2:])
    pad = ((1 - (high - low)) / 2).clamp(0, 0.5)  # windows that only touch share a band of one pixel
    (strict, _), (slack, shared) = (_overlap_within(own, low - pad, high + pad) for own in (boxes, grown))
    return (shared * (strict + slack) ** 2).where(strict.maximum(slack) > MIN_AGREEMENT, 0)


def _overlap_within(pairs: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and the shared area of the parts of two boxes that lie in a band, from a few slices along the band."""
    lying = high[:, 0] - low[:, 0] > high[:, 1] - low[:, 1]

    def standing(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Swaps the axes where a band lies, so that every slice is a line of constant x."""
        return y.where(lying, x), x.where(lying, y)

    cx, cy, w, h, angle = pairs.permute(2, 0, 1).contiguous()
    (x, y), (cos, sin) = standing(cx, cy), standing(angle.cos(), angle.sin())
    (left, top), (right, bottom) = standing(*low.unbind(1)), standing(*high.unbind(1))
    reach = (w * cos.abs() + h * sin.abs()) / 2
    left, right = left.maximum((x - reach).amin(0)), right.minimum((x + reach).amax(0))
    step = (right - left).relu_() / _SLICES
    dx = (left - x) + step * (torch.arange(_SLICES, device=x.device).to(x)[:, None, None] + 0.5)

    # A point is in a box if |dx cos + dy sin| ≤ w / 2 and |dy cos - dx sin| ≤ h / 2.
    start, end = top, bottom
    for slope, offset, side in ((sin, -cos, w), (cos, sin, h)):
        slope = slope.abs().clamp(min=1e-12).copysign(slope)
        middle, half = dx * offset, (side / 2).copysign(slope)
        start, end = start.maximum(y.addcdiv(middle - half, slope)), end.minimum(y.addcdiv(middle + half, slope))
    shared = (end[:, 0].minimum(end[:, 1]) - start[:, 0].maximum(start[:, 1])).relu_().sum(0) * step
    union = (end - start).relu_().sum((0, 1)) * step - shared
    return (shared / union).where(union > 0, 0), shared
