"""Finds out whether the installed ultralytics works as the replacements assume."""

import inspect
from collections.abc import Callable
from importlib import import_module
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

TESTED_RELEASE = "8.4.190"

# Each function, and the names through which it must reach what is replaced.
_CALLERS = {
    "utils.nms:non_max_suppression": ["TorchNMS", "fast_nms", "batch_probiou"],
    "utils.tal:RotatedTaskAlignedAssigner.forward": ["_forward"],
    "utils.loss:v8OBBLoss.__init__": ["RotatedTaskAlignedAssigner"],
    "utils.metrics:ConfusionMatrix.process_batch": ["batch_probiou"],
    "utils.dist:generate_ddp_command": ["generate_ddp_file"],
    "engine.trainer:BaseTrainer.train": ["generate_ddp_command"],
    "models.yolo.obb.val:OBBValidator._process_batch": ["batch_probiou"],
}
# Each function that is replaced, and the arguments that it must take.
_ARGUMENTS = {
    "utils.nms:TorchNMS.fast_nms": "boxes scores iou_threshold use_triu iou_func exit_early",
    "utils.metrics:batch_probiou": "obb1 obb2 eps",
    "utils.tal:RotatedTaskAlignedAssigner._forward": (
        "self pd_scores pd_bboxes anc_points gt_labels gt_bboxes mask_gt extra"
    ),
    "utils.tal:RotatedTaskAlignedAssigner.iou_calculation": "self gt_bboxes pd_bboxes",
    "utils.dist:generate_ddp_file": "trainer",
}


def _find(path: str) -> Any:
    module, name = path.split(":")
    return inspect.unwrap(attrgetter(name)(import_module(f"ultralytics.{module}")))


def _check_layout() -> None:
    for path, names in _CALLERS.items():
        if missing := set(names) - set(_find(path).__code__.co_names):
            raise ValueError(f"{path} does not use {', '.join(sorted(missing))}")
    for path, arguments in _ARGUMENTS.items():
        if list(inspect.signature(_find(path)).parameters) != arguments.split():
            raise ValueError(f"{path} takes other arguments")


def _check_results(suppress: Callable[..., Tensor], assign: Callable[..., tuple[Tensor, ...]]) -> None:
    """Runs the replacements beside the originals on a small, crowded scene."""
    generator = torch.Generator().manual_seed(0)

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator)

    points = torch.cartesian_prod(*[torch.arange(4.0, 96, 8)] * 2)
    scale, least = torch.tensor([[96, 96, 40, 20, 3], [0, 0, 4, 4, 0]])
    gt, boxes = uniform(2, 12, 5) * scale + least, uniform(2, len(points), 5) * scale + 4 * least
    boxes[..., :2] = points
    scores, is_real = uniform(2, len(points), 3), (uniform(2, 12, 1) < 0.8).float()

    arguments = boxes[0], scores[0, :, 0], 0.5
    expected = _find("utils.nms:TorchNMS.fast_nms")(*arguments, iou_func=_find("utils.metrics:batch_probiou"))
    if not torch.equal(suppress(*arguments), expected):
        raise ValueError("its NMS keeps other boxes")
    for final_k in (None, 1):
        assigner = _find("utils.tal:RotatedTaskAlignedAssigner")(topk=4, num_classes=3, alpha=0.5, topk2=final_k)
        inputs = scores, boxes, points, (3 * uniform(2, 12, 1)).floor(), gt * is_real, is_real
        if not all(map(torch.allclose, assigner(*inputs), assign(assigner, *inputs))):
            raise ValueError("its assigner gives other targets")


def check_release(suppress: Callable[..., Tensor], assign: Callable[..., tuple[Tensor, ...]]) -> None:
    version = import_module("ultralytics").__version__
    try:
        _check_layout()
        with torch.device("cpu"):
            _check_results(suppress, assign)
    except Exception as error:  # moved internals can fail in any way
        raise RuntimeError(
            f"rotated-ops cannot patch ultralytics {version}, and has changed nothing: {error}. "
            f"It is tested with ultralytics=={TESTED_RELEASE}."
        ) from error
