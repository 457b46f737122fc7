"""The rows for ops on feature maps and images."""

import importlib
import itertools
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
    backward: bool = True

    def name(self, *notes: str) -> str:
        parts = [f"{self.count:,} RoIs", " × ".join(map(str, self.shape))]
        parts += ["channels-last" if self.channels_last else "NCHW"]
        parts += [f"{self.size[0]} × {self.size[1]} bins"] * (self.size != (7, 7))
        return ", ".join([*parts, *["half"] * (self.dtype == torch.half), *notes])

    def rois(self) -> Tensor:
        return scenes.regions(self.count, self.shape[0], *self.shape[2:], longest=40).to(self.device)

    def step(self, pool: Callable[[Tensor], Tensor]) -> Contender:
        layout = torch.channels_last if self.channels_last else torch.contiguous_format
        torch.manual_seed(0)
        features = torch.randn(self.shape).to(self.device, self.dtype, memory_format=layout)
        if not self.backward:
            return Contender(lambda: pool(features))
        grad = torch.randn(self.count, self.shape[1], *self.size).to(features, memory_format=layout)
        features.requires_grad_()
        return Contender(lambda: torch.autograd.grad(pool(features), features, grad)[0])

    def row(
        self, pool: Callable[..., Tensor], peer: Callable[..., Any], compare: Any, least: float | None, *notes: str
    ) -> Row:
        """The peers' kernels read only NCHW, so they get that and pay for no copy."""
        rois, plain = self.rois(), replace(self, channels_last=False)

        def contender(name: str) -> Contender | None:
            theirs = peer(name, rois.to(self.dtype), self.size)
            return theirs and plain.step(theirs)

        # The map is read as far as RoIs cover it, and the output is written. So are both their gradients.
        cells, bins = math.prod(self.shape) // self.shape[1], self.count * math.prod(self.size)
        covered = -cells * math.expm1(-float(ops.area(rois[:, 1:]).sum()) / cells)
        moved = int(covered + bins + self.backward * (cells + bins)) * self.shape[1] * self.dtype.itemsize
        return Row(
            self.name(*notes, *["peers in NCHW"] * self.channels_last),
            self.step(lambda features: pool(features, rois)),
            contender,
            compare,
            boxes=self.count,
            min_speedup=least,
            moved_bytes=moved,
            near_limit=self.channels_last and self.backward and self.shape == LARGE_MAP,
        )


def large_steps(device: str) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Named calls, for the table that adds a thread."""
    for module, shapes in ((ops.nn.RRoIPool(7), (SMALL_MAP, LARGE_MAP)), (ops.nn.RRoIAlign(7, 1, 2), (LARGE_MAP,))):
        for shape, channels_last in itertools.product(shapes, (False, True)):
            job = Job(device, 1000, shape, channels_last)
            yield f"`{type(module).__name__}`, {job.name()}", job.step(partial(module, rois=job.rois())).call


@table("pool", "`RRoIPool`, forward and backward")
def max_pooling(device: str) -> Iterator[Row]:
    def row(job: Job, least: float | None = None, method: str = "cover") -> Row:
        notes = ['`"paper"`'] * (method == "paper")
        pool = partial(ops.rroi_pool, output_size=job.size, method=method)
        return job.row(pool, peers.upright_pool, None, least, *notes)

    gpu = device == "cuda"
    job = partial(Job, device, 4096 if gpu else 1000)
    for shape in (SMALL_MAP, LARGE_MAP):
        yield row(job(shape), 1 if gpu else 3)
        yield row(job(shape, True), 2 if gpu else 3)
    yield row(job(SMALL_MAP), method="paper")
    yield row(job(SMALL_MAP, True, dtype=torch.half))
    yield row(Job(device, 16, LARGE_MAP))
    yield row(job((1, 3, 512, 512), size=(8, 64)), None if gpu else 2)


@table("align", "`RRoIAlign`, forward and backward", threads=2)
def aligning(device: str) -> Iterator[Row]:
    def row(job: Job, least: float | None = None, ratio: int = 2) -> Row:
        module, peer = ops.nn.RRoIAlign(job.size, 1.0, ratio), partial(peers.rotated_align, ratio=ratio)
        # In half precision the peers round the RoIs, so they sample other places.
        compare = None if job.dtype == torch.half else values_differ
        return job.row(module, peer, compare, least, *["adaptive sampling"] * (ratio == 0))

    gpu = device == "cuda"
    job = partial(Job, device, 4096 if gpu else 1000)
    yield row(job(LARGE_MAP, True), 12 if gpu else 10)
    yield row(job(LARGE_MAP), 8 if gpu else 6)
    yield row(job(LARGE_MAP, size=(14, 14)))
    yield row(Job(device, 250, LARGE_MAP, size=(8, 64)), 2)
    yield row(job(LARGE_MAP), ratio=0)
    yield row(job((2, 3, 256, 256)), None if gpu else 4)
    yield row(job((2, 1024, 64, 64)))
    yield row(Job(device, 16, LARGE_MAP))
    yield row(Job(device, 4096 if gpu else 200, LARGE_MAP, dtype=torch.half), 2)
    if gpu:
        usual = row(job(LARGE_MAP))
        strict = Contender(partial(_deterministically, usual.ours.call))
        yield Row(
            f"{usual.name}, deterministic", strict, baseline=replace(usual.ours, name="Default"), min_speedup=1 / 1.5
        )


def _deterministically(call: Callable[[], Any]) -> Any:
    torch.use_deterministic_algorithms(True)
    try:
        return call()
    finally:
        torch.use_deterministic_algorithms(False)


@table("align_forward", "`rroi_align` and what builds on it, forward alone", threads=2)
def aligning_forward(device: str) -> Iterator[Row]:
    align = partial(ops.rroi_align, output_size=7, sampling_ratio=2)
    peer = partial(peers.rotated_align, ratio=2)
    for shape, channels_last in ((LARGE_MAP, False), (SMALL_MAP, False), (LARGE_MAP, True)):
        job = Job(device, 1000, shape, channels_last, backward=False)
        yield job.row(align, peer, values_differ, 15 if device == "cpu" else None)

    job = Job(device, 1000, SMALL_MAP, backward=False)
    turned, plain = (job.step(partial(align, rois=job.rois(), orientations=count)) for count in (8, 1))
    yield Row(job.name("`orientations=8`"), turned, baseline=replace(plain, name="One orientation"))

    scales = 1 / 4, 1 / 8, 1 / 16, 1 / 32
    maps = [torch.randn(1, 256, int(1024 * scale), int(1024 * scale), device=device) for scale in scales]
    rois = scenes.regions(1000, 1, 1024, 1024, longest=500).to(device)
    yield Row(
        "`multiscale_rroi_align`, 1,000 RoIs, 4 levels of a 1,024² image, NCHW",
        Contender(partial(ops.multiscale_rroi_align, maps, rois, 7, scales, 2)),
        partial(_level_by_level, maps=maps, rois=rois, scales=scales),
        values_differ,
    )

    features = torch.randn(2, 256, 128, 128, device=device)
    rows, columns = torch.meshgrid(torch.arange(128), torch.arange(128), indexing="ij")
    boxes = scenes.uniform(2 * 128 * 128, [-8, -8, 16, 8, -1.5], [16, 16, 128, 64, 1.5], 5).view(2, 128, 128, 5)
    boxes[..., :2] += 8 * torch.stack([columns, rows], dim=-1)
    for points in (1, 5):
        arguments = features, boxes.to(device), 1 / 8, points
        name = f"`align_features`, 2 × 256 × 128 × 128, NCHW, {points} point{'s' * (points > 1)}"
        baseline = Contender(partial(_with_grid_sample, *arguments), name="`grid_sample`")
        yield Row(name, Contender(partial(ops.align_features, *arguments)), baseline=baseline)


def _level_by_level(peer: str, maps: list[Tensor], rois: Tensor, scales: tuple[float, ...]) -> Contender | None:
    """As mmrotate's RoI extractor pools a pyramid."""
    if peer != "mmcv":
        return None
    align = importlib.import_module("mmcv.ops").roi_align_rotated

    def pool() -> Tensor:
        levels = torch.log2(ops.area(rois[:, 1:]).sqrt() / 56).floor().clamp(0, len(maps) - 1)
        out = maps[0].new_zeros(len(rois), maps[0].shape[1], 7, 7)
        for level, (features, scale) in enumerate(zip(maps, scales, strict=True)):
            chosen = (levels == level).nonzero()[:, 0]
            out[chosen] = align(features, rois[chosen], 7, scale, 2, True, True)
        return out

    return Contender(pool)


def _with_grid_sample(features: Tensor, boxes: Tensor, scale: float, points: int) -> Tensor:
    """align_features in plain torch, but for its rule at the border."""
    places = [boxes[..., :2], *(ops.to_corners(boxes).unbind(-2) if points == 5 else ())]
    per_size = 2 * scale / boxes.new_tensor(features.shape[:1:-1])
    total = features
    for place in places:
        total = torch.nn.functional.grid_sample(features, place * per_size - 1, align_corners=False).add_(total)
    return total


@table("crop", "`crop`")
def cropping(device: str) -> Iterator[Row]:
    rows, columns = torch.meshgrid(torch.arange(1080), torch.arange(1920), indexing="ij")
    image = torch.stack([rows / 5, columns / 8, (rows + columns) / 12]).byte().to(device)
    pixels = image.permute(1, 2, 0).contiguous()

    def row(count: int, source: Any, note: str, least: float | None, scale: float = 1) -> Row:
        boxes = scenes.uniform(
            count, [200, 200, 60 * scale, 15 * scale, -1], [1700, 900, 128 * scale, 32 * scale, 1], 4
        )
        if isinstance(source, Tensor):
            ours = Contender(partial(ops.crop, source, boxes.to(device), 32, 128))
        else:
            ours = Contender(
                partial(ops.crop, source, boxes.numpy(), 32, 128), lambda crops: crops.transpose(0, 3, 1, 2)
            )
        peer = partial(peers.crops, image=image, boxes=boxes, size=(32, 128))
        name = f"{count:,} crops of 32 × 128, uint8 RGB, {note}"
        return Row(name, ours, peer, partial(values_differ, tolerance=1), boxes=count, min_speedup=least)

    interleaved = pixels.numpy() if device == "cpu" else pixels.permute(2, 0, 1)
    yield row(10, interleaved, "interleaved", None)
    yield row(1000, interleaved, "interleaved", 3)
    yield row(1000, image, "planar, peers interleaved", 3)
    yield row(200, interleaved, "interleaved, shrunk by up to 2: we average 4 samples, peers take 1", None, 2)
