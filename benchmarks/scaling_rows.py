"""How our own times grow with the input, hold up on hard scenes, and fall with a second thread."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import rotated_ops as ops

from . import pooling_rows, scenes
from .rows import Contender, Row, table


@table("growth", "Growth at equal density")
def growth(device: str) -> Iterator[Row]:
    def nms(count: int) -> Callable[[], Any]:
        # Small sizes take turns among scenes. A CPU learns every branch of one that it sees again and again.
        inputs = [scenes.detections(count, count // 50, seed) for seed in range(max(1, 100_000 // count))]
        turns = itertools.cycle([[tensor.to(device) for tensor in scene] for scene in inputs])
        return lambda: ops.nms(*next(turns), 0.7)

    def link(method: str, count: int) -> Callable[[], Any]:
        return partial(ops.link_text, *(tensor.to(device) for tensor in scenes.text_segments(count)), method=method)

    def row(name: str, call: Callable[[int], Callable[[], Any]], count: int, growth: int = 15, **targets: Any) -> Row:
        tenth = Contender(call(count // 10), name="A tenth")
        return Row(f"{name}, {count:,}", Contender(call(count)), baseline=tenth, min_speedup=1 / growth, **targets)

    for count in (10_000, 100_000, 1_000_000):
        yield row("`nms`", nms, count, max_megabytes=200)
    yield row("`nms`", nms, 300_000, growth=13)
    for method in ("line", "paper"):
        yield row(f'`link_text`, `"{method}"`', partial(link, method), 10_000, max_seconds=0.02)
        yield row(f'`link_text`, `"{method}"`', partial(link, method), 100_000)


@table("hard", "`nms` on hard scenes")
def hard_scenes(device: str) -> Iterator[Row]:
    def row(name: str, boxes: torch.Tensor, labels: torch.Tensor | None = None) -> Row:
        own_scores = scores[: len(boxes)].to(device)
        usual = partial(ops.nms, sparse[: len(boxes)].to(device), own_scores, 0.5)
        ours = Contender(partial(ops.nms, boxes.to(device), own_scores, 0.5, labels=labels))
        return Row(f"{len(boxes):,} {name}", ours, baseline=Contender(usual, name="Scattered"), max_megabytes=200)

    count = 1_000_000
    sparse, scores = scenes.scattered(count, field=50_000), scenes.uniform(count, [0], [1], 9)[:, 0]
    chain, broken, huge, far = torch.tensor([0.0, 0, 4, 2, 0]).repeat(count, 1), *sparse.repeat(3, 1, 1)
    chain[:, 0], broken[::2, 4], huge[0, 2:4] = scores.argsort(stable=True).argsort(), torch.nan, 1e5
    far[::1000, :2] *= 1e25
    yield row("in one pile", scenes.overlapping(count))
    yield row("in a chain, where each suppresses the next", chain)
    yield row("with one huge box", huge)
    yield row("with far outliers", far)
    yield row("of which half are NaN", broken)
    yield row("with 100,000 labels", sparse, torch.arange(count, device=device) % 100_000)
    yield row("thin diagonals", scenes.uniform(100_000, [0, 0, 1e4, 2, 0.785], [2e4, 2e4, 1e4, 2, 0.786], 1))
    yield row("thin sticks through one point", scenes.uniform(10_000, [0, 0, 1e4, 1, 0], [1, 1, 1e4, 1, math.pi], 1))


@table("threads", "A second thread", threads=2, cpu_only=True)
def second_thread(device: str) -> Iterator[Row]:
    def on_one_thread(call: Callable[[], Any]) -> None:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        call()
        torch.set_num_threads(threads)

    boxes = torch.cat([scenes.detections(2000, 50, seed)[0] for seed in range(16)])
    scores = scenes.uniform(100_000, [0], [1], 9)[:, 0]
    calls = {
        "`box_iou`, 4,000², scattered": partial(ops.box_iou, scenes.scattered(4000), scenes.scattered(4000, 1)),
        "`box_iou`, 4,000², all overlapping": partial(
            ops.box_iou, scenes.overlapping(4000), scenes.overlapping(4000, 1)
        ),
        "`nms`, 100,000": partial(ops.nms, *scenes.detections(100_000, 2000), 0.7),
        "`nms`, 1,000,000": partial(ops.nms, *scenes.detections(1_000_000, 20_000), 0.7),
        "`nms`, 100,000 scattered": partial(ops.nms, scenes.scattered(100_000, field=20_000), scores, 0.1),
        "`nms_padded`, 16 images of 2,000": partial(
            ops.nms_padded, boxes.view(16, -1, 5), scores[:32_000].view(16, -1), 0.5, 2000
        ),
        "`min_area_box`, 100,000 sets": partial(ops.min_area_box, ops.to_corners(scenes.scattered(100_000))),
        **dict(pooling_rows.large_steps(device)),
    }
    for name, call in calls.items():
        alone = Contender(partial(on_one_thread, call), name="One thread")
        yield Row(name, Contender(call), baseline=alone, min_speedup=1.7)
