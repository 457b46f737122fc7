"""The coders, losses and drop-ins that stand in for mmrotate's. The baseline is mmrotate's own, if it is installed."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

import rotated_ops as ops
from rotated_ops.compat import mmcv

from . import scenes
from .polygon_rows import point_sets
from .rows import Contender, Row, table

# A name, our call, and mmrotate's from its `models` module.
Part = tuple[str, Callable[[], Any], Callable[[Any], Callable[[], Any]]]


def _coders(boxes: Tensor, others: Tensor) -> Iterator[Part]:
    points, bounds, distance, midpoint = others[:, :2], ops.to_xyxy(others), ops.DistanceCoder(), ops.MidpointCoder()
    anchors = ops.from_xyxy(bounds)
    deltas = midpoint.encode(boxes, anchors)

    def encode_midpoints(models: Any) -> Callable[[], Any]:
        wrapped = importlib.import_module("mmrotate.structures").RotatedBoxes(boxes)
        return partial(models.MidpointOffsetCoder().encode, bounds, wrapped)

    for name in "encode", "decode":
        ours = partial(getattr(distance, name), boxes, points)
        yield (
            f"DistanceCoder.{name}",
            ours,
            lambda m, n=name: partial(getattr(m.DistanceAnglePointCoder(), n), points, boxes),
        )
    yield "MidpointCoder.encode", partial(midpoint.encode, boxes, anchors), encode_midpoints
    ours = partial(midpoint.decode, deltas, anchors)
    yield "MidpointCoder.decode", ours, lambda m: partial(m.MidpointOffsetCoder().decode, bounds, deltas)


def _losses(pred: Tensor, target: Tensor) -> Iterator[Part]:
    def step(loss: Callable[..., Tensor], **options: Any) -> Callable[[], Any]:
        return lambda: torch.autograd.grad(loss(pred, target, **options).sum(), pred)

    yield "kld_loss(factor=2)", step(ops.losses.kld_loss, factor=2), lambda m: step(m.GDLoss_v1("kld", "log1p"))
    ours = step(ops.losses.gwd_loss, normalize=True, sqrt=True, tau=None)
    yield "gwd_loss(normalize=True)", ours, lambda m: step(m.GDLoss("gwd"))
    yield "kfiou_loss", step(ops.losses.kfiou_loss), lambda m: step(m.KFLoss(), pred_decode=pred, targets_decode=target)


@table("mmrotate", "mmrotate's coders, and its losses with their gradients")
def parts(device: str) -> Iterator[Row]:
    models = None
    if find_spec("mmrotate"):
        mmcv.install()
        models = importlib.import_module("mmrotate.models")
    for count in 10, 1000, 100_000:
        boxes, others = (scenes.overlapping(count, seed).to(device) for seed in (0, 1))
        for name, ours, theirs in *_coders(boxes, others), *_losses(boxes.clone().requires_grad_(), others):
            baseline = Contender(theirs(models), name="mmrotate") if models else Contender(boxes.clone, name="Copy")
            yield Row(f"`{name}`, {count:,}", Contender(ours), baseline=baseline, boxes=count)


@table("drop-ins", "mmcv's other ops, at the sizes of a 1,024² image")
def drop_ins(device: str) -> Iterator[Row]:
    def row(function: Callable[..., Any], *arguments: Any, beside: partial[Any] | None = None) -> Row:
        baseline = beside and Contender(beside, name=f"`{beside.func.__name__}`")
        return Row(f"`{function.__name__}`", Contender(partial(function, *arguments)), baseline=baseline)

    sets, quads = point_sets(21_824, 9, 1024).to(device), ops.to_corners(scenes.scattered(50)).to(device)
    rows, polygons = sets.flatten(1), quads.flatten(1)
    yield row(mmcv.convex_iou, rows, polygons)
    yield row(mmcv.convex_giou, rows[:50], polygons)
    yield row(mmcv.min_area_polygons, rows, beside=partial(ops.min_area_box, sets))
    yield row(mmcv.points_in_polygons, sets[:, 0], polygons, beside=partial(ops.points_in_quads, sets[:, 0], quads))
    yield row(mmcv.chamfer_distance, *point_sets(1000, 40, 30).to(device).chunk(2))

    boxes, scores = (tensor.to(device) for tensor in scenes.detections(10_000, 500))
    labels, config = torch.arange(10_000, device=device) % 15, {"type": "nms_rotated", "iou_threshold": 0.1}
    yield row(
        mmcv.batched_nms, boxes, scores, labels, config, beside=partial(ops.nms, boxes, scores, 0.1, labels=labels)
    )

    turns = torch.rand(9, 8, device=device).argsort(0).reshape(1, 3, 3, 8) + 1
    yield row(mmcv.active_rotated_filter, torch.rand(32, 256, 1, 3, 3, device=device), turns)
    features, cells = torch.rand(1, 256, 128, 128, device=device), scenes.scattered(128 * 128).to(device)
    yield row(mmcv.rotated_feature_align, features, cells, beside=partial(torch.clone, features))
    rois = scenes.regions(512, 1, 128, 128, 28).to(device)
    plain = partial(ops.rroi_align, features, rois, 7, 1.0, 2)
    yield row(mmcv.riroi_align_rotated, features, rois, 7, 1.0, 2, 8, True, beside=plain)
