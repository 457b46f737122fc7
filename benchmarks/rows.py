"""What is timed, and the floor that each row has to reach."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import rotated_ops as ops
from rotated_ops._native import backends

from . import peers, scenes
from .peers import Contender


@dataclass
class Row:
    name: str
    ours: Contender
    peer: Callable[[str], Contender | None]
    # The share of a peer's result that differs from ours. None where they compute different things.
    disagreement: Callable[[Any, Any], float] | None
    floor: float | None = None  # times the fastest peer
    max_lag: float | None = None  # seconds behind it


def _array(values: Any) -> Any:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)


def values_differ(ours: Any, theirs: Any) -> float:
    return 1 - np.isclose(_array(theirs), _array(ours), rtol=1e-3, atol=1e-3).mean()


def indices_differ(ours: Any, theirs: Any) -> float:
    return len(set(_array(ours).tolist()) ^ set(_array(theirs).tolist())) / len(ours)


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


def pooling(device: str) -> Iterator[Row]:
    gpu = device == "cuda"

    def row(shape: tuple[int, ...], count: int, layout: str, dtype: torch.dtype = torch.float32, **more: Any) -> Row:
        size, method, floor = more.get("size", (7, 7)), more.get("method", "cover"), more.get("floor")
        rois = scenes.regions(count, shape[0], *shape[2:], longest=40).to(device)
        features, grad = (torch.randn(s, dtype=dtype, device=device) for s in (shape, (count, shape[1], *size)))

        def runner(memory_format: torch.memory_format) -> Callable[[Callable[..., Tensor]], Any]:
            x, g = (tensor.contiguous(memory_format=memory_format).detach() for tensor in (features, grad))
            return lambda pool: torch.autograd.grad(pool(x.requires_grad_()), x, g)

        # The peer always gets NCHW, which it is fastest in.
        run, module = runner(_LAYOUTS[layout]), ops.nn.RRoIPool(size, method=method)
        peer = partial(peers.upright_pool, rois=rois.to(dtype), size=size, run=runner(torch.contiguous_format))
        notes = [layout, *(f"{size[0]} × {size[1]}",) * (size != (7, 7)), *('`"paper"`',) * (method == "paper")]
        notes += ["half"] * (dtype == torch.float16)
        name = f"{count:,} RoIs, {' × '.join(map(str, shape))}, {', '.join(notes)}"
        return Row(name, Contender(lambda: run(lambda x: module(x, rois))), peer, None, floor)

    count, small, large = 4096 if gpu else 1000, (1, 256, 50, 76), (2, 256, 256, 256)
    for shape in (small, large):
        yield row(shape, count, "NCHW", floor=1 if gpu else 3)
        yield row(shape, count, "channels-last", floor=2 if gpu else 3)
    yield row(small, count, "NCHW", method="paper")
    yield row(small, count, "channels-last", torch.float16)
    yield row(large, 16, "NCHW")
    yield row((1, 3, 512, 512), count, "NCHW", size=(8, 64))


_LAYOUTS = {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}


def fitting(device: str) -> Iterator[Row]:
    for sets, size in ((100_000, 4), (10_000, 9), (100, 1000), (10, 4)):
        turn = scenes.uniform(sets * size, [0, 0.7], [2 * math.pi, 1], 3).reshape(sets, size, 2)
        points = (50 * turn[..., 1:] * torch.stack([2 * turn[..., 0].cos(), turn[..., 0].sin()], -1)).to(device)
        ours = Contender(partial(ops.min_area_box, points), lambda boxes: boxes[:, 2] * boxes[:, 3])
        floor = 20 if sets == 100_000 else None
        yield Row(
            f"{sets:,} sets of {size:,} points", ours, partial(peers.box_areas, points=points), values_differ, floor
        )


TABLES = {
    "iou": ("`box_iou`", overlap),
    "nms": ("`nms`", suppression),
    "pool": ("`RRoIPool`, forward and backward", pooling),
    "fit": ("`min_area_box`", fitting),
}
