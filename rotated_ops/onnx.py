"""Export to ONNX, in standard operators only. Needs the ``onnx`` extra."""

import os
from functools import partial
from typing import Any

import torch

from . import _portable
from ._core import exportable
from ._core.extras import require
from ._core.modes import mode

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
    mode.is_for_onnx = options.get("dynamo", True)
    try:
        if isinstance(model, torch.export.ExportedProgram):
            model = _without_kernels(model)
        return torch.onnx.export(model, args, path, **{"dynamo": True, "verbose": False, **options})
    except torch.onnx.OnnxExporterError as error:
        if type(error.__cause__) in (ValueError, TypeError, NotImplementedError):
            raise error.__cause__ from None  # type: ignore[misc]
        raise
    finally:
        mode.is_for_onnx = False


def _without_kernels(program: torch.export.ExportedProgram) -> Any:
    def sort(
        values: torch.Tensor, *, stable: bool, dim: int = -1, descending: bool = False
    ) -> tuple[torch.Tensor, ...]:
        order = exportable.stable_argsort(values.transpose(dim, -1), descending).transpose(dim, -1)
        return values.gather(dim, order), order

    # torch exports none of these, and our functions in plain torch may have recorded them.
    table: dict[Any, Any] = {torch.ops.aten.sort.stable: sort, torch.ops.aten.hypot.default: exportable.hypot}
    table[torch.ops.aten.argsort.stable] = lambda *args, **options: sort(*args, **options)[1]
    for name in torch.ops.rotated_ops:
        table[getattr(torch.ops.rotated_ops, name).default] = partial(_portable.export, name)
    return program.run_decompositions(table)
