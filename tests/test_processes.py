"""Workers, forks, copies, leaks and requests that are too large."""

import copy
import gc
import multiprocessing
import os
import pickle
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


def overlaps_and_keeps(boxes):
    return int((ops.box_iou(boxes, boxes) > 0).sum()), ops.nms(boxes, boxes[:, 0], 0.5).tolist()


@on_linux
def test_a_forked_pool_after_the_parent_has_used_threads(set_threads):
    set_threads(2)
    boxes = random_boxes(3000).numpy()
    expected = overlaps_and_keeps(boxes)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(overlaps_and_keeps, [boxes] * 2).get(timeout=60) == [expected] * 2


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
