"""When the operators give way to their twins in plain torch."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., object])


class _Mode(threading.local):
    def __init__(self) -> None:
        self.is_portable = False
        self.is_for_onnx = False
        """torch's own flag is off while we prepare a program for its exporter, and in torch 2.7 always."""


mode = _Mode()


@contextmanager
def portable() -> Iterator[None]:
    """Within this block, and in this thread, ops run as ordinary torch operators instead of our kernels.

    ``torch.export``, AOTInductor and ``torch.jit.trace`` then write files that load without this package. ONNX export
    does so without being asked. Exporting an op that has no such form raises ``NotImplementedError``, and exported
    ops have no gradient. Outside an export, the block shows what the exported model will compute, up to rounding.

    >>> import rotated_ops
    >>> with portable():
    ...     rotated_ops.box_iou(torch.tensor([[0.0, 0, 4, 2, 0]]), torch.tensor([[1.0, 0, 4, 2, 0]]))
    tensor([[0.6000]])
    """
    before, mode.is_portable = mode.is_portable, True
    try:
        yield
    finally:
        mode.is_portable = before


def asked_while_compiling(function: Function) -> Function:
    """``torch.compiler.assume_constant_result``, without the second that importing the compiler takes."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@asked_while_compiling  # or the compiler would answer False by itself
def in_onnx_export() -> bool:
    return mode.is_for_onnx or torch.onnx.is_in_onnx_export()


@asked_while_compiling
def in_any_export() -> bool:
    return mode.is_for_onnx or torch.compiler.is_exporting() or torch.jit.is_tracing()
