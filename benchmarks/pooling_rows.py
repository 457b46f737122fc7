"""The rows for ops on feature maps and images."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

import rotated_ops as ops

from . import peers, scenes
from .rows import Contender, Row, table, values_differ

SMALL_MAP, LARGE_MAP = (1, 256, 50, 76), (2, 256, 256, 256)


@dataclass(frozen=True)
class Job:
    device: str
    count: int
    shape: tuple[int, int, int, int]
    channels_last: bool = False
    size: tuple[int, int] = (7, 7)
    dtype: torch.dtype = torch.float32

    def name(self, *notes: str) -> str:
        parts = [
            f"{self.count:,} RoIs",
            " × ".join(map(str, self.shape)),
            "channels-last" if self.channels_last else "NCHW",
        ]
        parts += [f"{self.size[0]} × {self.size[1]} bins"] * (self.size != (7, 7)) + ["half"] * (
            self.dtype == torch.half
        )
        return ", ".join([*parts, *notes])

    def rois(self) -> Tensor:
        return scenes.regions(self.count, self.shape[0], *self.shape[2:], longest=40).to(self.device)

    def step(self, pool: Callable[[Tensor], Tensor]) -> Contender:
        """Forward and backward. Peers get NCHW, which they are fastest in."""
        layout = torch.channels_last if self.channels_last else torch.contiguous_format
        torch.manual_seed(0)
        shapes = self.shape, (self.count, self.shape[1], *self.size)
        features, grad = (torch.randn(shape).to(self.device, self.dtype, memory_format=layout) for shape in shapes)
        features.requires_grad_()
        return Contender(lambda: torch.autograd.grad(pool(features), features, grad)[0])

    def row(
        self, module: torch.nn.Module, peer: Callable[..., Any], compare: Any, least: float | None, *notes: str
    ) -> Row:
        rois, plain = self.rois(), replace(self, channels_last=False)

        def contender(name: str) -> Contender | None:
            pool = peer(name, rois.to(self.dtype), self.size)
            return pool and plain.step(pool)

        ours = self.step(lambda features: module(features, rois))
        # The map's gradient is written, and the output and its gradient. The map is read as far as RoIs cover it.
        cells = math.prod(self.shape) // self.shape[1]
        covered = -cells * math.expm1(-float(ops.area(rois[:, 1:]).sum()) / cells)
        moved = int(cells + covered + 2 * self.count * math.prod(self.size)) * self.shape[1] * self.dtype.itemsize
        return Row(
            self.name(*notes),
            ours,
            contender,
            compare,
            boxes=self.count,
            min_speedup=least,
            moved_bytes=moved,
            near_limit=self.channels_last and self.shape == LARGE_MAP,
        )


@table("pool", "`RRoIPool`, forward and backward")
def max_pooling(device: str) -> Iterator[Row]:
    def row(job: Job, least: float | None = None, method: str = "cover") -> Row:
        notes = ['`"paper"`'] * (method == "paper")
        return job.row(ops.nn.RRoIPool(job.size, method=method), peers.upright_pool, None, least, *notes)

    gpu = device == "cuda"
    job = partial(Job, device, 4096 if gpu else 1000)
    for shape in (SMALL_MAP, LARGE_MAP):
        yield row(job(shape), 1 if gpu else 3)
        yield row(job(shape, True), 2 if gpu else 3)
    yield row(job(SMALL_MAP), method="paper")
    yield row(job(SMALL_MAP, True, dtype=torch.half))
    yield row(Job(device, 16, LARGE_MAP))
    yield row(job((1, 3, 512, 512), size=(8, 64)))


@table("align", "`RRoIAlign`, forward and backward", threads=2)
def aligning(device: str) -> Iterator[Row]:
    def row(job: Job, least: float | None = None, ratio: int = 2) -> Row:
        module, peer = ops.nn.RRoIAlign(job.size, 1.0, ratio), partial(peers.rotated_align, ratio=ratio)
        # In half precision the peers round the RoIs, so they sample other places.
        compare = None if job.dtype == torch.half else values_differ
        return job.row(module, peer, compare, least, *["adaptive sampling"] * (ratio == 0))

    gpu = device == "cuda"
    job = partial(Job, device, 4096 if gpu else 1000)
    yield row(job(LARGE_MAP, True), 8 if gpu else 10)
    yield row(job(LARGE_MAP), 4 if gpu else 6)
    yield row(job(LARGE_MAP, size=(14, 14)))
    yield row(job(LARGE_MAP, size=(8, 64)))
    yield row(job(LARGE_MAP), ratio=0)
    yield row(job((2, 3, 256, 256)))
    yield row(job((2, 1024, 64, 64)))
    yield row(Job(device, 16, LARGE_MAP))
    yield row(job(LARGE_MAP, dtype=torch.half))


@table("crop", "`crop`")
def cropping(device: str) -> Iterator[Row]:
    rows, columns = torch.meshgrid(torch.arange(1080), torch.arange(1920), indexing="ij")
    image = torch.stack([rows / 5, columns / 8, (rows + columns) / 12]).byte().to(device)
    pixels = image.permute(1, 2, 0).contiguous().permute(2, 0, 1)
    for count, layout, source in ((10, "interleaved", pixels), (1000, "interleaved", pixels), (1000, "planar", image)):
        boxes = scenes.uniform(count, [200, 200, 60, 15, -1], [1700, 900, 128, 32, 1], 4).to(device)
        ours = Contender(partial(ops.crop, source, boxes, 32, 128))
        peer = partial(peers.crops, image=image, boxes=boxes, size=(32, 128))
        name = f"{count:,} crops of 32 × 128, uint8 RGB, {layout}"
        yield Row(name, ours, peer, partial(values_differ, tolerance=1), boxes=count)
