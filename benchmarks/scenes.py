"""Seeded inputs."""

import math

import torch
from torch import Tensor

import rotated_ops as ops


class Variant:
    """Which of a table's sets of inputs is being made. Each has other seeds, and the timer goes round them."""

    number = 0
    was_asked = False

    @classmethod
    def generator(cls, seed: int) -> torch.Generator:
        cls.was_asked = True
        return torch.Generator().manual_seed(seed + 1000 * cls.number)


def varied(shapes: Tensor, *columns: Tensor | None) -> list[Tensor | None]:
    """For boxes or quadrilaterals that have no seed: the same scene, mirrored, and in another order."""
    order = torch.randperm(len(shapes), generator=Variant.generator(0)).to(shapes.device)
    if not Variant.number:
        return [shapes, *columns]
    x, y = 1 - Variant.number % 2 * 2, 1 - Variant.number // 2 % 2 * 2
    signs = shapes.new_tensor([x, y, 1, 1, x * y] if shapes.ndim == 2 else [x, y])
    return [(shapes * signs)[order], *(column if column is None else column[order] for column in columns)]


def uniform(count: int, low: list[float], high: list[float], seed: int) -> Tensor:
    share = torch.rand(count, len(low), generator=Variant.generator(seed))
    return torch.lerp(torch.tensor(low, dtype=torch.float32), torch.tensor(high, dtype=torch.float32), share)


def scattered(count: int, seed: int = 0, field: float = 1024) -> Tensor:
    """Sides of 8 to 80. In the default field, about 1% of pairs overlap."""
    return uniform(count, [0, 0, 8, 8, -math.pi / 2], [field, field, 80, 80, math.pi / 2], seed)


def overlapping(count: int, seed: int = 0) -> Tensor:
    return uniform(count, [100, 100, 40, 40, -math.pi / 2], [120, 120, 120, 120, math.pi / 2], seed)


def mixed_sizes(count: int, seed: int = 0) -> Tensor:
    boxes = uniform(count, [0, 0, 1, 1, -math.pi], [1024, 1024, 6.5, 6.5, math.pi], seed)
    boxes[:, 2:4] = boxes[:, 2:4].exp()
    return boxes


def detections(count: int, objects: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Jittered copies of objects, at 200 objects for each 1024 × 1024, and their distinct scores."""
    generator = Variant.generator(seed + 1)
    boxes = scattered(objects, seed, field=1024 * math.sqrt(objects / 200))[torch.arange(count) % objects]
    noise = torch.randn(count, 5, generator=generator) * 0.1
    boxes[:, :2] += noise[:, :2] * boxes[:, 2:4].amin(1, keepdim=True)
    boxes[:, 2:4] *= noise[:, 2:4].exp()
    boxes[:, 4] += noise[:, 4]
    return boxes[torch.randperm(count, generator=generator)], (1 + torch.randperm(count, generator=generator)) / count


def as_quads(boxes: Tensor) -> Tensor:
    """Their corners, each moved a little."""
    return ops.to_corners(boxes) + uniform(4 * len(boxes), [-1, -1], [1, 1], 3).view(-1, 4, 2)


def regions(count: int, images: int, height: int, width: int, longest: float) -> Tensor:
    """RoIs in cells."""
    rois = uniform(count, [0, 0, 0, 4, 4, -math.pi / 2], [1, width, height, longest, longest / 2, math.pi / 2], 2)
    rois[:, 0] = torch.arange(count) * images // count
    return rois


def text_segments(count: int) -> tuple[Tensor, Tensor]:
    """Lines of five overlapping segments at equal density, shuffled, and their scores."""
    field = 100 * math.sqrt(count)
    boxes = uniform(count // 5, [0, 0, 60, 20, -math.pi / 2], [field, field, 60, 20, math.pi / 2], 6).repeat_interleave(
        5, 0
    )
    boxes[:, :2] += 45 * (torch.arange(count) % 5)[:, None] * torch.stack([boxes[:, 4].cos(), boxes[:, 4].sin()], 1)
    boxes += uniform(count, [-1, -1, -3, -1, -0.04], [1, 1, 3, 1, 0.04], 7)
    scores = uniform(count, [0], [1], 8)[:, 0]
    return boxes[scores.argsort()], scores
