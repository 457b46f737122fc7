"""Registers a kernel as a torch operator, for every device."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._checks import check_same_device
from . import backends

_library = torch.library.Library("rotated_ops", "DEF")


def dense(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """The tensor in the form that kernels read."""
    return (tensor if tensor.dtype == dtype else tensor.to(dtype)).contiguous()


@functools.cache
def _warn_of_detour(device_type: str) -> None:
    remedy = "Keep the boxes on the CPU to save the copies."
    if device_type == "cuda" and not torch.version.hip:
        remedy = "For the CUDA kernels, put nvcc on PATH and reinstall with ROTATED_OPS_CUDA=1."
    warnings.warn(f"This rotated-ops has no {device_type} kernels, so it computes on the CPU. {remedy}", stacklevel=2)


def _run_on_cpu(run: Callable[..., Any], *args: Any) -> Any:
    return run(backends.cpu, backends.cpu_queue(), *args)


def _run_elsewhere(run: Callable[..., Any], *args: Any) -> Any:
    check_same_device(**{f"argument {i}": arg for i, arg in enumerate(args) if isinstance(arg, Tensor)})
    device = args[0].device
    if device.type == "cuda" and (kernels := backends.load_cuda()):
        with torch.cuda.device(device):
            return run(kernels, (1, device.index, torch.cuda.current_stream(device).cuda_stream), *args)
    _warn_of_detour(device.type)
    result = _run_on_cpu(run, *(arg.cpu() if isinstance(arg, Tensor) else arg for arg in args))
    return result.to(device) if isinstance(result, Tensor) else tuple(part.to(device) for part in result)


def define(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """`run(kernels, queue, *args)` checks, allocates and computes. `fake(*args)` only checks and allocates."""
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, functools.partial(_run_on_cpu, run), "CPU")
    _library.impl(name, functools.partial(_run_elsewhere, run), "CompositeExplicitAutograd")
    torch.library.register_fake(f"rotated_ops::{name}", fake, lib=_library)
    return getattr(torch.ops.rotated_ops, name).default


def set_gradient(op: Any, backward: Callable[..., Any], save: Callable[..., None] | None = None) -> None:
    torch.library.register_autograd(op, backward, setup_context=save, lib=_library)


def refuse_gradient(op: Any, message: str) -> None:
    """Without this, torch would only warn and leave the gradient out."""

    def backward(*_: Any) -> NoReturn:
        raise NotImplementedError(message)

    set_gradient(op, backward)
