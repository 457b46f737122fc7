"""Lets functions that are written for tensors take NumPy arrays and lists."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import TypeVar

from .checks import broadcast_batch, check_same_device, geometry_dtype
from .items import BOX, Item

# A function takes `ArrayLike[Array]` and returns `Array`. Only a tensor among the arguments binds the variable, so type
# checkers infer a tensor if there is one, and otherwise the default.
Array = TypeVar("Array", bound=Tensor | NDArray[Any], default=NDArray[Any])
_Result = TypeVar("_Result", covariant=True)
_Wanted = TypeVar("_Wanted")


class _TensorLike(Protocol[_Result]):
    """Tensors have this method, and arrays do not. Unlike the tensor's own type, it says Tensor for a subclass too."""

    def detach(self) -> _Result: ...


ArrayLike: TypeAlias = _TensorLike[Array] | NDArray[Any] | Sequence[Any]
# For arguments that have no say in the type of the result.
Data: TypeAlias = ArrayLike[Any]


def _from_numpy(name: str, value: Any, item: Item) -> Tensor:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name}: expected a tensor, an array or evenly nested lists ({error})") from error
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"{name}: expected numbers, got {type(value).__name__} of {array.dtype}")
    if array is not value and array.shape == (0,):
        return torch.empty(0, dtype=item.empty_dtype)
    if not (array.flags.carray and array.dtype.isnative) or (array.ndim and min(array.strides) < 0):
        array = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


def _check_digits(name: str, integers: Tensor) -> None:
    """Looking at values would synchronise a GPU and break a trace, so those go unchecked."""
    is_readable = integers.is_cpu and not torch.compiler.is_compiling()
    if is_readable and (integers.double().abs() >= 2**53).any():
        raise ValueError(f"{name}: expected integers below 2**53, as float64 cannot hold larger ones exactly")


def to_tensors(**inputs: tuple[Any, Item]) -> tuple[list[Any], bool]:
    """Takes each argument with the item that it holds.

    Returns them as tensors on one device, and whether any was a tensor. An empty list or 1-D array holds no items.
    """
    tensors, first_name, device = [], "", None
    for name, (value, item) in inputs.items():
        if isinstance(value, Tensor):
            if type(value) is not Tensor and hasattr(value, "canvas_size") and value.shape[-1] != 2:
                raise TypeError(
                    f'{name}: torchvision\'s boxes have other fields; use convert({name}, "torchvision", "xywha")'
                )
            if device is None:
                first_name, device = name, value.device
            elif value.device != device:
                check_same_device(**{first_name: inputs[first_name][0], name: value})
        elif value is not None or not item.optional:
            value = _from_numpy(name, value, item)
        if item.fields and value is not None:
            if value.ndim == 1 and value.shape[0] == 0:
                value = value.reshape(0, *item.fields)
            elif value.dtype in _WIDEST_INTEGERS:
                _check_digits(name, value)
        tensors.append(value)
    if device is not None and device != _CPU:
        tensors = [tensor if tensor is None else tensor.to(device) for tensor in tensors]
    return tensors, device is not None


_CPU, _WIDEST_INTEGERS = torch.device("cpu"), (torch.int64, torch.uint64)


def like_inputs(result: Tensor, any_tensor: bool) -> _Wanted:  # type: ignore[type-var]
    """Its type is whichever the caller has promised, which a checker cannot work out from `any_tensor`."""
    return result if any_tensor else result.numpy()  # type: ignore[return-value]


def to_boxes(boxes: Any, name: str = "boxes") -> tuple[Tensor, bool]:
    """Returns boxes of shape (..., 5) as a float32 or float64 tensor, and whether they were a tensor."""
    (tensor,), any_tensor = to_tensors(**{name: (boxes, BOX)})
    BOX.leading(name, tensor)
    return tensor if tensor.dtype == torch.float32 else tensor.to(geometry_dtype(**{name: tensor})), any_tensor


def to_box_pairs(**two: Any) -> tuple[Tensor, Tensor, bool]:
    """Returns two sets of boxes whose leading sizes broadcast, in the dtype that they are computed in."""
    (first, second), any_tensor = to_tensors(**{name: (value, BOX) for name, value in two.items()})
    first_name, second_name = two
    broadcast_batch(first_name, BOX.leading(first_name, first), second_name, BOX.leading(second_name, second))
    dtype = geometry_dtype(**{first_name: first, second_name: second})
    return first.to(dtype), second.to(dtype), any_tensor


def own_copy(boxes: Tensor) -> Tensor:
    """To change a few columns of a copy is several times faster than to take the fields apart and stack them."""
    return boxes.clone(memory_format=torch.contiguous_format)


def write_back(boxes: Tensor, field: int, changed: Tensor) -> None:
    """For a column that was changed in place. torch's tracing ONNX exporter drops such writes to a view."""
    if torch.jit.is_tracing():
        boxes[..., field] = changed
