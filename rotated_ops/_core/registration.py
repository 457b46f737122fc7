"""Registers a kernel as a torch operator, for every device."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import backends, modes

_library = torch.library.Library("rotated_ops", "DEF")

# Feature maps are too large to copy to the CPU, so on a device without kernels these run as their twins.
_POOLERS = ("rroi_align", "rroi_pool")
# The twins whose gradient is the operator's.
_DIFFERENTIABLE_TWINS = (*_POOLERS, "to_corners")


def dense(tensor: Tensor, dtype: torch.dtype, shape: tuple[int, ...] | None = None) -> Tensor:
    """The tensor in the form that kernels read, broadcast to `shape`."""
    if shape is not None and shape != tensor.shape:
        tensor = tensor.expand(shape)
    return (tensor if tensor.dtype == dtype else tensor.to(dtype)).contiguous()


@functools.cache
def _obstacle(device: torch.device) -> str | None:
    """Why no kernel can run on this device, and what to do about it. None if they can."""
    if device.type == "cuda":
        return backends.cuda_obstacle(device.index)
    return None if device.type in ("cpu", "meta") else "It has none for that device."


@functools.cache
def _warn_of_detour(device: torch.device, detour: str) -> None:
    warnings.warn(f"rotated-ops can run no kernels on {device}, so it {detour}. {_obstacle(device)}", stacklevel=2)


@modes.asked_while_compiling
def _pools_without_kernels(device: torch.device) -> bool:
    if _obstacle(device):
        _warn_of_detour(device, "pools with torch's own operators, which are slower")
    return bool(_obstacle(device))


def _run_on_cpu(run: Callable[..., Any], *args: Any) -> Any:
    return run(backends.cpu, backends.cpu_queue(), *args)


def _map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return type(value)(_map_tensors(function, item) for item in value)
    return function(value) if isinstance(value, Tensor) else value


def _run_elsewhere(run: Callable[..., Any], cpu_only: bool, *args: Any) -> Any:
    devices: set[torch.device] = set()
    _map_tensors(lambda tensor: devices.add(tensor.device), args)
    if len(devices) > 1:
        raise ValueError(f"expected tensors on one device, got {sorted(map(str, devices))}")
    (device,) = devices
    if not cpu_only and device.type == "cuda" and not _obstacle(device):
        kernels = backends.load_cuda()
        if device.index == torch.cuda.current_device():
            return run(kernels, backends.cuda_queue(device), *args)
        with torch.cuda.device(device):
            return run(kernels, backends.cuda_queue(device), *args)
    if device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("This op of rotated-ops computes on the CPU here, so a CUDA graph cannot capture it.")
    if not cpu_only:
        _warn_of_detour(device, "copies the boxes to the CPU and computes there")
    return _map_tensors(lambda result: result.to(device), _run_on_cpu(run, *_map_tensors(Tensor.cpu, args)))


def _tags(cpu_only: bool) -> tuple[torch.Tag, ...]:
    """torch.compile leaves an operator out of its CUDA graphs if told so, from torch 2.8 on."""
    detours = (cpu_only or not backends._is_built("_cuda") or torch.version.hip) and hasattr(
        torch.Tag, "cudagraph_unsafe"
    )
    return (torch.Tag.pt2_compliant_tag, *([torch.Tag.cudagraph_unsafe] if detours else []))


# The keys that torch's dispatcher has set on a thread where nothing is tracing or transforming a call.
_KEY = torch._C.DispatchKey
_SELECT = torch._C.DispatchKeySet(_KEY.BackendSelect)
_PLAIN_THREADS = {_SELECT.raw_repr(), _SELECT.add(_KEY.ADInplaceOrView).raw_repr()}


def _needs_dispatcher(args: Sequence[Any]) -> bool:
    for value in args:
        if isinstance(value, Tensor):
            # A lazily negated tensor, or one of autograd's zeros, has no memory that holds its values.
            if type(value) is not Tensor or not value.is_cpu or value.is_neg() or value._is_zerotensor():
                return True
            if value.layout is not torch.strided or (value.requires_grad and torch.is_grad_enabled()):
                return True
        elif type(value) is list and _needs_dispatcher(value):
            return True
    return False


def _is_watched() -> bool:
    return (
        torch._C._dispatch_tls_local_include_set().raw_repr() not in _PLAIN_THREADS
        or torch._C._is_torch_function_mode_enabled()
        or torch.autograd._profiler_enabled()
    )


def is_plain_call(*args: Any) -> bool:
    """Whether these are ordinary CPU tensors, in a call that nothing traces, transforms or differentiates."""
    return not (
        torch.compiler.is_compiling()
        or modes.mode.is_portable
        or forward_ad._current_level >= 0
        or _needs_dispatcher(args)
        or _is_watched()
    )


def _refuse_tangent(tensor: Tensor) -> None:
    """torch would take the tangent of a registered op to be zero, and say nothing."""
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError("rotated-ops has no forward-mode derivatives")


class Operator:
    """``torch.ops.rotated_ops.NAME``.

    Args:
        schema: Its name, arguments and results, as torch writes them.
        run: ``run(kernels, queue, *args)`` checks, allocates and computes.
        fake: ``fake(*args)`` only checks and allocates.
        cpu_only: The work is sequential, so the quickest way on any device is a copy to the CPU and back.
    """

    def __init__(self, schema: str, run: Callable[..., Any], fake: Callable[..., Any], cpu_only: bool = False) -> None:
        self.name = _library.define(schema, tags=_tags(cpu_only))
        _library.impl(self.name, functools.partial(_run_on_cpu, run), "CPU")
        _library.impl(self.name, functools.partial(_run_elsewhere, run, cpu_only), "CompositeExplicitAutograd")
        torch.library.register_fake(f"rotated_ops::{self.name}", fake, lib=_library)
        self.overload = getattr(torch.ops.rotated_ops, self.name).default
        self.fake, self._run, self._has_real_results = fake, run, False

    def __call__(self, *args: Any) -> Any:
        if is_plain_call(*args):
            # The dispatcher would come straight here, and take longer to do so than a small kernel runs.
            return self._run(backends.cpu, backends.cpu_queue(), *args)
        if self._has_real_results and forward_ad._current_level >= 0:
            _map_tensors(_refuse_tangent, args)
        return self._choose(args)(*args)

    def _choose(self, args: Sequence[Any]) -> Any:
        """The operator, or its twin."""
        exporting = modes.in_any_export()
        wants_twin = modes.mode.is_portable or (exporting and modes.in_onnx_export())
        if not (wants_twin or (self.name in _POOLERS and _pools_without_kernels(args[1].device))):
            return self.overload
        from .. import _portable  # it imports the modules that import this one

        if exporting and wants_twin:
            return functools.partial(_portable.export, self.name)
        learns = torch.is_grad_enabled() and any(isinstance(value, Tensor) and value.requires_grad for value in args)
        if learns and self._has_real_results and self.name not in _DIFFERENTIABLE_TWINS:
            return self.overload
        return _portable.TWINS.get(self.name, self.overload)

    def set_gradient(self, backward: Callable[..., Any], save: Callable[..., None] | None = None) -> None:
        torch.library.register_autograd(self.overload, backward, setup_context=save, lib=_library)
        self._has_real_results = True

    def set_pair_gradient(self, backward_op: "Operator") -> None:
        """For `self(a, b, *options)`, where `backward_op(grad, a, b, *options, of_a)` gives one argument's gradient."""

        def save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
            ctx.save_for_backward(*inputs[:2])
            ctx.options = inputs[2:]

        def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
            arguments = grad, *ctx.saved_tensors, *ctx.options
            # Autograd sums over broadcast dimensions, and casts to each input's dtype.
            by_a = backward_op(*arguments, True) if ctx.needs_input_grad[0] else None
            by_b = backward_op(*arguments, False) if ctx.needs_input_grad[1] else None
            return by_a, by_b, *[None] * len(ctx.options)

        self.set_gradient(backward, save)

    def refuse_gradient(self, message: str) -> None:
        """Without this, torch would only warn and leave the gradient out."""

        def backward(*_: Any) -> NoReturn:
            raise NotImplementedError(message)

        self.set_gradient(backward)
