"""The CUDA kernels of NMS and IoU under random schedules: their results, their faults and their counts."""

import math
from functools import partial

import emulator
import pytest
import torch
from calls import assert_equal, run
from samples import chain_of_boxes, clustered_boxes, random_boxes, random_quads
from test_nms_padded import ragged_scores

import rotated_ops as ops

both_paths = pytest.mark.parametrize("large", [False, True], ids=["matrix", "search"])


def padded_batch():
    boxes, labels = torch.stack([clustered_boxes(100, 6)] * 3), torch.randint(2, (3, 100))
    return partial(ops.nms_padded, boxes, ragged_scores(3, 100), 0.4, 20, labels=labels, max_candidates=70)


def labels_that_collide_across_images():
    """The search adds a number for the image to each label."""
    labels = torch.tensor([[0x9E3779B97F4A7C15 - 2**64], [0]]).expand(2, 40)
    return partial(ops.nms_padded, clustered_boxes(40, 3).expand(2, 40, 5), torch.rand(2, 40), 0.4, 40, labels=labels)


def wave():
    """Each box is blocked by several, and blocks several."""
    boxes = random_boxes(90, field=36, sides=(12, 16))
    return partial(ops.nms, boxes, boxes[:, 0] + boxes[:, 1], 0.3)


JOBS = {
    "batch": padded_batch,
    "colliding labels": labels_that_collide_across_images,
    "chain": lambda: partial(ops.nms, *chain_of_boxes(100), 0.5),
    "wave": wave,
    "float64 iof": lambda: partial(ops.nms, clustered_boxes(90, 5).double(), torch.rand(90).double(), 0.6, mode="iof"),
    "quads": lambda: partial(ops.quad_nms, random_quads(90, 40).round(), torch.randint(9, (90,)), 0.1),
    "float64 quads": lambda: partial(ops.quad_nms, random_quads(70, 40).double(), torch.rand(70), 0.1),
}


@both_paths
@pytest.mark.parametrize("name", JOBS)
def test_every_schedule_gives_the_cpu_result(name, large):
    job = JOBS[name]()
    expected = job()
    for seed, resident_threads in enumerate([8192, 512]):
        with emulator.interleaved(seed, large=large, resident_threads=resident_threads):
            assert_equal(job(), expected)


def across_chunks():
    """More boxes than a block decides, counts or lists at a time, few of which meet."""
    boxes = random_boxes(2100, field=900)
    return partial(ops.nms, boxes, torch.rand(2100), 0.1)


def test_the_matrix_needs_each_of_its_barriers_and_atomics():
    small, large = partial(ops.nms, clustered_boxes(300, 6), torch.rand(300), 0.5), across_chunks()
    with emulator.interleaved() as report:
        result = large()
    assert_equal(result, large())
    assert [
        f for f in report.plantable if not (emulator.is_caught(f, small, [0]) or emulator.is_caught(f, large))
    ] == []


def test_the_search_needs_each_of_its_barriers_and_atomics():
    chain = JOBS["chain"]()
    assert [
        f for f in emulator.surviving_faults(wave(), large=True) if not emulator.is_caught(f, chain, large=True)
    ] == []


def test_a_batch_is_one_pass():
    def launches(images, **options):
        with emulator.interleaved(**options) as report:
            ops.nms_padded(random_boxes(images, 20), torch.rand(images, 20), 0.5, 10)
        return report.launches

    assert launches(1) == launches(16) == 3
    assert launches(2, large=True) == launches(6, large=True)


@both_paths
def test_work_on_a_chain_grows_linearly(large):
    def accesses(count):
        with emulator.interleaved(even=True, large=large, resident_threads=32 * count) as report:
            assert len(ops.nms(*chain_of_boxes(count), 0.5)) == math.ceil(count / 2)
        return report.contended_accesses

    assert accesses(160) < 5 * accesses(40)


@pytest.mark.parametrize("large", [False, True], ids=["small tiles", "large tiles"])
@pytest.mark.parametrize("sizes", [(150, 140), (140, 5), (3, 2100)])
@pytest.mark.parametrize("field", [10, 150], ids=["piled", "scattered"])
def test_box_iou_and_its_gradient(sizes, field, large):
    job = partial(run, ops.box_iou, [random_boxes(size, field=field) for size in sizes], True)
    expected = job()
    with emulator.interleaved(large=large):
        torch.testing.assert_close(job(), expected, rtol=1e-4, atol=1e-5)


def test_box_iou_needs_each_of_its_barriers():
    forward = partial(ops.box_iou, *random_boxes(2, 70, field=150))
    assert emulator.surviving_faults(forward, large=True) == []
    grad, boxes = torch.ones(2, 2100), (random_boxes(2), random_boxes(2100))
    assert (
        emulator.surviving_faults(partial(torch.ops.rotated_ops.box_iou_backward, grad, *boxes, "iou", False, True))
        == []
    )
