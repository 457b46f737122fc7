"""The rows for NMS of boxes, alone and in batches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import rotated_ops as ops

from . import peers, scenes
from .box_rows import FAST_PEERS, nms_row
from .rows import Contender, Row, only, table


@table("nms", "`nms`")
def suppression(device: str) -> Iterator[Row]:
    def row(name: str, boxes: Tensor, scores: Tensor, threshold: float, **options: Any) -> Row:
        return nms_row(name, boxes.to(device), scores.to(device), threshold, **options)

    gpu = device == "cuda"
    boxes, scores = scenes.detections(2000, 50)
    large, large_scores = scenes.detections(12_000, 200)
    yield row("on 50 objects", boxes, scores, 0.5, among=peers.NAMES, min_speedup=8 if gpu else 5)
    yield row(
        "on 200 objects", large, large_scores, 0.7, min_speedup=60 if gpu else 20, max_seconds=None if gpu else 3e-3
    )
    yield row("on 2,000 objects", *scenes.detections(100_000, 2000), 0.5, among=("powerboxes",))
    yield row("with 80 labels", large, large_scores, 0.5, labels=torch.arange(len(large), device=device) // 150)
    yield row("on 50 objects, float64", boxes.double(), scores.double(), 0.5)
    yield row("on 50 objects, half", boxes.half(), scores, 0.5)
    yield row("scattered", scenes.scattered(2000), scores, 0.1)
    yield row("of mixed sizes", scenes.mixed_sizes(2000), scores, 0.5)
    yield row("in one pile", scenes.overlapping(2000), scores, 0.8)
    yield row("anchors", ops.generate_anchors((6, 7))[:2000], scores, 0.7)
    yield row("on 4 objects", *scenes.detections(20, 4), 0.5, among=peers.NAMES)


def each_image(peer: str, boxes: Tensor, scores: Tensor) -> Contender | None:
    calls = [peers.nms(peer, *image, 0.5) for image in zip(boxes, scores, strict=True)]
    return calls[0] and Contender(lambda: [image.call() for image in calls])


def through_the_cpu(function: Callable[..., Any], *tensors: Tensor) -> list[Tensor]:
    return [result.to(tensors[0].device) for result in function(*(tensor.cpu() for tensor in tensors))]


@table("nms-kinds", "Other kinds of NMS")
def other_kinds(device: str) -> Iterator[Row]:
    def batch(images: int, count: int) -> list[Tensor]:
        each = [scenes.detections(count, count // 40, seed) for seed in range(images)]
        return [torch.stack(parts).to(device) for parts in zip(*each, strict=True)]

    gpu = device == "cuda"
    boxes, scores = batch(16, 2000)
    ours = Contender(partial(ops.nms_padded, boxes, scores, 0.5, 2000))
    peer = only(partial(each_image, boxes=boxes, scores=scores), *FAST_PEERS)
    yield Row("`nms_padded`, 16 images of 2,000", ours, peer, min_speedup=50 if gpu else 5)

    raw = partial(ops.nms_padded, *batch(4, 20_000), 0.5, 300)
    for option in ({"max_candidates": 2000}, {"min_score": 0.95}):
        name = "`nms_padded`, 4 images of 20,000, `{}={}`".format(*option, *option.values())
        yield Row(name, Contender(partial(raw, **option)), baseline=Contender(raw, name="All boxes"))

    many, many_scores = (tensor[0] for tensor in batch(1, 120_000))
    ours = Contender(partial(ops.skew_nms, many, many_scores, gt=many[:2000]))
    plain = Contender(partial(ops.skew_nms, many, many_scores), name="Without `gt`")
    yield Row("`skew_nms`, 120,000 boxes × 2,000 `gt`", ours, baseline=plain, max_megabytes=50)

    for name, function in (
        ("`soft_nms`", ops.soft_nms),
        ('`link_text`, `"paper"`', partial(ops.link_text, method="paper")),
    ) * gpu:
        copying = Contender(partial(through_the_cpu, function, boxes[0], scores[0]), name="Through the CPU")
        yield Row(f"{name}, 2,000", Contender(partial(function, boxes[0], scores[0])), baseline=copying, min_speedup=1)
