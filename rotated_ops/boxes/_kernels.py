"""The CPU kernels of src/ops/boxes. They serve plain calls, for which the torch code takes dozens of steps."""

from typing import Any

import torch
from torch import Tensor

from .._core import backends


def by_kernel(
    name: str, boxes: Tensor, fields: tuple[int, ...], *options: Any, dtype: torch.dtype | None = None
) -> Tensor:
    out = boxes.new_empty((*boxes.shape[:-1], *fields), dtype=dtype)
    getattr(backends.cpu, name)(backends.cpu_queue(), boxes.contiguous(), out, *options)
    return out
