"""The one timer, and the one memory gauge."""

import ctypes
import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

BUDGET_SECONDS = 0.5


def measure(call: Callable[[], Any], device: str) -> tuple[float, Any]:
    """The median time of a call after one to warm up, and its result. A call of seconds is timed once."""

    def timed(repeats: int) -> tuple[float, Any]:
        start = time.perf_counter()
        for _ in range(repeats):
            result = call()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / repeats, result

    first, result = timed(1)
    if first > 4 * BUDGET_SECONDS:
        return first, result
    warm = timed(1)[0]
    repeats = max(1, round(0.002 / warm))
    samples = max(3, round(BUDGET_SECONDS / (warm * repeats)))
    return statistics.median(timed(repeats)[0] for _ in range(samples)), result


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
