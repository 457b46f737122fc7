"""The ops that avoid a matrix, as most of it would be zeros."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

import rotated_ops as ops

from . import scenes
from .rows import Contender, Row, table
from .ultralytics_rows import CLASSES, OBJECTS, SIDES


@table("pairs", "`overlapping_pairs`, `match_points` and `selection_targets`")
def sparse_ops(device: str) -> Iterator[Row]:
    def through_matrix(matrix: Callable[..., Tensor], a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        overlaps = matrix(a, b)
        rows, columns = overlaps.nonzero(as_tuple=True)
        return rows, columns, overlaps[rows, columns]

    for count, kind in ((10, "boxes"), (1000, "boxes"), (5000, "boxes"), (5000, "quadrilaterals"), (10**6, "boxes")):
        a, b = (scenes.scattered(count, seed, field=50 * count**0.5) for seed in (0, 1))
        a, b = (side.to(device) if kind == "boxes" else scenes.as_quads(side).to(device) for side in (a, b))
        dense = partial(through_matrix, ops.box_iou if kind == "boxes" else ops.quad_iou, a, b)
        baseline = Contender(dense, name="The matrix and `nonzero`") if count < 10_000 else None
        yield Row(f"{count:,} × {count:,} {kind}", Contender(partial(ops.overlapping_pairs, a, b)), baseline=baseline)

    grids = [(torch.cartesian_prod(*[torch.arange(side)] * 2) + 0.5) * (1024 / side) for side in SIDES]
    points = torch.cat(grids).to(device)
    boxes = torch.cat([points, scenes.scattered(len(points), 1)[:, 2:].to(device)], dim=1)
    scores = scenes.uniform(len(points), [0] * CLASSES, [1] * CLASSES, 2).to(device)
    for count in (10, OBJECTS):
        gt, labels = scenes.scattered(count).to(device), torch.arange(count, device=device) % CLASSES
        ours = Contender(partial(ops.match_points, points, boxes, scores, gt, labels))
        matrix = Contender(partial(ops.box_iou, gt, boxes), name="`box_iou` alone")
        yield Row(f"`match_points`, {len(points):,} points × {count} objects", ours, baseline=matrix)

    strides, gt = (4, 8, 16, 32), scenes.scattered(1000).to(device)
    ours = Contender(partial(ops.selection_targets, gt, [(1024 // stride,) * 2 for stride in strides], strides))
    yield Row("`selection_targets`, 1,000 objects on four levels of 1,024²", ours, max_megabytes=50)
