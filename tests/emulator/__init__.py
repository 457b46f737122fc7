"""Builds the CUDA sources to run on the host, and controls the order in which their threads run."""

import ctypes
import importlib.util
import os
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from unittest import mock

import pytest
import torch
from filelock import FileLock

from rotated_ops._core import backends

from .faults import AS_IF_LARGE, FAULTS

ROOT = Path(__file__).parents[2]
UNWRITTEN = 0x7FF5  # twice over, memory.cpp's kUnwritten


def _write_planted_sources(folder):
    texts = {}
    for name, fault in [*FAULTS.items(), *(("large", change) for change in AS_IF_LARGE)]:
        texts[fault.source] = fault.plant(name, texts.get(fault.source) or (ROOT / "src" / fault.source).read_text())
    for stale in set(folder.rglob("*.*")) - {folder / source for source in texts}:
        stale.unlink()
    for source, planted in texts.items():
        copy, text = folder / source, f'#include "emulator.h"\n#line 1 "src/{source}"\n{planted}'
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists() or copy.read_text() != text:
            copy.write_text(text)
    return sorted(texts)


@cache
def load():
    """The extension module, built if it is out of date."""
    folder = ROOT / "build" / f"emulator-{sys.implementation.cache_tag}"
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    configure = ["-S", ROOT / "tests/emulator", "-B", folder, "-GNinja", f"-DPython_EXECUTABLE={sys.executable}"]
    with FileLock(f"{folder}.lock"):  # against pytest's other workers
        # A change in the list rebuilds everything, as the build cannot know that a new copy hides its original.
        configure.append(f"-DPLANTED={','.join(_write_planted_sources(folder / 'planted'))}")
        for arguments in (configure, ["--build", folder]):
            subprocess.run(["cmake", *arguments], check=True, env={**os.environ, "PATH": path})
    spec = importlib.util.spec_from_file_location("_cuda_emulated", next(folder.glob("_cuda_emulated.*")))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    # Sequential ops have no CUDA kernel, and go through the CPU's.
    on_cpu = backends.load_cpu(backends.usable_instruction_sets()[-1])
    for name in set(dir(on_cpu)) - set(dir(module)):
        setattr(module, name, getattr(on_cpu, name))
    return module


@dataclass
class Report:
    """What the kernels did. It is filled in when the `with` block ends."""

    launches: int = 0  # a clearing or a sort by CUDA's libraries counts as one
    barriers: int = 0  # of whole blocks, summed over the blocks
    contended_accesses: int = 0  # atomic or volatile, by a warp to a word
    longest_chain: int = 0  # accesses, barriers and warp exchanges that must follow each other, summed over launches
    plantable: list = field(default_factory=list)  # the faults whose lines ran


def _marking_as_unwritten(allocate):
    def marked(*args, **kwargs):
        tensor = allocate(*args, **kwargs)
        if type(tensor) is torch.Tensor and tensor.is_cpu:
            storage = tensor.untyped_storage()
            torch.tensor([], dtype=torch.int16).set_(storage, 0, (storage.nbytes() // 2,)).fill_(UNWRITTEN)
        return tensor

    return marked


@contextmanager
def interleaved(seed=0, *, fault="", large=False, resident_threads=8192, even=False):
    """Runs the ops on CPU tensors through the CUDA kernels, whose threads switch at random. Yields a Report.

    An op raises RuntimeError at a race, at a read of unwritten memory, and at a barrier that some threads never reach.

    Args:
        seed: Decides the order of the blocks, warps and lanes, and each warp's pace.
        fault: A name from `Report.plantable`. A barrier is left out, and an atomic becomes a read and a write.
        large: Small inputs take the paths that are meant for large ones.
        resident_threads: How many threads the GPU holds at once.
        even: Blocks start in order and all warps keep one pace, as is usual on a GPU. It suits counting.
    """
    kernels = load()
    library = ctypes.CDLL(kernels.__file__)
    library.emulator_can_interleave.restype = ctypes.c_bool
    library.emulator_counts.restype = ctypes.POINTER(ctypes.c_int64 * 4)
    library.emulator_plantable.restype = ctypes.c_char_p
    if not library.emulator_can_interleave():
        pytest.skip("interleaving needs GCC 11 or later on Linux")
    report = Report()
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(backends, "cpu", kernels))
        queue = 1, -1, 0, lambda size: torch.empty(size, dtype=torch.uint8)
        stack.enter_context(mock.patch.object(backends, "cpu_queue", return_value=queue))
        for owner, name in ((torch, "empty"), (torch, "empty_like"), (torch.Tensor, "new_empty")):
            stack.enter_context(mock.patch.object(owner, name, _marking_as_unwritten(getattr(owner, name))))
        stack.callback(library.emulator_schedule, 0, 0, False, False, b"")
        library.emulator_schedule(resident_threads, seed, even, large, fault.encode())
        yield report
        report.launches, report.barriers, report.contended_accesses, report.longest_chain = library.emulator_counts()[0]
        report.plantable = sorted(set(library.emulator_plantable().decode().splitlines()))


def is_caught(fault, job, seeds=range(3), **options):
    """Whether the emulator reports the fault, or the result of `job()` differs from the CPU kernels'."""
    expected = job()
    try:
        for seed in seeds:
            with interleaved(seed, fault=fault, **options):
                torch.testing.assert_close(job(), expected, rtol=1e-3, atol=1e-3, equal_nan=True)
    except AssertionError:
        return True
    except RuntimeError as error:
        if "emulated kernel" not in str(error):
            raise
        return True
    return False


def surviving_faults(job, **options):
    """Checks `job()` as it is, then plants each fault whose line it runs. Returns those that go unnoticed."""
    assert not is_caught("", job, seeds=[1], **options)
    with interleaved(**options) as report:
        job()
    assert report.plantable, "the job reaches no barrier or atomic"
    return [fault for fault in report.plantable if not is_caught(fault, job, **options)]
