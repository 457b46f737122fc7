"""Loads the compiled kernels. Each backend is an extension module that implements src/kernels.h."""

import functools
import importlib
import importlib.util
import os
from pathlib import Path
from types import ModuleType

import torch

# Threads, CUDA device, CUDA stream.
Queue = tuple[int, int, int]

# In the order of src/options.h.
DTYPE_CODES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 3, torch.uint8: 4}
BOX, QUAD = 0, 1


def _is_built(name: str) -> bool:
    return importlib.util.find_spec(f"{__package__}.{name}") is not None


def _load(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"{__package__}.{name}")
    except ImportError as error:
        folder = Path(__file__).parents[1]
        if _is_built(name):
            raise ImportError(f"rotated-ops could not load its kernels from {folder}: {error}") from error
        raise ImportError(
            f"{folder} has no kernels built for this Python. If that is a checkout, it hides any installed copy: "
            "run `pip install -e .` in it, or start Python in another folder."
        ) from error


def load_cpu(instruction_set: str) -> ModuleType:
    return _load(f"_cpu_{instruction_set}")


def usable_instruction_sets() -> list[str]:
    """Those that are built and that this CPU runs, fastest last. ATEN_CPU_CAPABILITY can lower the list."""
    extra = {"AVX2": ["avx2"], "AVX512": ["avx2", "avx512"]}.get(torch.backends.cpu.get_cpu_capability(), [])
    return ["baseline", *(name for name in extra if _is_built(f"_cpu_{name}"))]


cpu = load_cpu(usable_instruction_sets()[-1])


@functools.cache
def load_cuda() -> ModuleType | None:
    """The CUDA kernels, if they are built. ROCm builds of torch also say "cuda", and cannot run them."""
    return _load("_cuda") if _is_built("_cuda") and not torch.version.hip else None


_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def cpu_queue() -> Queue:
    # libgomp hangs in a forked child that asks for several threads.
    return (1 if _forked else torch.get_num_threads(), 0, 0)
