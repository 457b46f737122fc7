"""box_iou. Most pairs of a large matrix are far apart, so it computes a few columns of each row at a time."""

import torch
from torch import Tensor

from ..functional.box_iou import box_iou_op
from ._geometry import bounds, meet, nan_unless_finite, overlap, prepare
from ._loops import is_fixed, repeat

# Up to this many pairs, finding the near ones costs more than it saves.
_FEW_PAIRS = 2**14
# The most turns that a matrix takes, if every pair is near.
_TURNS = 24


def box_iou(a: Tensor, b: Tensor, mode: str, aligned: bool) -> Tensor:
    like = box_iou_op.fake(a, b, mode, aligned)
    a, b = a.to(like.dtype), b.to(like.dtype)
    if not aligned and not (is_fixed(*like.shape) and like.numel() <= _FEW_PAIRS):
        a, b = (boxes.expand(*like.shape[:-2], -1, -1) for boxes in (a, b))
        blank = nan_unless_finite(a)[..., None] + nan_unless_finite(b)[..., None, :]
        return blank - _minus_overlaps(prepare(a), prepare(b), mode)
    if not aligned:
        a, b = a[..., None, :], b[..., None, :, :]
    return overlap(prepare(a), prepare(b), mode) + (nan_unless_finite(a) + nan_unless_finite(b))


def _minus_overlaps(a: list[Tensor], b: list[Tensor], mode: str) -> Tensor:
    """The sign lets a 1 mark a pair that is still to compute."""

    def turn(_: Tensor, matrix: Tensor, *fields: Tensor) -> tuple[Tensor, Tensor]:
        count = (matrix.shape[-1] + (_TURNS - 1)) // _TURNS
        marks, columns = matrix.topk(count)
        # Runtimes broadcast fastest along a long last axis.
        across = columns.transpose(-1, -2)
        others = [field.gather(-1, across.flatten(-2)).view_as(across) for field in fields[7:]]
        ratios = overlap([field[..., None, :] for field in fields[:7]], others, mode)
        return marks[..., -1:].relu().sum() > 0, matrix.scatter(-1, columns, -ratios.transpose(-1, -2))

    near = meet(bounds(a), bounds(b)).to(a[0].dtype)
    return repeat(turn, (torch.ones_like(near[..., :1]).sum() > 0, near), [*a, *b])[0]
