"""Every CUDA kernel on the interleaving emulator, and proof that the emulator sees faults in them."""

from collections import defaultdict

import emulator
import pytest
import torch
from calls import CALLS, each_call, run
from samples import clustered_boxes

import rotated_ops as ops


def job_of(call):
    torch.manual_seed(0)
    inputs = call.inputs("cpu", 40)

    def job():
        torch.manual_seed(1)
        return run(call.function, inputs, call.differentiable)

    return job


@each_call()
def test_interleaved_kernels_give_the_cpu_result(call):
    job = job_of(call)
    expected = job()
    with emulator.interleaved():
        torch.testing.assert_close(job(), expected, rtol=1e-3, atol=1e-3, equal_nan=True)


def test_each_file_with_a_barrier_or_an_atomic_has_a_fault_that_is_caught():
    trials = defaultdict(list)
    for job in (job_of(call) for call in CALLS.values()):
        with emulator.interleaved() as report:
            job()
        for fault in report.plantable:
            if fault not in emulator.FAULTS:
                trials[fault.rpartition(":")[0]].append((fault, job))
    assert trials
    assert [file for file in trials if not any(emulator.is_caught(*trial) for trial in trials[file])] == []


def test_every_listed_fault_still_fits_its_source():
    faults = [*emulator.FAULTS.values(), *emulator.AS_IF_LARGE]
    assert [fault for fault in faults if not fault.applies_to((emulator.ROOT / "src" / fault.source).read_text())] == []


@pytest.mark.parametrize(
    ("fault", "large", "message"),
    [
        ("leaves the marks unwritten", True, "unwritten global"),
        ("leaves shared bounds unwritten", False, "unwritten shared"),
    ],
)
def test_a_read_of_unwritten_memory_is_reported(fault, large, message):
    with emulator.interleaved(fault=fault, large=large), pytest.raises(RuntimeError, match=message):
        ops.nms(clustered_boxes(40, 6), torch.rand(40), 0.5)


def test_a_seed_gives_one_order():
    boxes, scores = clustered_boxes(100, 6), torch.rand(100)

    def accesses(seed):
        with emulator.interleaved(seed) as report:
            ops.fuse_boxes(boxes, scores, 0.5)
        return report.contended_accesses

    assert accesses(1) == accesses(1) != accesses(2)


def test_counts():
    boxes = clustered_boxes(300, 6)
    with emulator.interleaved() as report:
        ops.to_corners(boxes), ops.to_corners(boxes)
    # A thread reads five numbers and writes eight.
    assert report == emulator.Report(launches=2, barriers=0, contended_accesses=0, longest_chain=2 * 13)
