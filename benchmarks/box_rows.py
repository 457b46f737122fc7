"""The rows for the kernels on boxes alone."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import rotated_ops as ops
from rotated_ops._core import backends

from . import peers, scenes
from .rows import Contender, Row, indices_differ, only, table, values_differ

# Of one overlapping pair, counted in src/geometry/overlap.h.
PAIR_MULTIPLIES = 67
FAST_PEERS = ("mmcv", "detectron2", "torchvision", "powerboxes")


def overlap_row(name: str, a: Tensor, b: Tensor, among: tuple[str, ...] = FAST_PEERS, **targets: Any) -> Row:
    ours, peer = partial(ops.box_iou, a, b), only(partial(peers.iou_matrix, first=a, second=b), *among)
    work = {"boxes": max(len(a), len(b)), "multiplies": PAIR_MULTIPLIES * int((ours() > 0).sum())}
    return Row(f"{len(a):,} × {len(b):,}, {name}", Contender(ours), peer, values_differ, **work, **targets)


@table("iou", "`box_iou`")
def overlap(device: str) -> Iterator[Row]:
    def row(name: str, a: Tensor, b: Tensor, **options: Any) -> Row:
        return overlap_row(name, a.to(device), b.to(device), **options)

    gpu = device == "cuda"
    size = 8192 if gpu else 1000
    dense_gain = 25 if gpu else {"avx2": 30, "avx512": 60}.get(backends.usable_instruction_sets()[-1])
    spread = scenes.scattered(size), scenes.scattered(size, 1)
    yield row("scattered", *spread, among=peers.NAMES, min_speedup=45 if gpu else 4, near_limit=True)
    yield row("all overlapping", scenes.overlapping(size), scenes.overlapping(size, 1), min_speedup=dense_gain)
    yield row("mixed sizes", scenes.mixed_sizes(size), scenes.mixed_sizes(size, 1))
    yield row("scattered, float64", *(boxes.double() for boxes in spread))
    yield row("scattered, half", *(boxes.half() for boxes in spread))
    yield row("scattered", scenes.scattered(4000), scenes.scattered(4000, 1), among=("powerboxes",))
    yield row("anchors and objects", ops.generate_anchors((40, 50)), scenes.mixed_sizes(20))
    for rows, columns in ((100_000, 1), (1, 100_000), (100_000, 5)):
        yield row("scattered", scenes.scattered(rows), scenes.scattered(columns, 1))
    yield row("scattered", scenes.scattered(8, field=200), scenes.scattered(8, 1, field=200), among=peers.NAMES)
    for count in (10, 1000, 100_000):
        a, b = (scenes.overlapping(count, seed).to(device) for seed in (0, 1))
        ours, peer = Contender(partial(ops.box_iou, a, b, aligned=True)), partial(peers.iou_aligned, a=a, b=b)
        yield Row(
            f"{count:,} aligned pairs", ours, peer, values_differ, boxes=count, multiplies=PAIR_MULTIPLIES * count
        )


def nms_row(
    name: str,
    shapes: Tensor,
    scores: Tensor,
    threshold: float,
    labels: Tensor | None = None,
    among: tuple[str, ...] = FAST_PEERS,
    **targets: Any,
) -> Row:
    """Of boxes or quadrilaterals."""
    shapes, scores, labels = scenes.varied(shapes, scores, labels)
    function, theirs = (ops.nms, peers.nms) if shapes.ndim == 2 else (ops.quad_nms, peers.quad_nms)
    ours = Contender(partial(function, shapes, scores, threshold, labels=labels))
    peer = only(
        partial(peers.for_each_label, theirs, shapes=shapes, scores=scores, threshold=threshold, labels=labels), *among
    )
    return Row(f"{len(shapes):,} {name}, at {threshold}", ours, peer, indices_differ, boxes=len(shapes), **targets)


@table("quads", "Quadrilaterals")
def quadrilaterals(device: str) -> Iterator[Row]:
    gain = 5 if device == "cuda" else 10
    for name, scene, count in (
        ("scattered", scenes.scattered, 1000),
        ("all overlapping", scenes.overlapping, 300),
        ("all overlapping", scenes.overlapping, 8),
    ):
        a, b = (scenes.as_quads(scene(count, seed)).to(device) for seed in (0, 1))
        ours, peer = Contender(partial(ops.quad_iou, a, b)), partial(peers.quad_iou, first=a, second=b)
        yield Row(
            f"`quad_iou`, {count:,} × {count:,}, {name}",
            ours,
            peer,
            values_differ,
            boxes=count,
            min_speedup=gain if count > 8 else None,
        )
    for count, objects in ((2000, 50), (12_000, 200), (20, 4)):
        boxes, scores = scenes.detections(count, objects)
        quads, least = scenes.as_quads(boxes).to(device), gain if count > 20 else None
        yield nms_row(
            f"on {objects} objects, `quad_nms`", quads, scores.to(device), 0.5, among=peers.NAMES, min_speedup=least
        )


@table("fit", "`min_area_box`")
def fitting(device: str) -> Iterator[Row]:
    for sets, size in ((100_000, 4), (1000, 4), (10, 4), (10_000, 9), (100, 1000)):
        turn = scenes.uniform(sets * size, [0, 0.7], [2 * math.pi, 1], 3).reshape(sets, size, 2)
        points = (50 * turn[..., 1:] * torch.stack([2 * turn[..., 0].cos(), turn[..., 0].sin()], -1)).to(device)
        ours = Contender(partial(ops.min_area_box, points), lambda boxes: boxes[:, 2] * boxes[:, 3])
        peer, least = partial(peers.box_areas, points=points), 20 if sets == 100_000 else None
        yield Row(f"{sets:,} sets of {size:,} points", ours, peer, values_differ, boxes=sets, min_speedup=least)


@table("contours", "`min_area_box` of OpenCV's contours", cpu_only=True)
def contours(device: str) -> Iterator[Row]:
    for count in (10, 1000):
        sizes = scenes.uniform(count, [1.5], [6], 4)[:, 0].exp().long().tolist()
        turn = scenes.uniform(sum(sizes), [0, 0.9], [2 * math.pi, 1], 3)
        points = (200 + 90 * turn[:, 1:] * torch.stack([2 * turn[:, 0].cos(), turn[:, 0].sin()], -1)).int()
        sets = [part[:, None].numpy() for part in points.split(sizes)]
        ours = Contender(partial(ops.min_area_box, sets), lambda boxes: boxes[:, 2] * boxes[:, 3])
        peer = only(partial(peers.box_areas, points=sets), "cv2")
        yield Row(f"{count:,} contours of 4 to 400 points", ours, peer, values_differ, boxes=count)


def descend(loss: Callable[[Tensor, Tensor], Tensor], pred: Tensor, target: Tensor) -> Tensor:
    values = loss(pred, target)
    torch.autograd.grad(values.sum(), pred)
    return values


@table("loss", "Losses, forward and backward")
def losses(device: str) -> Iterator[Row]:
    for count in (10, 1000, 100_000):
        pred, target = (scenes.overlapping(count, seed).to(device) for seed in (0, 1))
        step = partial(descend, pred=pred.requires_grad_(), target=target)
        for name in ("iou_loss", "giou_loss", "diou_loss", "probiou_loss", "kld_loss", "gwd_loss"):
            loss = getattr(ops.losses, name)
            least = (30 if device == "cuda" else 0.25) if name == "iou_loss" and count >= 1000 else None
            yield Row(
                f"`{name}`, {count:,} pairs",
                Contender(partial(step, loss)),
                partial(peers.loss, name=name, step=step, device=device),
                values_differ,
                Contender(partial(loss, pred, target), name="Forward"),
                count,
                least,
                moved_bytes=3 * pred.nbytes,
            )


@table("match", "`match_anchors`, beside an IoU matrix and its maxima")
def matching(device: str) -> Iterator[Row]:
    for size, gt_count in (((40, 60), 50), ((60, 80), 2000)):
        anchors = ops.generate_anchors(size, device=device)
        gt = scenes.uniform(
            gt_count, [0, 0, 40, 10, -math.pi / 2], [16 * size[1], 16 * size[0], 400, 60, math.pi / 2], 5
        ).to(device)
        ours, peer = (
            Contender(partial(ops.match_anchors, anchors, gt)),
            partial(peers.best_overlaps, anchors=anchors, gt=gt),
        )
        yield Row(f"{len(anchors):,} anchors × {gt_count:,} gt", ours, peer, min_speedup=10, max_megabytes=50)
