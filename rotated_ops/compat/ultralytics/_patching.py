"""Puts the replacements into ultralytics, and takes them out again."""

import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ... import box_iou, nms
from .._patching import swap_into
from ._assignment import assign
from ._guard import check_release
from ._suppression import fast_nms, unsigned

# Below this many boxes, ultralytics' matrix is quicker than a search.
_FEW_BOXES = 200

_applied = ExitStack()


def patch(exact: bool = False) -> ExitStack:
    """Replaces the rotated NMS and the rotated assigner of ultralytics, in this process and in its DDP children.

    Call it once, before or after you load a model. Calling it again replaces the earlier patch.

    Args:
        exact: By default the detections, scores and losses stay those of ultralytics, which measures overlap by
            ProbIoU. If true, NMS, validation, assignment and tracking use the true IoU instead, and NMS is greedy.
            True IoU is lower than ProbIoU, so pass ``iou=0.5`` to ``train``, ``val`` and ``predict``.

    Returns:
        An object whose ``close()`` undoes the patch. It also works in a ``with`` statement.

    Raises:
        RuntimeError: The installed release of ultralytics works differently inside. It is left unpatched.
    """
    global _applied
    _applied.close()
    check_release(_suppress_by_probiou, assign)
    from unittest import mock

    from ultralytics.utils import dist, metrics, tal
    from ultralytics.utils.nms import TorchNMS

    assigner = tal.RotatedTaskAlignedAssigner
    with ExitStack() as undo:

        def replace(owner: Any, name: str, value: Any) -> None:
            undo.enter_context(mock.patch.object(owner, name, value))

        replace(TorchNMS, "fast_nms", staticmethod(_nms_for(TorchNMS.fast_nms, metrics.batch_probiou, exact)))
        replace(assigner, "_forward", _assignment_for(assigner))
        replace(dist, "generate_ddp_file", _patching_children(dist.generate_ddp_file, bool(exact)))
        if exact:
            replace(assigner, "iou_calculation", _true_iou_of_pairs)
            undo.enter_context(swap_into("ultralytics", [batch_probiou]))
        _applied = undo.pop_all()
    return _applied


def batch_probiou(obb1: Any, obb2: Any, eps: float = 0.0) -> Tensor:
    """The true IoU, under the name that it stands in for."""
    return box_iou(unsigned(torch.as_tensor(obb1)), unsigned(torch.as_tensor(obb2)))


def _true_iou_of_pairs(_: Any, gt_bboxes: Tensor, pd_bboxes: Tensor) -> Tensor:
    return box_iou(gt_bboxes, unsigned(pd_bboxes), aligned=True)


def _suppress_by_probiou(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    metrics = import_module("ultralytics.utils.metrics")
    return fast_nms(boxes, scores, threshold, metrics.probiou, metrics.batch_probiou)


def _suppress_by_iou(boxes: Tensor, scores: Tensor, threshold: float, fixed_size: bool) -> Tensor:
    keep = nms(unsigned(boxes), scores, float(threshold))
    if not fixed_size:
        return keep
    # Some export formats need all indices, with the scores of the suppressed boxes zeroed in place.
    scores *= torch.zeros_like(scores).index_fill(0, keep, 1)
    return scores.topk(scores.shape[0]).indices


def _nms_for(stock: Callable[..., Tensor], probiou: Callable[..., Tensor], exact: bool) -> Callable[..., Tensor]:
    signature = inspect.signature(stock)

    @functools.wraps(stock)
    def suppress(*args: Any, **kwargs: Any) -> Tensor:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        boxes, scores, threshold, use_triu, iou_func, _ = given.args
        if exact and iou_func in (probiou, batch_probiou):
            return _suppress_by_iou(boxes, scores, threshold, not use_triu)
        # An exported model keeps ultralytics' own graph, which every one of its formats can hold.
        is_exporting = not use_triu or torch._C._is_tracing() or torch.compiler.is_compiling()
        if iou_func is not probiou or is_exporting or len(boxes) < _FEW_BOXES:
            return stock(*args, **kwargs)
        # Rounding decides which far boxes pass a threshold near 0, and most of what passes in half precision.
        if not 1e-3 <= threshold <= 1 or boxes.dtype not in (torch.float32, torch.float64):
            return stock(*args, **kwargs)
        return _suppress_by_probiou(boxes, scores, threshold)

    return suppress


def _assignment_for(assigner: Any) -> Callable[..., Any]:
    stock = assigner._forward

    def forward(self: Any, *args: Tensor, **extra: Tensor) -> Any:
        # A subclass may override any of the steps that the replacement leaves out.
        return (assign if type(self) is assigner else stock)(self, *args, **extra)

    return forward


def _patching_children(write_script: Callable[[Any], str], exact: bool) -> Callable[[Any], str]:
    """DDP's processes run a script that ultralytics writes, and none of the user's own."""

    def write_patched_script(trainer: Any) -> str:
        script = Path(write_script(trainer))
        start = (
            'if __name__ == "__main__":\n'
            f"    import sys\n    sys.path = {list(map(str, sys.path))!r}\n"
            f"    from {__package__} import patch\n    patch(exact={exact})\n"
        )
        script.write_text(start + script.read_text(encoding="utf-8"), encoding="utf-8")
        return str(script)

    return write_patched_script
