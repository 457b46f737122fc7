"""The `reduction` argument of the losses."""

from torch import Tensor

from .._checks import check_option


def reduce(losses: Tensor, reduction: str) -> Tensor:
    check_option("reduction", reduction, ("none", "mean", "sum"))
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" and losses.numel() else losses.sum()
