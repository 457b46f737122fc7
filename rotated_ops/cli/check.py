"""Run every op on each GPU, and compare its results with the CPU's.

Each op runs several times, as a race may not show at once. The status is 1 if any result differs.
"""

import argparse
import faulthandler
import sys
import time
from collections.abc import Sequence

import torch
from torch import Tensor

from .._core import backends
from ._check_cases import Case, make_cases

LEAST_RUNS, MOST_RUNS = 3, 30
SECONDS_FOR_REPEATS = 20  # for all ops and GPUs together
SECONDS_UNTIL_HUNG = 45


class Gpu:
    def __init__(self, index: int) -> None:
        self.device = torch.device("cuda", index)
        self.name = f"{self.device}, {torch.cuda.get_device_name(index)}"
        # The ops would go through the CPU on such a GPU, and pass.
        self.obstacle = backends.cuda_obstacle(index)

    def run(self, case: Case) -> tuple[list[Tensor], float]:
        """The results on the CPU, and the seconds that the GPU took."""
        inputs = [tensor.to(self.device) for tensor in case.inputs]
        torch.cuda.synchronize(self.device)
        start = time.perf_counter()
        results = case.compute(inputs)
        torch.cuda.synchronize(self.device)
        seconds = time.perf_counter() - start
        return [result.cpu() for result in results], seconds


def find_gpus() -> list[Gpu]:
    if not torch.cuda.is_available():
        raise OSError(f"torch {torch.__version__} finds no GPU, so there is nothing to check")
    return [Gpu(index) for index in range(torch.cuda.device_count())]


def difference(results: Sequence[Tensor], expected: Sequence[Tensor]) -> str | None:
    """Integers must be equal. Real numbers may differ as much as sums that are taken in another order do."""
    for result, wanted in zip(results, expected, strict=True):
        if result.shape != wanted.shape:
            return f"shape {tuple(result.shape)}, but {tuple(wanted.shape)} on the CPU"
        same = result == wanted
        if wanted.is_floating_point() and wanted.numel():
            tolerance = max(1e-4, 2 * torch.finfo(wanted.dtype).eps)
            typical = wanted.double().nan_to_num(0, 0, 0).square().mean().sqrt().item()
            same = torch.isclose(result.double(), wanted.double(), tolerance, tolerance * typical, equal_nan=True)
        if not same.all():
            return f"{int((~same).sum()):,} of {same.numel():,} values differ"
    return None


def check_case(gpu: Gpu, case: Case, expected: Sequence[Tensor], seconds: float) -> tuple[bool, str]:
    """Whether it passed, and its time or its fault."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < LEAST_RUNS or (len(times) < MOST_RUNS and time.perf_counter() < end):
        try:
            results, taken = gpu.run(case)
        except Exception as error:  # a kernel's wrong result can break whatever comes after it
            return False, f"{type(error).__name__}: {error}".partition("\n")[0]
        if fault := difference(results, expected):
            return False, f"{fault}, in run {len(times) + 1}"
        times.append(taken)
    return True, f"{1000 * min(times):.3f} ms, the best of {len(times)} runs"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--boxes", type=int, default=2000, metavar="N", help="the size of the inputs (default: 2000)")
    parser.add_argument("--match", default="", metavar="TEXT", help="check only the ops whose names hold this")


def run(args: argparse.Namespace) -> None:
    if not 10 <= args.boxes <= 20_000:
        raise ValueError(f"boxes: expected a number from 10 to 20000, got {args.boxes}")
    gpus = find_gpus()
    cases = [case for case in make_cases(args.boxes) if args.match in case.name]
    if not cases:
        raise ValueError(f"match: no op has {args.match!r} in its name")
    expected = [case.compute(case.inputs) for case in cases]
    width, failures = max(len(case.name) for case in cases), 0
    for gpu in gpus:
        print(gpu.name)
        if gpu.obstacle:
            print(f"  FAIL  This build has no kernels for it. {gpu.obstacle}")
            failures += len(cases)
            continue
        for case, wanted in zip(cases, expected, strict=True):
            print(f"  {case.name:<{width}}  ", end="", flush=True)
            # Python cannot interrupt a wait for a kernel that never ends.
            faulthandler.dump_traceback_later(SECONDS_UNTIL_HUNG, exit=True, file=2)
            try:
                passed, detail = check_case(gpu, case, wanted, SECONDS_FOR_REPEATS / len(cases) / len(gpus))
            finally:
                faulthandler.cancel_dump_traceback_later()
            print(f"{'pass' if passed else 'FAIL'}  {detail}", flush=True)
            failures += not passed
    if failures:
        sys.exit(f"{failures} of {len(cases) * len(gpus)} checks failed. Please report them, with `rotated-ops info`.")
    print(f"All {len(cases) * len(gpus)} checks passed.")
