"""The RRPN paper's RRoI pooling."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from .._core.arrays import Data
from .._core.backends import Queue
from .._core.checks import (
    check_option,
    check_shape,
    real_number,
)
from .._core.registration import Operator
from . import _feature_maps as feature_maps
from ._feature_maps import OutputSize, dense_rois, empty, with_even_rows

Method = Literal["cover", "paper"]
METHODS = get_args(Method)


def rroi_pool(
    input: Tensor,
    rois: Data,
    output_size: OutputSize,
    spatial_scale: float = 1.0,
    *,
    method: Method = "cover",
) -> Tensor:
    """The RRPN paper's RRoI pooling: the maximum of each bin of each rotated region.

    The gradient goes to the first maximum of each bin. The RoIs get none.

    Args:
        input: Features of shape ``(N, C, H, W)``, in float16, bfloat16, float32 or float64.
        rois: Boxes with the index of their image in front, of shape ``(K, 6)``, or a list with boxes of shape
            ``(K_i, 5)`` for each image.
        output_size: The numbers of bins along a box's ``h`` and ``w``, or one number for both.
        spatial_scale: What turns the RoIs' coordinates into cells of the map: 1/16 for a map of stride 16.
        method: Which cells a bin reads. ``"cover"`` takes every cell whose centre lies in the bin or, if there is none,
            the cell under the bin's centre. ``"paper"`` is the paper's Algorithm 2 as printed: its maximum starts from
            0, so it is never negative, and a bin that is narrower than a cell stays 0.

    Returns:
        Shape ``(K, C, *output_size)``, in the dtype and memory format of ``input``. A bin with no cell on the map
        is 0, and so is a RoI with a side ≤ 0. A RoI that is not finite, or has a side over 2²⁰ cells, is NaN.

    Raises:
        IndexError: On the CPU, for a batch index that names no image. On CUDA that RoI pools to NaN.

    >>> features = torch.arange(16.0).reshape(1, 1, 4, 4)
    >>> rroi_pool(features, torch.tensor([[0, 2, 2, 4, 4, torch.pi / 2]]), 2)
    tensor([[[[ 7., 15.],
              [ 5., 13.]]]])
    """
    check_option("method", method, METHODS)
    table = feature_maps.roi_table(input, rois)
    options = (
        feature_maps.bins(output_size),
        real_number("spatial_scale", spatial_scale),
        method,
        feature_maps.is_channels_last(input),
    )
    pooled: Tensor = rroi_pool_op(input, table, *options, input.requires_grad and torch.is_grad_enabled())[0]
    return pooled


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


def _run(kernels: ModuleType, queue: Queue, input: Tensor, rois: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    out, argmax = _allocate(input, rois, *options)
    _, spatial_scale, method, _, with_argmax = options
    level = feature_maps.level(spatial_scale)
    if out.numel():
        source = with_even_rows(input)
        kernels.rroi_pool(queue, source, dense_rois(rois), level, out, argmax if with_argmax else None, method)
    return out, argmax


def _allocate_gradient(
    grad: Tensor, argmax: Tensor, rois: Tensor, input_size: Sequence[int], spatial_scale: float, channels_last: bool
) -> Tensor:
    feature_maps.check_gradient(grad, rois, input_size)
    check_shape("argmax", argmax, argmax.shape == grad.shape and argmax.dtype == torch.int32, "of grad, in int32")
    return empty(grad, input_size, grad.dtype, channels_last)


def _run_backward(
    kernels: ModuleType, queue: Queue, grad: Tensor, argmax: Tensor, rois: Tensor, *options: Any
) -> Tensor:
    result = _allocate_gradient(grad, argmax, rois, *options)
    _, spatial_scale, _ = options
    level = feature_maps.level(spatial_scale)
    if result.numel():
        kernels.rroi_pool_backward(queue, with_even_rows(grad), with_even_rows(argmax), dense_rois(rois), level, result)
    return result


rroi_pool_op = Operator(
    "rroi_pool(Tensor input, Tensor rois, SymInt[] output_size, float spatial_scale, str method, bool channels_last,"
    " bool with_argmax) -> (Tensor, Tensor)",
    _run,
    _allocate,
)
rroi_pool_backward_op = Operator(
    "rroi_pool_backward(Tensor grad, Tensor argmax, Tensor rois, SymInt[] input_size, float spatial_scale,"
    " bool channels_last) -> Tensor",
    _run_backward,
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
        argmax = saved if ctx.with_argmax else rroi_pool_op(saved.detach(), rois.detach(), *ctx.options, True)[1]
        grad = rroi_pool_backward_op(grad, argmax, rois.detach(), ctx.input_size, ctx.options[1], ctx.options[-1])
    return (grad, *[None] * 6)


rroi_pool_op.set_gradient(_backward, _save)
rroi_pool_backward_op.refuse_gradient("rroi_pool has no second derivative")
