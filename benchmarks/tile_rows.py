"""Cutting large images into tiles, and merging the tiles' detections."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

import rotated_ops as ops
from rotated_ops import io

from . import peers, scenes, tile_accuracy
from .real_rows import DATA
from .rows import Contender, Row, only, table


def _merge_row(
    name: str,
    shapes: list[Tensor],
    scores: list[Tensor],
    windows: Tensor,
    labels: list[Tensor],
    *among: str,
    **targets: float,
) -> Row:
    """Without us, the job is a peer's NMS for each class, which joins no pieces. Moving its boxes is not timed."""
    corners = windows[:, :2].repeat_interleave(torch.tensor(list(map(len, shapes))), dim=0).to(shapes[0])
    moved, all_scores, all_labels = torch.cat(shapes), torch.cat(scores), torch.cat(labels)
    moved[..., :2] += corners if moved.ndim == 2 else corners[:, None]
    suppress, theirs = (ops.nms, peers.nms) if moved.ndim == 2 else (ops.quad_nms, peers.quad_nms)
    peer = partial(peers.for_each_label, theirs, shapes=moved, scores=all_scores, threshold=0.3, labels=all_labels)
    return Row(
        f"`merge_tiles`, {len(moved):,} {name} in {len(windows):,} tiles",
        Contender(partial(ops.merge_tiles, shapes, scores, windows, labels=labels)),
        only(peer, *among),
        baseline=Contender(partial(suppress, moved, all_scores, 0.3, labels=all_labels), name="Our NMS alone"),
        boxes=len(moved),
        **targets,
    )


@table("tiles", "Tiles")
def tiles(device: str) -> Iterator[Row]:
    yield Row("`tile_windows` of 20,000²", Contender(partial(ops.tile_windows, (20_000, 20_000), 1024, 200)))
    for objects in (2_000, 600_000):
        side = round(1024 * math.sqrt(objects / 200))
        boxes, windows = scenes.scattered(objects, 9, side).to(device), ops.tile_windows((side, side), 1024, 200)
        split = partial(ops.split_tiles, boxes, windows)
        yield Row(f"`split_tiles`, {objects:,} boxes into {len(windows):,} tiles", Contender(split))
        parts, generator = split(), torch.Generator().manual_seed(0)
        noise = [torch.randn(len(part.shapes), 6, generator=generator).to(device) for part in parts]
        spread = torch.tensor([1, 1, 0.5, 0.5, 0.02], device=device)
        found = [part.shapes + own[:, :5] * spread for part, own in zip(parts, noise, strict=True)]
        scores, labels = [own[:, 5].sigmoid() for own in noise], [part.indices % 5 for part in parts]
        among = peers.NAMES if objects < 10_000 else ()
        yield _merge_row("boxes", found, scores, windows, labels, *among, max_seconds=2)

    if DATA:
        results = io.read_labels(DATA / "dota/tiles", "dota")
        real = tile_accuracy.real_scenes(results, tile_accuracy.class_names(results))
        name, scene = max(real.items(), key=lambda item: sum(map(len, item[1].scores)))
        quads, scores, labels = (
            [torch.as_tensor(own, device=device) for own in column]
            for column in (scene.quads, scene.scores, scene.classes)
        )
        quads, scores, windows = (
            [own.float() for own in quads],
            [own.float() for own in scores],
            torch.tensor(scene.windows),
        )
        yield _merge_row(f"real quadrilaterals of DOTA's {name}", quads, scores, windows, labels, *peers.NAMES)
        boxes = list(map(ops.min_area_box, quads))
        yield _merge_row(f"real boxes of DOTA's {name}", boxes, scores, windows, labels, *peers.NAMES)
