"""Argument checks. They read shapes, dtypes and options but never values, so none synchronises a GPU."""

import math
import numbers
import operator
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

# The kernels count boxes, cells and each RoI's outputs in 32 bits, with room for padding.
MAX_COUNT = 2**31 - 2**16


def check_shape(name: str, tensor: Tensor, valid: bool, expected: str) -> None:
    if not valid:
        raise ValueError(f"{name}: expected shape {expected}, got {tuple(tensor.shape)}")


def _are_known(*sizes: int) -> bool:
    return torch.SymInt not in map(type, sizes)


def same_sizes(shape: torch.Size, other: torch.Size) -> bool:
    """Sizes that depend on the data cannot be compared while tracing, so the traced program compares them."""
    if _are_known(*shape, *other) or len(shape) != len(other):
        return shape == other
    for size, other_size in zip(shape, other, strict=True):
        torch._check(size == other_size)
    return True


def broadcast_batch(name: str, batch: torch.Size, other_name: str, other: torch.Size) -> torch.Size:
    # broadcast_shapes takes longer than a small kernel.
    if not other or (len(batch) == len(other) and _are_known(*batch, *other) and batch == other):
        return batch
    try:
        return torch.broadcast_shapes(batch, other)  # type: ignore[no-any-return]
    except RuntimeError:
        expected = f"leading sizes that broadcast with {tuple(batch)} of {name}"
        raise ValueError(f"{other_name}: expected {expected}, got {tuple(other)}") from None


def check_count(name: str, count: int, what: str) -> None:
    # A symbolic count is checked when the traced program runs.
    if isinstance(count, int) and count > MAX_COUNT:
        raise ValueError(f"{name}: expected at most {MAX_COUNT:,} {what}, got {count:,}")


def check_option(name: str, value: Any, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name}: expected one of {', '.join(map(repr, options))}, got {value!r}")


def check_same_device(**tensors: Tensor) -> None:
    (first_name, first), *others = tensors.items()
    for name, tensor in others:
        if tensor.device != first.device:
            raise ValueError(f"{name}: expected the device of {first_name}, {first.device}, got {tensor.device}")


def _is_traced_size(value: Any) -> bool:
    """torch.jit.trace makes a tensor of each size, so as to follow it."""
    return isinstance(value, Tensor) and value.ndim == 0 and torch.jit.is_tracing()


def real_number(name: str, value: Any) -> float:
    if (type(value) is float and value >= -math.inf) or _is_traced_size(value):
        return value  # type: ignore[no-any-return]
    if not isinstance(value, (float, int, torch.SymFloat, torch.SymInt, numbers.Real)):
        raise TypeError(f"{name}: expected a number, got {type(value).__name__}")
    number = torch.sym_float(value)
    if not number >= -math.inf:
        raise ValueError(f"{name}: expected a number, got {value}")
    return number  # type: ignore[return-value]


def positive_number(name: str, value: Any) -> float:
    number = real_number(name, value)
    if not 0 < number < math.inf:
        raise ValueError(f"{name}: expected a positive, finite number, got {value}")
    return number


def _pair(name: str, value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise ValueError(f"{name}: expected (height, width), got {value!r}")
    return value


def size_pair(name: str, value: Any) -> list[float]:
    return [positive_number(name, size) for size in _pair(name, value)]


def whole_pair(name: str, value: Any, minimum: int = 0) -> list[int]:
    return [whole_number(name, size, minimum) for size in _pair(name, value)]


def whole_number(name: str, value: Any, minimum: int) -> int:
    if not isinstance(value, (int, torch.SymInt)) and not _is_traced_size(value):
        if not isinstance(value, numbers.Integral):
            raise TypeError(f"{name}: expected an integer, got {value!r}")
        value = operator.index(value)
    if value < minimum:
        raise ValueError(f"{name}: expected at least {minimum}, got {value}")
    return value  # type: ignore[no-any-return]


def geometry_dtype(**tensors: Tensor) -> torch.dtype:
    """The dtype that these tensors are computed in. float32 has too few digits for integers of 32 bits or more."""
    result = torch.float32
    for name, tensor in tensors.items():
        dtype = tensor.dtype
        if dtype is torch.float32:
            continue
        if dtype.itemsize >= 4 and not dtype.is_complex:
            result = torch.float64
        elif dtype.is_complex or dtype == torch.bool:
            raise TypeError(f"{name}: expected a floating-point or integer dtype, got {dtype}")
    return result
