"""Workers, forks, copies, leaks and requests that are too large."""

import copy
import gc
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from calls import CALLS, assert_equal, operator_calls
from samples import random_boxes, random_rois
from torch.utils.data import DataLoader, Dataset

import rotated_ops as ops

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc and limits that are enforced")


def result_of(name):
    """On inputs that are large enough for the kernels to use threads."""
    torch.manual_seed(0)
    return CALLS[name].function(*CALLS[name].inputs("cpu", 600))


class Results(Dataset):
    def __len__(self):
        return len(CALLS)

    def __getitem__(self, index):
        return result_of(list(CALLS)[index])


@pytest.mark.parametrize("start", [pytest.param("fork", marks=on_linux), "spawn"])
def test_data_loader_workers(set_threads, start):
    set_threads(2)
    expected = list(map(result_of, CALLS))
    loader = DataLoader(Results(), batch_size=None, num_workers=2, multiprocessing_context=start, timeout=120)
    assert_equal(list(loader), expected)


FORKED = """
import multiprocessing, torch, rotated_ops as ops
torch.set_num_threads(2)
boxes = (torch.rand(100_000, 5) * torch.tensor([9000, 9000, 40, 10, 3])).numpy()
labels = {"a": ops.io.Labels.from_boxes(boxes[:9000])}

def work(_):
    # Kernels of ours, and torch's own ops on inputs that it shares out.
    results = ops.box_iou(boxes[:3000], boxes[:3000]), ops.nms(boxes, boxes[:, 0], 0.5), ops.link_text(boxes).groups
    results += ops.to_xyxy(boxes), ops.clip(boxes, (99, 99)), ops.resize(boxes, (9, 9), (7, 5))
    return [result.tobytes().__hash__() for result in results], ops.metrics.evaluate(labels, labels, "iou").recall

expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(work, range(2)).get(timeout=60) == [expected] * 2, work(0) == expected)
"""


@on_linux
def test_a_forked_pool_after_the_parent_has_used_threads():
    assert subprocess.check_output([sys.executable, "-c", FORKED], text=True).split() == ["True", "True"]


def _pile(count):
    """Sticks through one point: all overlap, and none by much."""
    boxes = torch.tensor([0, 0, 1000, 1e-3, 0]).repeat(count, 1)
    boxes[:, 4] = torch.arange(count) * (3 / count)
    return boxes


# Each would take minutes, so only an interrupt ends it soon.
LONG_CALLS = {
    "nms": lambda pile: ops.nms(pile, pile[:, 4], 0.9),
    "quad_nms": lambda pile: ops.quad_nms(ops.to_corners(pile), pile[:, 4], 0.9),
    "soft_nms": lambda pile: ops.soft_nms(pile, pile[:, 4] + 1),
    "link_text": lambda pile: ops.link_text(pile, max_angle=0),
    "match_anchors": lambda pile: ops.match_anchors(pile, pile),
    "rroi_align": lambda pile: ops.rroi_align(torch.ones(1, 1, 999, 999), [pile[:999].clamp(min=499)], 7, 1, 1024),
}


@on_linux
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(set_threads, name, threads):
    set_threads(threads)
    pile, before = _pile(300_000), signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            LONG_CALLS[name](pile)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert "rotated_ops" in "".join(str(entry.path) for entry in caught.traceback)
    assert ops.box_iou(pile[:1], pile[:1]).item() == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_modules_are_copied_whole(duplicate):
    features, rois = torch.randn(2, 3, 14, 16), random_rois(5)
    pyramid = [features, features[..., ::2, ::2]]
    for module, inputs in [
        (ops.nn.RRoIPool((2, 3), 0.5, method="paper"), (features, rois)),
        (ops.nn.RRoIAlign(2, 0.5, 3), (features, rois)),
        (ops.nn.MultiScaleRRoIAlign(2, (1, 0.5), canonical_size=64), (pyramid, rois)),
        (ops.nn.AnchorGenerator((4, 8), scales=(2,)), (pyramid,)),
        (ops.compat.mmcv.RoIAlignRotated(2, 0.5, clockwise=True), (features, rois)),
        (ops.compat.detectron2.ROIAlignRotated((2, 2), 0.5, 2), (features, rois)),
        (ops.BoxCoder((1, 2, 3, 4, 5), along_anchor=True).encode, random_boxes(2, 5)),
    ]:
        expected = module(*inputs)
        assert_equal(duplicate(module)(*inputs), expected)


def resident_bytes():
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) * 1024


@on_linux
@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer holds on to freed memory")
def test_100_000_calls_leak_nothing(device):
    calls = [(getattr(torch.ops.rotated_ops, name), own[0]) for name, own in operator_calls(device).items()]

    def held_after(count):
        for _ in range(count // len(calls) + 1):
            for operator, arguments in calls:
                operator(*arguments)
        gc.collect()
        return resident_bytes(), sys.getallocatedblocks(), torch.cuda.memory_allocated() if device == "cuda" else 0

    before, after = held_after(2000), held_after(100_000)
    # A leak in one operator would add an object for each of its calls, and one of a workspace megabytes.
    assert after[0] - before[0] < 500_000
    assert after[1] - before[1] < 100_000 / len(calls) / 2
    assert after[2] == before[2]


TOO_LARGE = """
import resource, torch, rotated_ops as ops
box, features = torch.tensor([[9.0, 9, 8, 4, 0.3]]), torch.ones(1, 256, 16, 16)
many, rois = box.expand(10**6, 5), torch.nn.functional.pad(box, (1, 0)).expand(10**6, 6)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, used + 2**30))
for request in [
    lambda: ops.box_iou(many, many),
    lambda: ops.quad_iou(*[ops.to_corners(many)] * 2),
    lambda: ops.nms(box.expand(10**9, 5), box[0, :1].expand(10**9), 0.5),
    lambda: ops.nms(box.expand(2 * 10**7, 5), box[0, :1].expand(2 * 10**7), 0.5),
    lambda: ops.nms_padded(box[None], box[None, :, 0], 0.5, 10**12),
    lambda: ops.rroi_pool(features, rois, 7),
    lambda: ops.rroi_align(features, rois, 7),
    lambda: ops.crop(features[0, :3], many, 64, 512),
    lambda: ops.generate_anchors((10**4, 10**4)),
    lambda: ops.match_anchors(many, box.expand(10**4, 1, 5)),
    lambda: ops.points_in_boxes(many[:, :2], many),
]:
    try:
        request()
    except (RuntimeError, MemoryError) as error:
        print("memory" in f"{type(error).__name__} {error}".lower())
print(ops.box_iou(box, box).item())
"""


@on_linux
@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer cannot run under a limit on the address space")
def test_a_request_too_large_for_memory_raises():
    printed = subprocess.check_output([sys.executable, "-c", TOO_LARGE], text=True, timeout=120)
    assert printed.split() == ["True"] * TOO_LARGE.count("lambda:") + ["1.0"]


@pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_properties(0).total_memory < 30e9, reason="no GPU of 30 GB"
)
def test_outputs_of_over_2_to_the_31_elements_on_cuda():
    a, b = (random_boxes(count, field=500).cuda() for count in (70_000, 32_000))
    assert_equal(ops.box_iou(a, b)[-9:], ops.box_iou(a[-9:], b))
    features, rois = torch.randn(2, 256, 14, 16, device="cuda").half(), random_rois(180_000).cuda()
    for pool in (ops.rroi_pool, ops.rroi_align):
        assert_equal(pool(features, rois, 7)[-9:], pool(features, rois[-9:], 7))
