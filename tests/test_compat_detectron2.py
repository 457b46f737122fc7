"""detectron2's signatures: against values worked out by hand. test_compat_golden.py has detectron2's own."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from samples import random_rois

from rotated_ops.compat import detectron2 as ours


@pytest.fixture
def theirs():
    return pytest.importorskip("detectron2.layers")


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


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
@pytest.mark.parametrize("size", [3, (2, 3)])
def test_scripts_give_the_same_results(dtype, size):
    rois = (random_rois(50) * torch.tensor([1, 1, 1, 1, 1, 45])).to(dtype)
    boxes, scores, features = rois[:, 1:], torch.rand(50), torch.randn(2, 3, 20, 20, dtype=dtype)
    for function, *arguments in [
        (ours.pairwise_iou_rotated, boxes, boxes[:9]),
        (ours.nms_rotated, boxes, scores, 0.3),
        (ours.batched_nms_rotated, boxes, scores, rois[:, 0].long(), 0.3),
        (ours.ROIAlignRotated(size, 1, 0), features, rois),
    ]:
        assert torch.equal(torch.jit.script(function)(*arguments), function(*arguments))


def test_importing_loads_no_peer():
    code = "import sys, rotated_ops.compat; print({'mmcv', 'detectron2', 'torchvision'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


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
