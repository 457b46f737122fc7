"""The calls that `rotated-ops check` makes. Together they reach every operator."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import rotated_ops as ops


@dataclass
class Case:
    name: str
    function: Callable[..., Any]
    inputs: Sequence[Tensor]
    gradients: int = 0  # of this many inputs

    def compute(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """All of its results, and the gradients of the first."""
        variables = [tensor.detach().requires_grad_() for tensor in inputs[: self.gradients]]
        returned = self.function(*variables, *inputs[self.gradients :])
        results = [returned] if isinstance(returned, Tensor) else [item for item in returned if item is not None]
        if variables:
            first = results[0]
            weights = torch.arange(first.numel(), device=first.device).view(first.shape) % 5
            results += torch.autograd.grad(first, variables, weights.to(first.dtype))
        return [result.detach() for result in results]


def _uniform(count: int, low: Sequence[float], high: Sequence[float]) -> Tensor:
    start, end = torch.tensor([low, high], dtype=torch.float32)
    return torch.lerp(start, end, torch.rand(count, len(low)))


def _objects(count: int, field: float) -> Tensor:
    return _uniform(count, [0, 0, 12, 8, -4], [field, field, 60, 30, 4])


def _jittered(boxes: Tensor) -> Tensor:
    return boxes + (torch.rand_like(boxes) - 0.5) * torch.tensor([6, 6, 6, 4, 0.3])


def _detections(count: int) -> tuple[Tensor, Tensor]:
    """About ten for each object, and their scores."""
    objects = _objects(math.ceil(count / 10), 15 * math.sqrt(count))
    return _jittered(objects[torch.randint(len(objects), (count,))]), torch.rand(count)


def _quads(boxes: Tensor) -> Tensor:
    return ops.to_corners(boxes) + torch.randn(len(boxes), 4, 2)


def _overlap(count: int) -> Iterator[Case]:
    boxes, others = _detections(count)[0], _detections(count // 2)[0]
    pairs, quads = [boxes, _jittered(boxes)], [_quads(boxes), _quads(others)]
    points = boxes[:, None, :2] + 9 * torch.randn(count, 9, 2)
    yield Case("box_iou", ops.box_iou, [boxes, others], 2)
    yield Case("box_iou, piled", ops.box_iou, [_objects(count // 4, 9), _objects(count // 4, 9)], 2)
    yield Case("box_iou, float64, few columns", ops.box_iou, [boxes.repeat(2, 1).double(), others[:3].double()], 2)
    yield Case("box_iou, aligned", partial(ops.box_iou, mode="ios", aligned=True), pairs, 2)
    yield Case("quad_iou", ops.quad_iou, quads)
    yield Case("polygon_iou", ops.polygon_iou, [quads[0][: count // 8], quads[1][: count // 4]], 2)
    yield Case("overlapping_pairs", partial(ops.overlapping_pairs, min_overlap=0.1), [boxes, others])
    yield Case("points_in_boxes", ops.points_in_boxes, [points[:, 0], others])
    yield Case("points_in_quads", ops.points_in_quads, [points[:, 0], quads[1]])
    yield Case("to_corners", ops.to_corners, [boxes], 1)
    yield Case("min_area_box", lambda sets: ops.area(ops.min_area_box(sets)), [points])
    yield Case("convex_hull", ops.convex_hull, [points], 1)
    for name in ("iou_loss", "giou_loss", "diou_loss", "probiou_loss", "kld_loss", "gwd_loss", "kfiou_loss"):
        yield Case(name, getattr(ops.losses, name), pairs, 2)


def _lidar(count: int) -> Iterator[Case]:
    x, y, w, h, yaw = _detections(count)[0].unbind(1)
    boxes = torch.stack([x, y, torch.randn(count), w, h, 1 + 3 * torch.rand(count), yaw], dim=1)
    cloud = [boxes[:, :3] + torch.randn(count, 3), boxes[: count // 2]]
    yield Case("box3d_iou", ops.box3d_iou, [boxes[: count // 2], boxes[count // 2 :]], 2)
    yield Case("points_in_boxes3d", ops.points_in_boxes3d, cloud)
    yield Case("points_in_boxes3d, first", partial(ops.points_in_boxes3d, first=True), cloud)


def _suppression(count: int) -> Iterator[Case]:
    nms, (boxes, scores), labels = partial(ops.nms, iou_threshold=0.5), _detections(count), torch.randint(3, (count,))
    chain = torch.tensor([0.0, 0, 10, 10, 0]) + torch.arange(count)[:, None] * torch.tensor([3, 0, 0, 0, 0])
    batch = [torch.stack(parts) for parts in zip(*(_detections(count) for _ in range(4)), strict=True)]
    yield Case("nms", nms, [boxes, scores])
    yield Case("nms, labelled", lambda *given: nms(*given[:2], labels=given[2]), [boxes.double(), scores, labels])
    yield Case("nms, a chain", nms, [chain, -chain[:, 0]])
    yield Case("nms, many boxes", nms, _detections(15 * count))
    yield Case("nms_padded", partial(ops.nms_padded, iou_threshold=0.5, max_output=100, min_score=0.2), batch)
    yield Case("quad_nms", partial(ops.quad_nms, iou_threshold=0.3), [_quads(boxes), scores])
    yield Case("skew_nms", ops.skew_nms, [boxes, scores])
    yield Case("soft_nms", ops.soft_nms, [boxes, scores])
    yield Case("fuse_boxes", partial(ops.fuse_boxes, iou_threshold=0.5), [boxes, scores])
    yield Case("fuse_boxes, a chain", partial(ops.fuse_boxes, iou_threshold=0.5), [chain, -chain[:, 0]])
    yield Case("link_text", ops.link_text, [boxes, scores])
    yield Case("link_text, paper", partial(ops.link_text, method="paper"), [boxes, scores])
    yield Case("reading_order", ops.reading_order, [boxes])


def _matching(count: int) -> Iterator[Case]:
    anchors = _detections(5 * count)[0]
    gt = _jittered(anchors[: count // 10])
    predictions = [anchors[:, :2], anchors, torch.rand(len(anchors), 3)]
    yield Case("match_anchors", ops.match_anchors, [anchors, gt])
    yield Case("match_points", ops.match_points, [*predictions, gt, torch.randint(3, (len(gt),))])


def _pooling(count: int) -> Iterator[Case]:
    side, channels = 8 + math.isqrt(count), 8 * (1 + min(count // 250, 7))
    features = torch.randn(2, channels, side, side + 3)
    rois = _uniform(count // 4, [0, -2, -2, 1, 1, -4], [1.99, side + 4, side + 2, side / 2, side / 3, 4])
    rois[:, 0].floor_()
    last = features.contiguous(memory_format=torch.channels_last)
    for function in (ops.rroi_pool, ops.rroi_align):
        name, pool = function.__name__, partial(function, output_size=(3, 7))
        yield Case(name, pool, [features, rois], 1)
        yield Case(f"{name}, channels-last", pool, [last, rois], 1)
        yield Case(f"{name}, float16", pool, [last.half(), rois], 1)

    def on_pyramid(fine: Tensor, coarse: Tensor, rois: Tensor) -> Tensor:
        return ops.multiscale_rroi_align([fine, coarse], rois, 3, [1, 0.5], canonical_size=2 * side)

    yield Case("multiscale_rroi_align", on_pyramid, [features, features[..., ::2, ::2].contiguous(), rois], 2)
    cells = _uniform(features[:, 0].numel(), [0, 0, 1, 1, -4], [side, side, 6, 6, 4]).view(2, side, -1, 5)
    yield Case("align_features", partial(ops.align_features, points=5), [features, cells], 1)
    yield Case("crop", partial(ops.crop, height=8, width=20), [features[0, :3], rois[:, 1:]])


def make_cases(boxes: int) -> list[Case]:
    """The same inputs each time, of about this many boxes."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return [case for make in (_overlap, _lidar, _suppression, _matching, _pooling) for case in make(boxes)]
