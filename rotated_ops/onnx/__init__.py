"""Export to ONNX, in standard operators only. Needs the ``onnx`` extra."""

import os
from collections.abc import Callable
from typing import Any

import torch

from .._core.extras import require
from ._errors import plain_errors

__all__ = ["export", "translations"]


def translations() -> dict[Any, Callable[..., Any]]:
    """The ``custom_translation_table`` for a tool that calls ``torch.onnx.export(..., dynamo=True)`` itself."""
    require("onnxscript", "onnx")
    from . import _table

    return _table.build()


def export(model: Any, args: Any = (), path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
    """``torch.onnx.export`` with translations of our ops, which stock onnxruntime runs with no plugin.

    Args:
        model: A module in eval mode, or a ``torch.export.ExportedProgram``.
        args: Example inputs, as a tuple.
        path: Of the file to write. With none, nothing is written.
        options: Those of ``torch.onnx.export``. ``dynamic_shapes`` names the sizes that may vary.

    Returns:
        The ``torch.onnx.ONNXProgram``.

    Raises:
        NotImplementedError: If the model calls one of our ops that has no translation.
    """
    table = {**translations(), **(options.pop("custom_translation_table", None) or {})}
    if not options.pop("dynamo", True):
        raise ValueError("dynamo: expected True, as the TorchScript exporter cannot run our ops")
    with plain_errors():
        return torch.onnx.export(
            model, args, path, dynamo=True, custom_translation_table=table, **{"verbose": False, **options}
        )
