"""The rows for ops on boxes alone."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

import rotated_ops as ops
from rotated_ops._native import backends

from . import peers, scenes
from .peers import Contender
from .rows import Row, indices_differ, values_differ


def overlap(device: str) -> Iterator[Row]:
    def row(name: str, a: Tensor, b: Tensor, numpy: bool = False, **target: float | None) -> Row:
        a, b = a.to(device), b.to(device)
        call = partial(ops.box_iou, *((a.numpy(), b.numpy()) if numpy else (a, b)))
        name = f"{len(a):,} × {len(b):,}, {name}"
        return Row(name, Contender(call), partial(peers.iou_matrix, first=a, second=b), values_differ, **target)

    gpu = device == "cuda"
    size = 8192 if gpu else 1000
    dense_floor = 20 if gpu else {"avx2": 30, "avx512": 60}.get(backends.usable_instruction_sets()[-1])
    spread = scenes.scattered(size), scenes.scattered(size, 1)
    small = scenes.scattered(8, field=200), scenes.scattered(8, 1, field=200)
    yield row("scattered", *spread, floor=30 if gpu else 4)
    yield row("all overlapping", scenes.overlapping(size), scenes.overlapping(size, 1), floor=dense_floor)
    yield row("mixed sizes", scenes.mixed_sizes(size), scenes.mixed_sizes(size, 1))
    yield row("scattered", scenes.scattered(100_000), scenes.scattered(5, 1))
    yield row("scattered", scenes.scattered(5), scenes.scattered(100_000, 1))
    yield row("tensors", *small, max_lag=15e-6)
    if not gpu:
        yield row("NumPy", *small, numpy=True)
        yield row("scattered, NumPy float64", *(boxes.double() for boxes in spread), numpy=True)
    a, b = (scenes.overlapping(100_000, seed).to(device) for seed in (0, 1))
    aligned = Contender(partial(ops.box_iou, a, b, aligned=True))
    yield Row("100,000 aligned pairs", aligned, partial(peers.iou_aligned, a=a, b=b), values_differ)


def suppression(device: str) -> Iterator[Row]:
    def row(name: str, boxes: Tensor, scores: Tensor, threshold: float, numpy: bool = False, **target: float) -> Row:
        boxes, scores = boxes.to(device), scores.to(device)
        call = partial(ops.nms, *((boxes.numpy(), scores.numpy()) if numpy else (boxes, scores)), threshold)
        peer = partial(peers.nms, boxes=boxes, scores=scores, threshold=threshold)
        return Row(f"{len(boxes):,} {name}, at {threshold}", Contender(call), peer, indices_differ, **target)

    gpu = device == "cuda"
    boxes, scores = scenes.detections(2000, 50)
    yield row("on 50 objects", boxes, scores, 0.5, floor=6 if gpu else 5)
    yield row("on 200 objects", *scenes.detections(12_000, 200), 0.7, floor=30 if gpu else 20)
    yield row("scattered", scenes.scattered(2000), scores, 0.1)
    yield row("of mixed sizes", scenes.mixed_sizes(2000), scores, 0.5)
    yield row("in one pile", scenes.overlapping(2000), scores, 0.8)
    yield row("on 4 objects", *scenes.detections(20, 4), 0.5, max_lag=15e-6)
    if not gpu:
        yield row("on 4 objects, NumPy", *scenes.detections(20, 4), 0.5, numpy=True)
    skew = Contender(partial(ops.skew_nms, boxes.to(device), scores.to(device)))
    yield Row("`skew_nms`, 2,000 on 50 objects", skew, lambda _: None, None)


def fitting(device: str) -> Iterator[Row]:
    for sets, size in ((100_000, 4), (10_000, 9), (100, 1000), (10, 4)):
        turn = scenes.uniform(sets * size, [0, 0.7], [2 * math.pi, 1], 3).reshape(sets, size, 2)
        points = (50 * turn[..., 1:] * torch.stack([2 * turn[..., 0].cos(), turn[..., 0].sin()], -1)).to(device)
        ours = Contender(partial(ops.min_area_box, points), lambda boxes: boxes[:, 2] * boxes[:, 3])
        floor = 20 if sets == 100_000 else None
        yield Row(
            f"{sets:,} sets of {size:,} points", ours, partial(peers.box_areas, points=points), values_differ, floor
        )


def losses(device: str) -> Iterator[Row]:
    for count in (1000, 100_000):
        pred, target = (scenes.overlapping(count, seed).to(device) for seed in (0, 1))
        pred.requires_grad_()

        def step(loss: Callable[[Tensor, Tensor], Tensor], pred: Tensor = pred, target: Tensor = target) -> Tensor:
            values = loss(pred, target)
            torch.autograd.grad(values.sum(), pred)
            return values

        ours, name = Contender(partial(step, ops.losses.iou_loss)), f"`iou_loss`, {count:,} pairs"
        if device == "cuda":
            yield Row(name, ours, partial(peers.iou_loss, step=step), values_differ, floor=20)
        else:
            forward = Contender(partial(ops.losses.iou_loss, pred, target))
            yield Row(name, ours, lambda _: None, None, floor=0.25, own_baseline=forward)
        for other in ("giou_loss", "diou_loss", "probiou_loss", "kld_loss", "gwd_loss"):
            yield Row(
                f"`{other}`, {count:,} pairs",
                Contender(partial(step, getattr(ops.losses, other))),
                lambda _: None,
                None,
            )


def matching(device: str) -> Iterator[Row]:
    for size, gt_count in (((40, 60), 50), ((60, 80), 2000)):
        anchors = ops.generate_anchors(size, device=device)
        gt = scenes.uniform(
            gt_count, [0, 0, 40, 10, -math.pi / 2], [16 * size[1], 16 * size[0], 400, 60, math.pi / 2], 5
        ).to(device)
        ours = Contender(partial(ops.match_anchors, anchors, gt))
        name = f"{len(anchors):,} anchors × {gt_count:,} gt"
        yield Row(name, ours, partial(peers.best_overlaps, anchors=anchors, gt=gt), None, floor=10, max_megabytes=50)
