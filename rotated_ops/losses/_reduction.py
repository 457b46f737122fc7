"""The `reduction` argument of the losses."""

from typing import Literal, get_args

from torch import Tensor

from .._core.checks import check_option

Reduction = Literal["none", "mean", "sum"]
_REDUCTIONS = get_args(Reduction)


def reduce(losses: Tensor, reduction: str) -> Tensor:
    check_option("reduction", reduction, _REDUCTIONS)
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" and losses.numel() else losses.sum()
