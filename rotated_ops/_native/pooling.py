"""The operators behind rroi_pool."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._checks import check_count, check_option, check_shape, geometry_dtype
from .backends import DTYPE_CODES, Queue
from .registration import define, dense, refuse_gradient, set_gradient

METHODS = ("cover", "paper")


def _empty(like: Tensor, shape: Sequence[int], dtype: torch.dtype, channels_last: bool) -> Tensor:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=dtype, device=like.device, memory_format=layout)


def _check(name: str, features: Tensor, rois: Tensor, input_size: Sequence[int], output_size: Sequence[int]) -> None:
    if features.dtype not in DTYPE_CODES:
        raise TypeError(f"{name}: expected float16, bfloat16, float32 or float64, got {features.dtype}")
    check_shape(name, features, features.ndim == 4 and len(input_size) == 4, "(N, C, H, W)")
    check_shape("rois", rois, rois.ndim == 2 and rois.shape[1] == 6, "(K, 6), batch index first")
    geometry_dtype(rois=rois)
    if len(output_size) != 2 or output_size[0] < 1 or output_size[1] < 1:
        raise ValueError(f"output_size: expected a positive (height, width), got {tuple(output_size)}")
    for size in (input_size[2] * input_size[3], input_size[2], input_size[3]):
        check_count("input", size, "cells a channel")
    check_count("output_size", input_size[1] * output_size[0] * output_size[1], "outputs a RoI")


def _allocate(
    input: Tensor,
    rois: Tensor,
    output_size: Sequence[int],
    spatial_scale: float,
    method: str,
    channels_last: bool,
    with_argmax: bool,
) -> tuple[Tensor, Tensor]:
    _check("input", input, rois, input.shape, output_size)
    check_option("method", method, METHODS)
    shape = (rois.shape[0], input.shape[1], *output_size)
    argmax = _empty(input, shape, torch.int32, channels_last) if with_argmax else input.new_empty(0, dtype=torch.int32)
    return _empty(input, shape, input.dtype, channels_last), argmax


def _rroi_pool(kernels: ModuleType, queue: Queue, input: Tensor, rois: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    out, argmax = _allocate(input, rois, *options)
    output_size, spatial_scale, method, _, with_argmax = options
    if not 0 < spatial_scale < math.inf:
        raise ValueError(f"spatial_scale: expected a positive, finite number, got {spatial_scale}")
    if out.numel():
        features, rois = input.flatten(2), dense(rois, geometry_dtype(rois=rois))
        kernels.rroi_pool(
            queue,
            DTYPE_CODES[input.dtype],
            features.data_ptr(),
            features.stride(),
            DTYPE_CODES[rois.dtype],
            rois.data_ptr(),
            (*input.shape, rois.shape[0], *output_size),
            spatial_scale,
            METHODS.index(method),
            out.data_ptr(),
            argmax.data_ptr() if with_argmax else 0,
            _dense_strides(out),
        )
    return out, argmax


def _dense_strides(tensor: Tensor) -> tuple[int, int, int]:
    """Item, channel and cell strides. torch's own are arbitrary for a dimension of size 1."""
    _, channels, height, width = tensor.shape
    cells = height * width
    return (channels * cells, cells, 1) if tensor.is_contiguous() else (channels * cells, 1, channels)


def _allocate_gradient(
    grad: Tensor, argmax: Tensor, rois: Tensor, input_size: Sequence[int], channels_last: bool, wide: bool = False
) -> Tensor:
    _check("grad", grad, rois, input_size, grad.shape[2:])
    check_shape("grad", grad, grad.shape[:2] == (rois.shape[0], input_size[1]), "(K, C, height, width)")
    check_shape("argmax", argmax, argmax.shape == grad.shape and argmax.dtype == torch.int32, "of grad, in int32")
    return _empty(grad, input_size, geometry_dtype(grad=grad) if wide else grad.dtype, channels_last)


def _rroi_pool_backward(
    kernels: ModuleType,
    queue: Queue,
    grad: Tensor,
    argmax: Tensor,
    rois: Tensor,
    input_size: Sequence[int],
    channels_last: bool,
) -> Tensor:
    sums = _allocate_gradient(grad, argmax, rois, input_size, channels_last, wide=True)
    if sums.numel():
        shape = (*input_size, rois.shape[0], *grad.shape[2:])
        grad, argmax, rois = grad.flatten(2), argmax.flatten(2), dense(rois, geometry_dtype(rois=rois))
        kernels.rroi_pool_backward(
            queue,
            DTYPE_CODES[grad.dtype],
            grad.data_ptr(),
            grad.stride(),
            argmax.data_ptr(),
            argmax.stride(),
            DTYPE_CODES[rois.dtype],
            rois.data_ptr(),
            shape,
            torch.are_deterministic_algorithms_enabled(),
            sums.data_ptr(),
            _dense_strides(sums),
        )
    return sums.to(grad.dtype)


rroi_pool = define(
    "rroi_pool(Tensor input, Tensor rois, SymInt[] output_size, float spatial_scale, str method, bool channels_last,"
    " bool with_argmax) -> (Tensor, Tensor)",
    _rroi_pool,
    _allocate,
)
rroi_pool_backward = define(
    "rroi_pool_backward(Tensor grad, Tensor argmax, Tensor rois, SymInt[] input_size, bool channels_last) -> Tensor",
    _rroi_pool_backward,
    _allocate_gradient,
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    input, rois, *ctx.options, ctx.with_argmax = inputs
    ctx.input_size = input.shape
    ctx.save_for_backward(rois, output[1] if ctx.with_argmax else input)
    ctx.set_materialize_grads(False)  # or autograd fills a tensor of zeros for argmax


def _backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is not None:
        rois, saved = ctx.saved_tensors
        # A program that was exported for inference can still be trained.
        argmax = saved if ctx.with_argmax else rroi_pool(saved.detach(), rois.detach(), *ctx.options, True)[1]
        grad = rroi_pool_backward(grad, argmax, rois.detach(), ctx.input_size, ctx.options[-1])
    return (grad, *[None] * 6)


set_gradient(rroi_pool, _backward, _save)
refuse_gradient(rroi_pool_backward, "rroi_pool has no second derivative")
