"""The operators behind rroi_pool."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .._checks import check_option, check_shape, geometry_dtype
from . import feature_maps
from .backends import Queue
from .feature_maps import ANY_AREA, empty
from .registration import define, refuse_gradient, set_gradient

METHODS = ("cover", "paper")


def _allocate(
    input: Tensor,
    rois: Tensor,
    output_size: Sequence[int],
    spatial_scale: float,
    method: str,
    channels_last: bool,
    with_argmax: bool,
) -> tuple[Tensor, Tensor]:
    feature_maps.check("input", input, rois, input.shape, output_size)
    check_option("method", method, METHODS)
    shape = (rois.shape[0], input.shape[1], *output_size)
    argmax = empty(input, shape, torch.int32, channels_last) if with_argmax else input.new_empty(0, dtype=torch.int32)
    return empty(input, shape, input.dtype, channels_last), argmax


def _rroi_pool(kernels: ModuleType, queue: Queue, input: Tensor, rois: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    out, argmax = _allocate(input, rois, *options)
    _, spatial_scale, method, _, with_argmax = options
    shape = feature_maps.shape_argument(input.shape, out)
    source, level = feature_maps.in_fast_layout(kernels, input, shape), (spatial_scale, *ANY_AREA)
    own = METHODS.index(method), argmax.data_ptr() if with_argmax else 0
    feature_maps.call(kernels.rroi_pool, queue, source, rois, level, shape, out, *own)
    return out, argmax


def _allocate_gradient(
    grad: Tensor, argmax: Tensor, rois: Tensor, input_size: Sequence[int], channels_last: bool, wide: bool = False
) -> Tensor:
    feature_maps.check_gradient(grad, rois, input_size)
    check_shape("argmax", argmax, argmax.shape == grad.shape and argmax.dtype == torch.int32, "of grad, in int32")
    return empty(grad, input_size, geometry_dtype(grad=grad) if wide else grad.dtype, channels_last)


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
    shape, argmax = feature_maps.shape_argument(input_size, grad), argmax.flatten(2)
    own = torch.are_deterministic_algorithms_enabled(), argmax.data_ptr(), argmax.stride()
    feature_maps.call(kernels.rroi_pool_backward, queue, grad, rois, (1.0, *ANY_AREA), shape, sums, *own)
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
