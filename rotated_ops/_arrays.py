"""Lets functions that are written for tensors take NumPy arrays and lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad

from ._checks import check_boxes, check_same_device, geometry_dtype

ArrayLike = Tensor | NDArray[Any] | Sequence[Any]
# A tensor if any argument is one, otherwise an array. Callers know which, and unions would burden them.
Array = Any

# What `[]` stands for, by argument name. Any other argument holds boxes.
_EMPTY_SHAPES = {"scores": (0,), "labels": (0,), "rois": (0, 6), "points": (0, 1, 2)}


def _from_numpy(name: str, value: Any) -> Tensor:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name}: expected a tensor, an array or evenly nested lists ({error})") from error
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"{name}: expected numbers, got {type(value).__name__} of {array.dtype}")
    if array.shape == (0,) and not isinstance(value, np.ndarray):
        return torch.empty(_EMPTY_SHAPES.get(name, (0, 5)), dtype=torch.int64)
    if not (array.flags.carray and array.dtype.isnative) or min(array.strides, default=0) < 0:
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def to_tensors(**values: Any) -> tuple[list[Any], bool]:
    """Returns the values as tensors on one device, and whether any was a tensor. None stays None."""
    given = {name: value for name, value in values.items() if isinstance(value, Tensor)}
    if len(given) > 1:
        check_same_device(**given)
    if len(given) == len(values):
        return list(values.values()), True
    device = next((tensor.device for tensor in given.values()), None)
    tensors = []
    for name, value in values.items():
        if name not in given and (value is not None or name not in ("labels", "gt")):
            value = _from_numpy(name, value)
            if device is not None:
                value = value.to(device)
        tensors.append(value)
    return tensors, bool(given)


def to_boxes(boxes: Any) -> tuple[Tensor, bool]:
    """Returns boxes of shape (..., 5) as a float32 or float64 tensor, and whether they were a tensor."""
    (tensor,), any_tensor = to_tensors(boxes=boxes)
    check_boxes("boxes", tensor)
    return tensor.to(geometry_dtype(boxes=tensor)), any_tensor


def like_inputs(result: Tensor, any_tensor: bool) -> Array:
    return result if any_tensor else result.numpy()


def refuse_forward_mode(*tensors: Tensor) -> None:
    """torch would take the tangent of a registered op to be zero, and say nothing."""
    for tensor in tensors:
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError("rotated-ops has no forward-mode derivatives")
