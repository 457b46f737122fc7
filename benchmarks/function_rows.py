"""A row at three sizes for each public function that has no table of its own."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

import rotated_ops as ops

from . import peers, scenes
from .rows import Contender, Row, table

SIZE = (1024, 1024)


def _calls(count: int, device: str) -> Iterator[tuple[str, Callable[[], Any], Contender | None]]:
    """Each call, and its baseline if that is not a copy of its tensors."""
    boxes, others = (scenes.scattered(count, seed).to(device) for seed in (0, 1))
    found, scores = (tensor.to(device) for tensor in scenes.detections(count, math.ceil(count / 20)))
    quads, coder = ops.to_corners(boxes), ops.BoxCoder()

    def plain(function: Callable[..., Any], *arguments: Any, baseline: Contender | None = None) -> Any:
        return function.__name__, partial(function, *arguments), baseline

    yield from (plain(function, boxes) for function in (ops.area, ops.to_corners, ops.to_xyxy))
    yield plain(ops.from_xyxy, ops.to_xyxy(boxes))
    yield plain(ops.quad_to_box, quads)
    yield plain(ops.convert, boxes, "opencv", "xywha")
    yield plain(ops.canonicalize, boxes, "oc")
    yield plain(ops.enlarge, boxes, 1.4)
    yield "enlarge by margins", partial(ops.enlarge, boxes, margin=scores), None
    yield plain(ops.rotate, boxes, 0.3, (512, 512))
    yield plain(ops.flip, boxes, SIZE, "horizontal")
    yield plain(ops.resize, boxes, SIZE, (800, 1333))
    yield from (plain(function, boxes, SIZE) for function in (ops.clip, ops.inside_image))
    yield plain(ops.points_in_boxes, boxes[:, :2], others[:50])
    yield plain(ops.points_in_quads, others[:, :2], quads[:50])
    yield "BoxCoder.encode", partial(coder.encode, boxes, others), None
    yield "BoxCoder.decode", partial(coder.decode, boxes / 100, others), None

    nms = Contender(partial(ops.nms, found, scores, 0.5), name="`nms`")
    yield from (plain(function, found, scores, baseline=nms) for function in (ops.skew_nms, ops.soft_nms))
    yield plain(ops.fuse_boxes, found, scores, 0.5, baseline=nms)
    yield plain(ops.nms_padded, found[None], scores[None], 0.5, 100, baseline=nms)
    solids = torch.cat([boxes[:, :2], scores[:, None], boxes[:, 2:4], 1 + scores[:, None], boxes[:, 4:]], dim=1)
    flat = Contender(partial(ops.box_iou, boxes, boxes[:50]), name="`box_iou`")
    yield plain(ops.box3d_iou, solids, solids[:50], baseline=flat)

    # Here the count is that of anchors or of cells.
    labels, side = (scores * 20).long().clamp(max=2) % 3 - 1, math.ceil(math.sqrt(count))
    grid = (1, math.ceil(count / 54))
    fill = Contender(partial(torch.zeros, 54 * grid[1], 5, device=device), name="Zeros")
    yield "generate_anchors", partial(ops.generate_anchors, grid, device=device), fill
    yield plain(ops.sample_anchors, labels)
    yield plain(ops.losses.multitask_loss, boxes[:, :2], boxes, labels, others)
    gt = scenes.scattered(20, field=8 * side).to(device)
    targets = ops.selection_targets(gt, [(side, side)], [8])
    maps = [each.float() for each in targets[0]]
    fill = Contender(partial(torch.zeros, 4, side, side, device=device), name="Zeros")
    yield plain(ops.selection_targets, gt, [(side, side)], [8], baseline=fill)
    yield plain(ops.select_anchors, *maps, 8)
    yield plain(ops.losses.selection_loss, [maps], targets)
    for loss in (ops.losses.location_loss, ops.losses.angle_loss, ops.losses.shape_loss):
        yield plain(loss, scores, scores.flip(0))
    features = torch.empty(1, 1, *grid, device=device)
    yield "AnchorGenerator", partial(ops.nn.AnchorGenerator(), features), None
    if count <= 1000:
        yield plain(ops.draw_boxes, torch.zeros(3, *SIZE, dtype=torch.uint8, device=device), boxes)


@table("functions", "The other functions")
def functions(device: str) -> Iterator[Row]:
    rows = []
    for count in (10, 1000, 100_000):
        for place, (name, call, baseline) in enumerate(_calls(count, device)):
            tensors = [leaf for leaf in tree_leaves(call.args) if isinstance(leaf, torch.Tensor)]
            copy = Contender(lambda tensors=tensors: [tensor.clone() for tensor in tensors], name="Copy")
            peer = partial(peers.same_job, name=name, tensors=tensors)
            rows.append((place, Row(f"`{name}`, {count:,}", Contender(call), peer, None, baseline or copy, count)))
    yield from (row for _, row in sorted(rows, key=lambda pair: pair[0]))
