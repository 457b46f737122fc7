"""`rotated-ops check`, with the emulator as its GPU."""

import itertools
import re

import emulator
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from rotated_ops.cli import _check_cases, check, main


class EmulatedGpu:
    name, obstacle = "the emulator", None

    def __init__(self, **options):
        self.options, self.seeds = options, itertools.count()

    def run(self, case):
        with emulator.interleaved(next(self.seeds), **self.options):
            return case.compute(case.inputs), 1e-3


@pytest.fixture
def run_check(monkeypatch):
    def run(gpus, *arguments, runs=1):
        monkeypatch.setattr(check, "find_gpus", lambda: gpus)
        monkeypatch.setattr(check, "SECONDS_UNTIL_HUNG", 3600)  # the first run may have to build the emulator
        monkeypatch.setattr(check, "LEAST_RUNS", runs)
        monkeypatch.setattr(check, "MOST_RUNS", runs)
        main(["check", *arguments])

    return run


def test_it_reaches_every_operator():
    reached = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            reached.add(op.name())
            return op(*args, **(kwargs or {}))

    cases = _check_cases.make_cases(20)
    with Recorder():
        for case in cases:
            case.compute(case.inputs)
    operators = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("rotated_ops::")}
    assert len(operators) > 20
    assert operators - reached == set()


def test_the_kernels_pass(run_check, capsys):
    run_check([EmulatedGpu()], "--boxes", "40")
    first, *rows, last = capsys.readouterr().out.splitlines()
    assert first == "the emulator"
    assert [row for row in rows if not re.search(r"  pass  1\.000 ms", row)] == []
    assert last == f"All {len(rows)} checks passed."


@pytest.mark.parametrize(
    ("fault", "match", "message"),
    [
        ("forgets a parked box", "fuse_boxes, a chain", "on the CPU|IndexError"),
        ("leaves shared bounds unwritten", "quad_nms", "unwritten"),
    ],
)
def test_a_planted_fault_fails_on_its_gpu_alone(run_check, capsys, fault, match, message):
    with pytest.raises(SystemExit, match="1 of 2 checks failed"):
        run_check([EmulatedGpu(fault=fault), EmulatedGpu()], "--boxes", "60", "--match", match, runs=3)
    assert re.search(f"FAIL .*({message}).*\n.*\n.* pass ", capsys.readouterr().out)


def test_a_fault_in_a_later_run_is_found(run_check, capsys):
    class Flaky(EmulatedGpu):
        def run(self, case):
            (corners, *rest) = case.compute(case.inputs)
            corners[7, 0, 0] += 0.1 * (next(self.seeds) == 4)
            return [corners, *rest], 1e-3

    with pytest.raises(SystemExit, match="1 of 1 checks failed"):
        run_check([Flaky()], "--boxes", "100", "--match", "to_corners", runs=9)
    assert "1 of 800 values differ, in run 5" in capsys.readouterr().out


def test_a_gpu_without_kernels_is_no_pass(run_check, capsys):
    gpu = EmulatedGpu()
    gpu.obstacle = "Reinstall."
    with pytest.raises(SystemExit, match="1 of 1 checks failed"):
        run_check([gpu], "--boxes", "10", "--match", "to_corners")
    assert capsys.readouterr().out.endswith("FAIL  This build has no kernels for it. Reinstall.\n")


@pytest.mark.parametrize("arguments", [["--boxes", "3"], ["--match", "nothing", "--boxes", "20"]])
def test_a_wrong_option_is_named(run_check, arguments):
    with pytest.raises(SystemExit, match=f"error: {arguments[0]}"):
        run_check([EmulatedGpu()], *arguments)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_no_gpu_is_no_pass():
    with pytest.raises(SystemExit, match="finds no GPU"):
        main(["check"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_on_cuda(capsys):
    main(["check"])
    assert capsys.readouterr().out.endswith("checks passed.\n")
