"""Loads the compiled kernels. Each backend is an extension module that implements every op of src/ops."""

import ctypes
import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import torch

from . import driver

# Where a kernel runs: threads, CUDA device, CUDA stream, and the function that allocates bytes there.
Queue = tuple[int, int, int, Callable[[int], torch.Tensor]]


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
    # With none, loading the baseline gives the error.
    return [name for name in ("baseline", *extra) if _is_built(f"_cpu_{name}")] or ["baseline"]


cpu = load_cpu(usable_instruction_sets()[-1])


@functools.cache
def load_cuda() -> ModuleType | None:
    """The CUDA kernels, if they are built. ROCm builds of torch also say "cuda", and cannot run them."""
    return _load("_cuda") if _is_built("_cuda") and not torch.version.hip else None


@functools.cache
def cuda_obstacle(index: int) -> str | None:
    """Why the CUDA kernels cannot run on this GPU, and what to do about it. None if they can."""
    if torch.version.hip:
        return "It has none for AMD's GPUs. Keep the boxes on the CPU to save the copies."
    toolkit, architectures = None, []
    if kernels := load_cuda():
        version, listed = kernels.target.removeprefix("nvcc ").split(", for ")
        toolkit, architectures = driver.parse_architecture(version)[0], listed.split()
    return driver.obstacle(toolkit, architectures, torch.cuda.get_device_capability(index))


# A forked child has none of its parent's OpenMP threads, and hangs if it waits for them, in torch's ops as in ours.
# So the threads are ended before a fork, and each side starts its own when it needs them.
_can_use_threads = True


@functools.cache
def _thread_stopper() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(torch._C.__file__), "omp_pause_resource_all", None)


def _before_fork() -> None:
    if stop_threads := _thread_stopper():
        stop_threads(1)  # omp_pause_soft


def _in_forked_child() -> None:
    global _can_use_threads
    _can_use_threads = False  # our kernels may have a runtime of their own
    if not _thread_stopper():  # that of an older torch cannot end its threads
        torch.set_num_threads(1)


if sys.platform == "linux":
    os.register_at_fork(before=_before_fork, after_in_child=_in_forked_child)


@functools.cache
def _allocator(device: torch.device | str) -> Callable[[int], torch.Tensor]:
    return lambda size: torch.empty(size, dtype=torch.uint8, device=device)


_allocate_on_cpu = _allocator("cpu")


def cpu_queue() -> Queue:
    return (torch.get_num_threads() if _can_use_threads else 1, 0, 0, _allocate_on_cpu)


def cuda_queue(device: torch.device) -> Queue:
    # torch.cuda.current_stream builds an object, which takes as long as a launch.
    return (1, device.index, torch._C._cuda_getCurrentRawStream(device.index), _allocator(device))
