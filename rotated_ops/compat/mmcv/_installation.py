"""Puts the drop-ins into ``mmcv.ops``, and stands in for mmcv's compiled module."""

import functools
import importlib
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, NoReturn

from .._patching import swap_into
from . import upright

# A spawned process inherits nothing of its parent's modules, but it does get sys.path.
_FOR_WORKERS = str(Path(__file__).with_name("_workers"))

_UPRIGHT_OPS: list[Callable[..., Any]] = [
    upright.deform_conv2d,
    upright.modulated_deform_conv2d,
    upright.nms,
    upright.roi_align,
    upright.roi_pool,
    upright.sigmoid_focal_loss,
]


def patch() -> ExitStack:
    """Makes a compiled ``mmcv.ops``, and all code that has imported these ops from it, use ours.

    Call it after the imports. Models that are built already switch too. It acts on this process alone.

    Returns:
        A context manager. Leaving it, or calling its ``close()``, switches back.
    """
    package = sys.modules[__package__]
    return swap_into("mmcv.ops", [getattr(package, n) for n in package.__all__ if n not in ("install", "patch")])


def install() -> None:
    """Makes ``mmcv.ops`` work without mmcv's compiled module, so that mmrotate runs on ``mmcv-lite``.

    Call it before importing mmrotate or mmdet. It lasts, and reaches the workers that ``multiprocessing`` starts.
    Rotated ops become ours. Upright NMS, RoIAlign, RoIPool, deformable convolution and focal loss come from
    torchvision, and any other op raises ``NotImplementedError`` with its name when it is called. Where mmcv's compiled
    module loads, it keeps all but the rotated ops.

    Raises:
        RuntimeError: mmrotate or mmdet has been imported already, and has found no ops.
    """
    early = [name for name in sys.modules if name.startswith(("mmdet.", "mmrotate.")) and not name.endswith(".version")]
    if early and "mmcv.ops" not in sys.modules:
        raise RuntimeError(f"{early[0]} is imported already: call install() before importing mmrotate or mmdet")
    supply_ops()


@functools.cache
def supply_ops() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _FOR_WORKERS]
    if find_spec("mmcv") is None:
        raise ModuleNotFoundError("install() needs mmcv's Python code: pip install mmcv-lite", name="mmcv")
    importlib.import_module("mmcv")
    try:
        importlib.import_module("mmcv._ext")
        compiled = True
    except ImportError:  # it is missing, or was built for another torch
        _stand_in_for_compiled_module()
        compiled = False
    importlib.import_module("mmcv.ops")
    patch()
    if not compiled:
        swap_into("mmcv.ops", _UPRIGHT_OPS)
    sys.path.insert(0, _FOR_WORKERS)


def _stand_in_for_compiled_module() -> None:
    def refuse(name: str, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(f"mmcv's op {name} needs a compiled mmcv: rotated_ops does not supply it")

    def find(name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(refuse, name)

    module = sys.modules["mmcv._ext"] = module_from_spec(ModuleSpec("mmcv._ext", None))
    # collect_env() asks for the two versions.
    vars(module).update(__getattr__=find, get_compiler_version=lambda: "n/a", get_compiling_cuda_version=lambda: "n/a")
