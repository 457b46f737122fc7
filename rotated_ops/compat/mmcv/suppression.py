"""mmcv's NMS of rotated shapes."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from ... import nms, quad_nms
from . import upright
from ._arguments import as_boxes, as_points, without_scores


def nms_rotated(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None, clockwise: bool = True
) -> tuple[Tensor, Tensor]:
    """The kept boxes with their scores, of shape ``(K, 6)``, and their indices.

    ``labels`` holds each box's class, and only boxes of one class suppress each other.

    >>> nms_rotated(torch.tensor([[0.0, 0, 8, 4, 0], [1, 0, 8, 4, 0]]), torch.tensor([1.0, 2]), 0.5)
    (tensor([[1., 0., 8., 4., 0., 2.]]), tensor([1]))
    """
    keep = nms(as_boxes(without_scores(dets, 5), clockwise), scores, iou_threshold, labels=labels)
    return _kept(dets, scores, keep)


def nms_quadri(
    dets: Tensor, scores: Tensor, iou_threshold: float, labels: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """:func:`nms_rotated` for ``(N, 8)`` quadrilaterals. The kept ones with their scores have shape ``(K, 9)``."""
    keep = quad_nms(as_points("dets", without_scores(dets, 8)), scores, iou_threshold, labels=labels)
    return _kept(dets, scores, keep)


def batched_nms(
    boxes: Tensor, scores: Tensor, idxs: Tensor, nms_cfg: Mapping[str, Any] | None, class_agnostic: bool = False
) -> tuple[Tensor, Tensor]:
    """NMS as a config describes it. It returns the kept shapes with their scores, best first, and their indices.

    Args:
        boxes: Shapes of the kind that the config's ``type`` takes, one in each row.
        scores: One for each shape.
        idxs: Each shape's class. Only shapes of one class suppress each other.
        nms_cfg: ``type`` is ``"nms_rotated"``, ``"nms_quadri"``, ``"nms"`` for upright boxes (the default), the name
            of another function in ``mmcv.ops``, or a function. ``max_num`` limits how many are kept, and the other
            keys are that function's arguments. ``None`` only sorts.
        class_agnostic: Ignore ``idxs``. The config may also say so.

    >>> boxes, config = torch.tensor([[0.0, 0, 8, 4, 0]] * 3), {"type": "nms_rotated", "iou_threshold": 0.5}
    >>> batched_nms(boxes, torch.tensor([1.0, 2, 3]), torch.tensor([0, 0, 1]), config)[1]
    tensor([2, 1])
    """
    if nms_cfg is None:
        return _kept(boxes, scores, scores.argsort(descending=True, stable=True))
    options = dict(nms_cfg)
    options.pop("split_thr", None)  # it only bounds mmcv's memory
    kind, most = options.pop("type", "nms"), options.pop("max_num", -1)
    labels = None if options.pop("class_agnostic", class_agnostic) else idxs.long()
    if isinstance(kind, str) and kind in _COMPARE_LABELS:
        kept, keep = _COMPARE_LABELS[kind](boxes, scores, labels=labels, **options)
    else:
        function = kind if callable(kind) else getattr(sys.modules.get("mmcv.ops"), kind, None)
        if function is None:
            raise ValueError(f"nms_cfg: expected a type among {list(_COMPARE_LABELS)} or in mmcv.ops, got {kind!r}")
        kept, keep = _class_by_class(lambda *inputs: function(*inputs, **options), boxes, scores, labels)
    return (kept[:most], keep[:most]) if most > 0 else (kept, keep)


_COMPARE_LABELS: dict[str, Callable[..., tuple[Tensor, Tensor]]] = {
    "nms_rotated": nms_rotated,
    "nms_quadri": nms_quadri,
    "nms": upright.nms,
}


def _kept(dets: Tensor, scores: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
    return torch.cat([dets.index_select(0, keep), scores.index_select(0, keep).unsqueeze(1)], dim=1), keep


def _class_by_class(
    suppress: Callable[..., tuple[Tensor, Tensor]], boxes: Tensor, scores: Tensor, labels: Tensor | None
) -> tuple[Tensor, Tensor]:
    if labels is None or not len(labels):
        return suppress(boxes, scores)
    classes = [(labels == label).nonzero()[:, 0] for label in labels.unique()]
    results = [suppress(boxes[members], scores[members]) for members in classes]
    kept = torch.cat([rows for rows, _ in results])
    keep = torch.cat([members[indices] for members, (_, indices) in zip(classes, results, strict=True)])
    order = kept[:, -1].argsort(descending=True, stable=True)
    return kept[order], keep[order]
