"""Registers a kernel as a torch operator, for every device."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from . import backends

_library = torch.library.Library("rotated_ops", "DEF")


def dense(tensor: Tensor, dtype: torch.dtype, shape: tuple[int, ...] | None = None) -> Tensor:
    """The tensor in the form that kernels read, broadcast to `shape`."""
    if shape is not None and shape != tensor.shape:
        tensor = tensor.expand(shape)
    return (tensor if tensor.dtype == dtype else tensor.to(dtype)).contiguous()


@functools.cache
def _warn_of_detour(device_type: str) -> None:
    remedy = "Keep the boxes on the CPU to save the copies."
    if device_type == "cuda" and not torch.version.hip:
        remedy = "For the CUDA kernels, put nvcc on PATH and reinstall with ROTATED_OPS_CUDA=1."
    warnings.warn(f"This rotated-ops has no {device_type} kernels, so it computes on the CPU. {remedy}", stacklevel=2)


def _run_on_cpu(run: Callable[..., Any], *args: Any) -> Any:
    return run(backends.cpu, backends.cpu_queue(), *args)


def _map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return type(value)(_map_tensors(function, item) for item in value)
    return function(value) if isinstance(value, Tensor) else value


def _run_elsewhere(run: Callable[..., Any], *args: Any) -> Any:
    devices: set[torch.device] = set()
    _map_tensors(lambda tensor: devices.add(tensor.device), args)
    if len(devices) > 1:
        raise ValueError(f"expected tensors on one device, got {sorted(map(str, devices))}")
    (device,) = devices
    if device.type == "cuda" and (kernels := backends.load_cuda()):
        with torch.cuda.device(device):
            return run(kernels, (1, device.index, torch.cuda.current_stream(device).cuda_stream), *args)
    _warn_of_detour(device.type)
    return _map_tensors(lambda result: result.to(device), _run_on_cpu(run, *_map_tensors(Tensor.cpu, args)))


def define(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """`run(kernels, queue, *args)` checks, allocates and computes. `fake(*args)` only checks and allocates."""
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    _library.impl(name, functools.partial(_run_on_cpu, run), "CPU")
    _library.impl(name, functools.partial(_run_elsewhere, run), "CompositeExplicitAutograd")
    torch.library.register_fake(f"rotated_ops::{name}", fake, lib=_library)
    return getattr(torch.ops.rotated_ops, name).default


def set_gradient(op: Any, backward: Callable[..., Any], save: Callable[..., None] | None = None) -> None:
    torch.library.register_autograd(op, backward, setup_context=save, lib=_library)


def set_pair_gradient(op: Any, backward_op: Any) -> None:
    """For `op(a, b, *options)`, where `backward_op(grad, a, b, *options, of_a)` gives one argument's gradient."""

    def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.options = inputs[2:]

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        arguments = grad, *ctx.saved_tensors, *ctx.options
        # Autograd sums over broadcast dimensions, and casts to each input's dtype.
        by_a = backward_op(*arguments, True) if ctx.needs_input_grad[0] else None
        by_b = backward_op(*arguments, False) if ctx.needs_input_grad[1] else None
        return by_a, by_b, *[None] * len(ctx.options)

    set_gradient(op, backward, save)


def refuse_gradient(op: Any, message: str) -> None:
    """Without this, torch would only warn and leave the gradient out."""

    def backward(*_: Any) -> NoReturn:
        raise NotImplementedError(message)

    set_gradient(op, backward)
