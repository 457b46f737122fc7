"""The one timer, and the one memory gauge."""

import ctypes
import functools
import itertools
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cpuinfo
import torch
from threadpoolctl import threadpool_limits

from rotated_ops._core import backends

BUDGET_SECONDS = 0.2


class Timed(float):
    """What a call returns if it has timed the part of itself that counts."""


def measure(calls: Callable[[], Any] | Sequence[Callable[[], Any]], device: str) -> tuple[float, Any]:
    """The median time of a call after one to warm up, and the first one's result.

    Several calls take turns, so that the branch predictor cannot learn one input. A call of seconds is timed once.
    """
    calls = calls if isinstance(calls, Sequence) else [calls]
    turns = itertools.cycle(calls)

    def timed(repeats: int) -> tuple[float, Any]:
        start = time.perf_counter()
        for call in itertools.islice(turns, repeats):
            result = None  # so that the next one can have its memory
            result = call()
        if device == "cuda":
            torch.cuda.synchronize()
        return float(result) if isinstance(result, Timed) else (time.perf_counter() - start) / repeats, result

    first, result = timed(1)
    if first > 2:
        return first, result
    warm = timed(len(calls))[0]
    repeats = max(1, round(0.002 / warm))
    # The system stalls in bursts while it clears huge pages, so calls that are large enough to use them run longer.
    samples = max(2, round(BUDGET_SECONDS * (4 if 2e-3 < warm < 0.2 else 1) / (warm * repeats)))
    return statistics.median([warm, *(timed(repeats)[0] for _ in range(samples))]), result


@functools.cache
def _multiplies_a_second(device: str, threads: int) -> float:
    """The float32 multiply-adds of a large matrix product, which come near the peak."""
    size = 8192 if device == "cuda" else 1024
    # On AMD's CPUs, NumPy's BLAS is faster than torch's. It has threads of its own.
    matrix = torch.rand(size, size, device=device) if device == "cuda" else torch.rand(size, size).numpy()
    with threadpool_limits(threads, "blas"):
        return size**3 / measure(lambda: matrix @ matrix, device)[0]


def hardware_limit(moved_bytes: int, multiplies: float, device: str) -> float:
    """The time to fill that many bytes that are mapped already or, if longer, to run that many multiplies."""
    filling = measure(torch.empty(moved_bytes, dtype=torch.uint8, device=device).zero_, device)[0]
    return max(filling, multiplies / _multiplies_a_second(device, torch.get_num_threads()))


def describe_machine(device: str) -> str:
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    cpu = cpuinfo.get_cpu_info()
    name = f"{cpu.get('brand_raw')} (family {cpu.get('family')}), {cpu['count']} cores"
    return f"{name}, {backends.usable_instruction_sets()[-1]} kernels, torch {torch.__version__}"


def peak_megabytes(call: Callable[[], Any], device: str) -> float:
    """How far a call raises the memory in use.  On the CPU this needs Linux and glibc."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return (torch.cuda.max_memory_allocated() - before) / 1e6

    def peak() -> int:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

    if platform.libc_ver()[0] != "glibc":
        return float("nan")
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse memory that is counted already
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    call()
    return (peak() - before) / 1e6


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"
