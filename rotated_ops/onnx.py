"""Export to ONNX, in standard operators only. Needs the ``onnx`` extra."""

import os
from functools import partial
from typing import Any

import torch

from . import _portable
from ._core.extras import require

__all__ = ["export"]


def export(model: Any, args: Any = (), path: str | os.PathLike[str] | None = None, **options: Any) -> Any:
    """``torch.onnx.export``, which also takes an exported program that still calls our kernels.

    An error in the call of an op reaches you as it is, where torch would wrap it in advice on reporting a bug.

    Args:
        model: A module in eval mode, or a ``torch.export.ExportedProgram``.
        args: Example inputs, as a tuple.
        path: The file to write. With none, nothing is written.
        options: Those of ``torch.onnx.export``. ``dynamic_shapes`` names the sizes that may vary.

    Returns:
        The ``torch.onnx.ONNXProgram``.

    Raises:
        NotImplementedError: If the model calls one of our ops that cannot be exported.
    """
    require("onnxscript", "onnx")
    if isinstance(model, torch.export.ExportedProgram):
        ours = torch.ops.rotated_ops
        model = model.run_decompositions(
            {getattr(ours, name).default: partial(_portable.export, name) for name in ours}
        )
        # Any other sort becomes a TopK, which is stable too.
        model = model.run_decompositions(
            {torch.ops.aten.sort.stable: lambda keys, stable, dim=-1, descending=False: keys.sort(dim, descending)}
        )
    try:
        return torch.onnx.export(model, args, path, **{"dynamo": True, "verbose": False, **options})
    except torch.onnx.OnnxExporterError as error:
        if type(error.__cause__) in (ValueError, TypeError, NotImplementedError):
            raise error.__cause__ from None  # type: ignore[misc]
        raise
