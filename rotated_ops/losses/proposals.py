"""The losses of the two papers' proposal networks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .._core.checks import check_same_device, check_shape, geometry_dtype, real_number
from ..anchors.selection import AnchorMaps, as_maps
from ._reduction import Reduction, reduce


def multitask_loss(logits: Tensor, deltas: Tensor, labels: Tensor, targets: Tensor, *, balance: float = 1.0) -> Tensor:
    """The RRPN paper's equations 4 to 7: cross-entropy, plus smooth L1 on the positives' deltas.

    Args:
        logits: Each anchor's class scores, of shape ``(..., C)``, with background first.
        deltas: Each anchor's predicted deltas, of shape ``(..., 5)``.
        labels: Each anchor's true class, of shape ``(...)``. It is 0 for background, and -1 for an anchor to ignore.
        targets: From :meth:`BoxCoder.encode`, shaped like ``deltas``. Only those of positives are read.
        balance: The paper's λ, the weight of the regression.

    Returns:
        The mean over the labels that are not ignored, or 0 if there are none.

    >>> multitask_loss(torch.zeros(2, 2), torch.zeros(2, 5), torch.tensor([1, -1]), torch.ones(2, 5))
    tensor(3.1931)
    """
    check_same_device(logits=logits, deltas=deltas, labels=labels, targets=targets)
    check_shape("logits", logits, logits.ndim >= 1 and logits.shape[:-1] == labels.shape, "of the labels, then C")
    for name, values in (("deltas", deltas), ("targets", targets)):
        check_shape(name, values, values.shape == (*labels.shape, 5), "of the labels, then 5")
    dtype, used = geometry_dtype(logits=logits, deltas=deltas, targets=targets), labels >= 0
    scores = logits.to(dtype).where(used[..., None], 0).log_softmax(-1)
    classes = -scores.gather(-1, labels.long().clamp(min=0)[..., None])[..., 0].where(used, 0)
    error = (deltas.to(dtype) - targets.to(dtype)).where(labels[..., None] > 0, 0)
    regression = functional.smooth_l1_loss(error, torch.zeros_like(error), reduction="sum")
    return (classes.sum() + real_number("balance", balance) * regression) / used.sum().clamp(min=1)


def _widen(pred: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    check_same_device(pred=pred, target=target)
    check_shape("target", target, target.shape == pred.shape, "of pred")
    dtype = geometry_dtype(pred=pred, target=target)
    return pred.to(dtype), target.to(dtype)


def location_loss(
    pred: Tensor, target: Tensor, reduction: Reduction = "none", *, alpha: float = 0.25, gamma: float = 2
) -> Tensor:
    """AS-RPN's focal loss, for whether each cell of a map should hold an anchor.

    Args:
        pred: Logits of any shape.
        target: Of the same shape: 1 for a cell that should, 0 for one that should not, and -1 for one to ignore.
        reduction: ``"none"``, ``"mean"`` or ``"sum"``.
        alpha: The weight of the cells with a target of 1. The others weigh ``1 - alpha``.
        gamma: How strongly the cells that are right already are played down.
    """
    pred, target = _widen(pred, target)
    towards = pred.where(target > 0, -pred).where(target >= 0, 0)
    weight = (target > 0).to(pred.dtype) * alpha + (target == 0).to(pred.dtype) * (1 - alpha)
    return reduce(-weight * (gamma * functional.logsigmoid(-towards)).exp() * functional.logsigmoid(towards), reduction)


def angle_loss(pred: Tensor, target: Tensor, reduction: Reduction = "none") -> Tensor:
    """AS-RPN's ``1 - cos Δ``, where Δ is the shorter way between two directions of a box's long side.

    It takes angles in half turns, not radians, as :class:`AnchorMaps` holds them: divide radians by π. ``pred`` and
    ``target`` have the same shape, and ``reduction`` is ``"none"``, ``"mean"`` or ``"sum"``.

    >>> angle_loss(torch.tensor([0.25, 1.0]), torch.zeros(2))
    tensor([0.2929, 0.0000])
    """
    pred, target = _widen(pred, target)
    turn = pred - target
    return reduce(1 - ((turn - (turn + 0.5).floor()) * math.pi).cos(), reduction)


def shape_loss(pred: Tensor, target: Tensor, reduction: Reduction = "none") -> Tensor:
    """AS-RPN's ``1 - min(side / target, target / side)``, which lies in [0, 1].

    ``pred`` and ``target`` have the same shape, and hold the logarithms of the sides. ``reduction`` is ``"none"``,
    ``"mean"`` or ``"sum"``.
    """
    pred, target = _widen(pred, target)
    return reduce(-torch.expm1(-(pred - target).abs()), reduction)


class SelectionLoss(NamedTuple):
    total: Tensor
    """The weighted sum of the three."""
    location: Tensor
    angle: Tensor
    shape: Tensor


def selection_loss(
    predictions: Sequence[Sequence[Tensor]],
    targets: Sequence[AnchorMaps[Tensor]],
    *,
    weights: Sequence[float] = (1.0, 1.0, 0.1),
) -> SelectionLoss:
    """AS-RPN's three losses, each summed over a pyramid and divided by its number of positive cells.

    Args:
        predictions: For each level, the location logits, the angles in half turns, and the shapes.
        targets: From :func:`selection_targets`. Angle and shape count on positive cells only.
        weights: Multiply the losses of location, angle and shape in the total.
    """
    if not predictions or len(predictions) != len(targets):
        raise ValueError(f"predictions: expected one for each of {len(targets)} levels, got {len(predictions)}")
    sums = []
    for maps, target in zip(predictions, targets, strict=True):
        location, angle, shape = as_maps(*maps)
        location_sum, positive = location_loss(location, target.location, "sum"), target.location > 0
        angle_sum = angle_loss(angle.where(positive, target.angle), target.angle, "sum")
        shape_sum = shape_loss(shape.where(positive.unsqueeze(-3), target.shape), target.shape, "sum")
        sums.append(torch.stack([location_sum, angle_sum, shape_sum, positive.sum().to(location_sum.dtype)]))
    totals = torch.stack(sums).sum(0)
    location, angle, shape = (totals[:3] / totals[3].clamp(min=1)).unbind()
    location_weight, angle_weight, shape_weight = weights
    return SelectionLoss(
        location_weight * location + angle_weight * angle + shape_weight * shape, location, angle, shape
    )
