"""The ops on upright 3D boxes."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

import rotated_ops as ops

from . import scenes
from .rows import Contender, Row, table

FOOTPRINT = [0, 1, 3, 4, 6]


def cars(count: int, seed: int, reach: float) -> Tensor:
    return scenes.uniform(count, [-reach, -reach, -1.5, 3, 1.5, 1.4, -3], [reach, reach, 0, 5, 2, 2, 3], seed)


def scan(beams: int = 64, steps: int = 1875) -> Tensor:
    """The points of a turning sensor, one beam after another."""
    turn = torch.linspace(0, 2 * math.pi, steps).repeat(beams)
    distance, z = scenes.uniform(beams * steps, [0.9, -2], [1.1, 1], 4).unbind(1)
    distance = distance * torch.logspace(0.6, 1.7, beams).repeat_interleave(steps)
    return torch.stack([distance * turn.cos(), distance * turn.sin(), z], dim=1)


@table("lidar", "3D boxes")
def lidar(device: str) -> Iterator[Row]:
    for count, reach, name in ((10, 5, "near"), (1000, 40, "scattered"), (1000, 1, "piled"), (7000, 40, "scattered")):
        a, b = (cars(count, seed, reach).to(device) for seed in (0, 1))
        flat = Contender(partial(ops.box_iou, a[:, FOOTPRINT], b[:, FOOTPRINT]), name="`box_iou`")
        ours, limit = Contender(partial(ops.box3d_iou, a, b)), math.ceil(4e-6 * count**2) + 5
        yield Row(
            f"`box3d_iou`, {count:,} × {count:,}, {name}", ours, baseline=flat, min_speedup=0.5, max_megabytes=limit
        )

    boxes, points = cars(100, 0, 40).to(device), scan().to(device)
    shuffled = points[torch.randperm(len(points), generator=torch.Generator().manual_seed(0))]
    for order, cloud in (("in scan order", points), ("shuffled", shuffled)):
        flat = Contender(partial(ops.points_in_boxes, cloud[:, :2], boxes[:, FOOTPRINT]), name="`points_in_boxes`")
        for first in (False, True):
            name = f"`points_in_boxes3d`, {len(cloud):,} points {order} × {len(boxes)}{', `first=True`' * first}"
            yield Row(name, Contender(partial(ops.points_in_boxes3d, cloud, boxes, first=first)), baseline=flat)

    for count in (10, 100_000):
        boxes = cars(count, 0, 40).to(device)
        flat = Contender(partial(ops.to_corners, boxes[:, FOOTPRINT]), name="`to_corners`")
        yield Row(f"`box3d_corners`, {count:,}", Contender(partial(ops.box3d_corners, boxes)), baseline=flat)
