"""ultralytics' rotated NMS, without its matrix."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ...functional.overlapping_pairs import overlapping_pairs

Similarity = Callable[[Tensor, Tensor], Tensor]

# ProbIoU makes dozens of temporaries, which stay in a CPU's cache at this many pairs.
_CHUNK_ON_CPU, _CHUNK_ELSEWHERE = 2**14, 2**21
# The best boxes go first and in small groups, since they remove most of the boxes that would make pairs later.
_FIRST_GROUP, _LARGEST_GROUP = 64, 1024


def unsigned(boxes: Tensor) -> Tensor:
    """ProbIoU squares the sides, so a model that was trained on it may predict negative ones."""
    return torch.cat([boxes[..., :2], boxes[..., 2:4].abs(), boxes[..., 4:]], dim=-1)


def _reach(boxes: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    """Scaled boxes that overlap wherever ProbIoU may exceed the threshold, and which boxes that does not hold for.

    ProbIoU is 1 - sqrt(1 - exp(-B)), where B is at least a quarter of the squared distance of the centres, measured in
    the summed covariances. So the ellipses of 2 sqrt(B) deviations meet, and a deviation is a side over sqrt(12).
    """
    distance = 1.02 * -math.log(threshold * (2 - threshold)) + 0.005  # with room for float32's rounding
    reach = unsigned(boxes)
    width, height = reach[:, 2], reach[:, 3]
    # Beyond these limits, ultralytics' epsilon and rounding decide its ProbIoU.
    is_ordinary = (width * height > 1) & (width < 100 * height) & (height < 100 * width) & (width + height < 1e6)
    is_ordinary &= reach.sum(1).isfinite()
    reach[:, 2:4] *= 4 * math.sqrt(distance / 12) * is_ordinary[:, None]
    return reach, ~is_ordinary


def fast_nms(boxes: Tensor, scores: Tensor, threshold: float, aligned: Similarity, matrix: Similarity) -> Tensor:
    """Drops each box whose ProbIoU with any better box, kept or not, exceeds the threshold.

    `aligned` and `matrix` are ultralytics' own two ProbIoUs. They decide every pair that could matter, so even a pair
    at the threshold comes out as it does there.
    """
    order = torch.argsort(scores, descending=True)  # not stable, as there
    boxes, ranks = boxes[order], torch.arange(len(boxes), device=boxes.device)
    chunk = _CHUNK_ON_CPU if boxes.is_cpu else _CHUNK_ELSEWHERE
    is_kept = torch.ones_like(ranks, dtype=torch.bool)
    reach, is_odd = _reach(boxes, threshold)

    start, size = 0, _FIRST_GROUP
    while start < len(boxes):
        remaining = ranks[start:][is_kept[start:]]
        rows, columns, _ = overlapping_pairs(reach[start : start + size], reach[remaining], mode="ios")
        better, worse = rows + start, remaining[columns]
        (in_order,) = torch.where(better < worse)
        for part in in_order.split(chunk):
            part = part[is_kept[worse[part]]]
            if len(part):
                first, second = boxes.index_select(0, better[part]), boxes.index_select(0, worse[part])
                is_kept[worse[part][aligned(first, second).flatten() > threshold]] = False
        start, size = start + size, min(4 * size, _LARGEST_GROUP)

    for odd in ranks[is_odd].split(max(16 * chunk // len(boxes), 1)) if is_odd.any() else ():
        is_kept &= ~((matrix(boxes[odd], boxes) > threshold) & (odd[:, None] < ranks)).any(0)
        is_kept[odd] &= ~((matrix(boxes, boxes[odd]) > threshold) & (ranks[:, None] < odd)).any(0)
    return order[is_kept]
