"""Lets functions that are written for tensors take NumPy arrays and lists."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad

from ._checks import broadcast_batch, check_boxes, check_same_device, geometry_dtype

ArrayLike = Tensor | NDArray[Any] | Sequence[Any]
# A tensor if any argument is one, otherwise an array. Callers know which, and unions would burden them.
Array = Any

# What `[]` stands for, by argument name, unless a function says otherwise. Any other argument holds boxes.
_EMPTY_SHAPES = {"scores": (0,), "labels": (0,), "rois": (0, 6), "bounds": (0, 4), "quads": (0, 4, 2)}


def _from_numpy(name: str, value: Any, empty_shape: tuple[int, ...]) -> Tensor:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name}: expected a tensor, an array or evenly nested lists ({error})") from error
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"{name}: expected numbers, got {type(value).__name__} of {array.dtype}")
    if array.shape == (0,) and not isinstance(value, np.ndarray):
        return torch.empty(empty_shape, dtype=torch.int64)
    if not (array.flags.carray and array.dtype.isnative) or min(array.strides, default=0) < 0:
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def to_tensors(
    optional: Sequence[str] = ("labels",), empty: Mapping[str, tuple[int, ...]] = _EMPTY_SHAPES, **values: Any
) -> tuple[list[Any], bool]:
    """Returns the values as tensors on one device, and whether any was a tensor. An optional None stays."""
    given = {name: value for name, value in values.items() if isinstance(value, Tensor)}
    for name, tensor in given.items():
        if type(tensor) is not Tensor and hasattr(tensor, "canvas_size") and tensor.shape[-1] != 2:
            raise TypeError(
                f'{name}: torchvision\'s boxes have other fields; use convert({name}, "torchvision", "xywha")'
            )
    if len(given) > 1:
        check_same_device(**given)
    if len(given) == len(values):
        return list(values.values()), True
    devices = [tensor.device for tensor in given.values()]
    tensors = []
    for name, value in values.items():
        if name not in given and (value is not None or name not in optional):
            value = _from_numpy(name, value, empty.get(name, (0, 5)))
            if devices:
                value = value.to(devices[0])
        tensors.append(value)
    return tensors, len(given) > 0


def to_boxes(boxes: Any, name: str = "boxes") -> tuple[Tensor, bool]:
    """Returns boxes of shape (..., 5) as a float32 or float64 tensor, and whether they were a tensor."""
    (tensor,), any_tensor = ([boxes], True) if type(boxes) is Tensor else to_tensors(**{name: boxes})
    check_boxes(name, tensor)
    return tensor if tensor.dtype == torch.float32 else tensor.to(geometry_dtype(**{name: tensor})), any_tensor


def own_copy(boxes: Tensor) -> Tensor:
    """To change a few columns of a copy is several times faster than to take the fields apart and stack them."""
    return boxes.clone(memory_format=torch.contiguous_format)


def to_box_pairs(**two: Any) -> tuple[Tensor, Tensor, bool]:
    """Returns two sets of boxes whose leading sizes broadcast, in the dtype that they are computed in."""
    (first, second), any_tensor = to_tensors(**two)
    first_name, second_name = two
    check_boxes(first_name, first)
    check_boxes(second_name, second)
    broadcast_batch(first_name, first.shape[:-1], second_name, second.shape[:-1])
    dtype = geometry_dtype(**{first_name: first, second_name: second})
    return first.to(dtype), second.to(dtype), any_tensor


def like_inputs(result: Tensor, any_tensor: bool) -> Array:
    return result if any_tensor else result.numpy()


def refuse_forward_mode(*tensors: Tensor) -> None:
    """torch would take the tangent of a registered op to be zero, and say nothing."""
    for tensor in tensors:
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError("rotated-ops has no forward-mode derivatives")
