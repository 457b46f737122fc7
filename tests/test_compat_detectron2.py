"""detectron2's signatures: against values worked out by hand, and against detectron2 where it is installed."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from samples import clustered_boxes, random_boxes, random_rois

from rotated_ops.compat import detectron2 as ours


@pytest.fixture
def theirs():
    return pytest.importorskip("detectron2.layers")


def in_degrees(rows):
    return torch.cat([rows[:, :-1], rows[:, -1:].rad2deg()], dim=1)


def test_angles_are_counter_clockwise_degrees(device):
    # A stick, and squares at its upper right and its lower right.
    boxes = torch.tensor([[0.0, 0, 20, 2, 45], [4, -4, 1, 1, 0], [4, 4, 1, 1, 0]], device=device, requires_grad=True)
    ratios = ours.pairwise_iou_rotated(boxes[:1], boxes)
    torch.testing.assert_close(ratios, boxes.new_tensor([[1, 1 / 40, 0]]))
    assert not ratios.requires_grad
    scores = boxes.new_tensor([3, 2, 1])
    assert ours.nms_rotated(boxes, scores, 0.01).tolist() == [0, 2]
    assert ours.batched_nms_rotated(boxes, scores, scores.long(), 0.01).tolist() == [0, 1, 2]
    assert ours.batched_nms_rotated(boxes[:0], scores[:0], scores[:0].long(), 0.5).tolist() == []


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_roi_align(device, dtype):
    features = torch.arange(16, dtype=dtype, device=device).reshape(1, 1, 4, 4)
    layer = ours.ROIAlignRotated((2, 2), 0.5, 0)
    pooled = layer(features, features.new_tensor([[0, 4, 4, 8, 8, 90]]))
    assert (pooled.flatten().tolist(), pooled.dtype) == ([10.5, 2.5, 12.5, 4.5], dtype)
    with pytest.raises(ValueError, match=r"rois: expected shape \(K, 6\)"):
        layer(features, features.new_zeros(1, 5))


def test_importing_loads_no_peer():
    code = "import sys, rotated_ops.compat; print({'mmcv', 'detectron2', 'torchvision'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_iou_and_nms_equal_detectron2s(theirs):
    a, b = in_degrees(random_boxes(40, field=30)), in_degrees(random_boxes(30, field=30))
    torch.testing.assert_close(ours.pairwise_iou_rotated(a, b), theirs.rotated_boxes.pairwise_iou_rotated(a, b))
    boxes, scores, labels = in_degrees(clustered_boxes(300, 20)), torch.rand(300), torch.randint(3, (300,))
    assert torch.equal(ours.nms_rotated(boxes, scores, 0.4), theirs.nms_rotated(boxes, scores, 0.4))
    arguments = boxes, scores, labels, 0.4
    assert torch.equal(ours.batched_nms_rotated(*arguments), theirs.batched_nms_rotated(*arguments))


@pytest.mark.parametrize("sampling_ratio", [0, 2])
def test_roi_align_and_its_gradient_equal_detectron2s(theirs, sampling_ratio):
    features = torch.randn(2, 3, 9, 11, dtype=torch.float64, requires_grad=True)
    rois = in_degrees(random_rois(50, field=44, sides=(1, 30)).double())
    grad = torch.randn(50, 3, 2, 3, dtype=torch.float64)
    pooled = [package.ROIAlignRotated((2, 3), 0.25, sampling_ratio)(features, rois) for package in (ours, theirs)]
    torch.testing.assert_close(*pooled)
    torch.testing.assert_close(*(torch.autograd.grad(result, features, grad) for result in pooled))


def test_patch_reaches_detectron2s_own_modules(theirs):
    proposals = pytest.importorskip("detectron2.modeling.proposal_generator.rrpn")
    structures = sys.modules["detectron2.structures.rotated_boxes"]
    with ours.patch():
        assert proposals.batched_nms_rotated is ours.batched_nms_rotated
        assert structures.pairwise_iou_rotated is ours.pairwise_iou_rotated
        assert theirs.ROIAlignRotated.forward is ours.ROIAlignRotated.forward
    assert proposals.batched_nms_rotated is theirs.batched_nms_rotated is not ours.batched_nms_rotated


def test_a_rotated_faster_rcnn_detects_the_same(theirs):
    example = Path(__file__).parents[1] / "examples/detectron2_swap.py"
    printed = subprocess.check_output([sys.executable, example, "--size", "128", "--repeats", "1"], text=True)
    assert "The same 100 detections" in printed
