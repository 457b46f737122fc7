"""Polygons and hulls, beside shapely and OpenCV."""

import importlib
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rotated_ops as ops

from . import scenes
from .rows import Contender, Row, table, values_differ


def blobs(count: int, size: int, field: float, seed: int) -> Tensor:
    """Concave outlines, as of masks or curved text: three lobes and a little noise."""
    x, y, radius, phase = scenes.uniform(count, [0, 0, 15, 0], [field, field, 40, math.tau], seed)[:, None].unbind(-1)
    angles = phase + torch.arange(size) * (math.tau / size)
    noise = torch.rand(count, size, generator=torch.Generator().manual_seed(seed)) * min(0.3, 10 / size)
    radii = radius * (1 + 0.3 * (3 * angles + 5 * phase).sin() + noise)
    return torch.stack([x + radii * angles.cos(), y + radii * angles.sin()], dim=-1)


def point_sets(count: int, size: int, field: float) -> Tensor:
    spread = 15 * torch.randn(count, size, 2, generator=torch.Generator().manual_seed(0))
    return scenes.uniform(count, [0, 0], [field, field], 0)[:, None] + spread


def _shapely_iou(peer: str, a: Tensor, b: Tensor, aligned: bool) -> Contender | None:
    if peer != "shapely":
        return None
    lib = importlib.import_module(peer)
    first, second = (lib.polygons(polygons.double().numpy()) for polygons in (a, b))

    def ratios(own: Any, other: Any) -> Any:
        shared = lib.area(lib.intersection(own, other))
        return shared / (lib.area(own) + lib.area(other) - shared)

    def matrix() -> Any:
        out, (i, j) = np.zeros((len(first), len(second))), lib.STRtree(second).query(first)
        out[i, j] = ratios(first[i], second[j])
        return out

    return Contender(partial(ratios, first, second) if aligned else matrix)


def _hulls(peer: str, points: Tensor) -> Contender | None:
    if peer not in ("shapely", "cv2"):
        return None
    lib = importlib.import_module(peer)
    if peer == "cv2":
        return Contender(partial(lambda sets: [lib.convexHull(one) for one in sets], points.numpy()))
    return Contender(partial(lib.convex_hull, lib.multipoints(points.double().numpy())))


def _descend(function: Any, first: Tensor, second: Tensor) -> Tensor:
    first = first.detach().requires_grad_()
    return torch.autograd.grad(function(first, second).sum(), first)[0]


@table("polygons", "Polygons")
def polygons(device: str) -> Iterator[Row]:
    pairs = [(10, 14), (2000, 4), (2000, 14), (500, 100), (50, 1000), (4, 10_000)]
    jobs = [(f"{n:,} pairs of {p:,} vertices", blobs(n, p, 30, 0), blobs(n, p, 30, 1), True) for n, p in pairs]
    jobs.append(("300 × 300 of 14 vertices", blobs(300, 14, 1024, 0), blobs(300, 14, 1024, 1), False))
    hulls, quads = ops.convex_hull(point_sets(21_824, 9, 1024)), ops.to_corners(scenes.scattered(50))
    jobs.append(("RepPoints' 21,824 hulls × 50 quadrilaterals", hulls, quads, False))
    for name, a, b, aligned in jobs:
        ours = Contender(partial(ops.polygon_iou, a.to(device), b.to(device), aligned=aligned))
        peer = partial(_shapely_iou, a=a, b=b, aligned=aligned)
        yield Row(f"`polygon_iou`, {name}", ours, peer, values_differ, min_speedup=20 if a.numel() > 1000 else None)

    for count, size in (2000, 14), (50, 1000):
        iou, pair = partial(ops.polygon_iou, aligned=True), [blobs(count, size, 30, k).to(device) for k in (0, 1)]
        name = f"`polygon_iou` and its gradient, {count:,} pairs of {size:,} vertices"
        yield Row(
            name, Contender(partial(_descend, iou, *pair)), baseline=Contender(partial(iou, *pair), name="Forward")
        )

    for count, size in (10, 9), (21_824, 9), (100, 1000):
        points = point_sets(count, size, 1024)
        ours = Contender(partial(ops.convex_hull, points.to(device)))
        yield Row(
            f"`convex_hull`, {count:,} sets of {size:,}", ours, partial(_hulls, points=points), boxes=count * size
        )

    for count in 10, 2000:
        loss = ops.losses.convex_giou_loss
        pair = point_sets(count, 9, 30).to(device), ops.to_corners(scenes.scattered(count, field=30)).to(device)
        forward = Contender(partial(loss, *pair), name="Forward")
        name = f"`convex_giou_loss` and its gradient, {count:,} pairs"
        yield Row(name, Contender(partial(_descend, loss, *pair)), baseline=forward, boxes=count)
