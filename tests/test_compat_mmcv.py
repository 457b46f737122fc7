"""mmcv's signatures: against values worked out by hand. test_compat_golden.py has mmcv's own."""

import math
import sys
from types import ModuleType, SimpleNamespace

import pytest
import torch
from samples import random_rois

from rotated_ops.compat import mmcv as ours
from rotated_ops.compat.mmcv import upright

PI = math.pi
SQUARE, DART = [0.0, 0, 4, 0, 4, 4, 0, 4], [0.0, 0, 4, 0, 1, 1, 0, 4]


def test_clockwise_decides_which_diagonal_a_box_lies_on(device):
    stick, lower_right = torch.tensor([[[0, 0, 20, 2, PI / 4]], [[4, 4, 1, 1, 0]]], device=device)
    assert ours.box_iou_rotated(lower_right, stick, "iof").tolist() == [[1]]
    assert ours.box_iou_rotated(lower_right, stick, "iof", aligned=True, clockwise=False).tolist() == [0]
    both, scores = torch.cat([stick, lower_right]), stick.new_tensor([2, 1])
    assert ours.nms_rotated(both, scores, 0.01)[1].tolist() == [0]
    dets, keep = ours.nms_rotated(both, scores, 0.01, clockwise=False)
    assert keep.tolist() == [0, 1]
    assert torch.equal(dets, torch.cat([both, scores[:, None]], dim=1))


@pytest.mark.parametrize(("nms", "row"), [(ours.nms_rotated, [0.0, 0, 4, 2, 0]), (ours.nms_quadri, SQUARE)])
def test_nms_compares_labels_and_takes_no_boxes(nms, row):
    dets, scores = torch.tensor([row] * 3), torch.tensor([0.1, 0.3, 0.2])
    assert nms(dets, scores, 0.5, torch.tensor([0, 1, 1]))[1].tolist() == [1, 0]
    kept, keep = nms(dets[:0], scores[:0], 0.5)
    assert (kept.shape, keep.shape, keep.dtype) == ((0, len(row) + 1), (0,), torch.int64)


@pytest.mark.parametrize(
    ("nms", "iou", "row"),
    [(ours.nms_rotated, ours.box_iou_rotated, [0.0, 0, 4, 2, 1]), (ours.nms_quadri, ours.box_iou_quadri, SQUARE)],
)
def test_a_trailing_score_is_ignored(nms, iou, row):
    shapes, scores = torch.tensor([row]), torch.tensor([0.7])
    scored, _ = nms(shapes, scores, 0.5)
    assert iou(scored, shapes).tolist() == iou(shapes, scored).tolist() == iou(scored, scored).tolist() == [[1]]
    assert iou(scored[:0], shapes).shape == (0, 1)
    assert nms(scored, scores, 0.5)[1].tolist() == [0]
    with pytest.raises(ValueError, match="expected shape"):
        iou(torch.cat([scored, scores[None]], dim=1), shapes)


def test_only_the_diff_ious_have_gradients():
    a = torch.tensor([[[0.0, 0, 0, 4, 2, 2, 0]]], requires_grad=True)
    b = torch.tensor([[[1.0, 0, 1, 4, 2, 2, 0]]])
    flat_a, flat_b = a[..., [0, 1, 3, 4, 6]], b[..., [0, 1, 3, 4, 6]]
    assert not ours.box_iou_rotated(flat_a[0], flat_b[0]).requires_grad
    for ratio, expected in (ours.diff_iou_rotated_2d(flat_a, flat_b), 6 / 10), (ours.diff_iou_rotated_3d(a, b), 6 / 26):
        torch.testing.assert_close(ratio, torch.tensor([[expected]]))
        assert torch.autograd.grad(ratio, a)[0][0, 0, 0] > 0


def test_polygons(device):
    quads = torch.tensor([SQUARE, DART], device=device, requires_grad=True)
    assert ours.box_iou_quadri(quads, quads, "iof").tolist() == [[1, 0.25], [1, 1]]
    inside = ours.points_in_polygons(quads.new_tensor([[0.5, 0.5], [3, 3], [5, 1]]), quads)
    assert (inside.tolist(), inside.dtype) == ([[1, 1], [1, 0], [0, 0]], torch.float32)
    points = torch.cartesian_prod(quads.new_tensor([0, 2, 4]), quads.new_tensor([0, 1, 2])).reshape(1, 18)
    assert ours.min_area_polygons(points.requires_grad_()).tolist() == [[4, 0, 0, 0, 0, 2, 4, 2]]
    with pytest.raises(ValueError, match=r"polygons: expected shape \(N, 8\), got \(2, 6\)"):
        ours.points_in_polygons(quads[:, :2], quads[:, :6])


def test_roi_align(device):
    features = torch.arange(16.0, device=device).reshape(1, 1, 4, 4)

    def pool(roi, **options):
        return ours.roi_align_rotated(features, features.new_tensor([roi]), 2, 0.5, -1, **options).flatten().tolist()

    assert pool([0, 4, 4, 8, 8, PI / 2], clockwise=True) == [4.5, 12.5, 2.5, 10.5]
    assert pool([0, 4, 4, 8, 8, PI / 2]) == [10.5, 2.5, 12.5, 4.5]
    assert pool([0, 2, 2, 0, 0, 0], aligned=False) == [3.75, 4.25, 5.75, 6.25]


def test_pooled_features_are_contiguous():
    features = torch.rand(2, 3, 8, 8).contiguous(memory_format=torch.channels_last)
    assert ours.RoIAlignRotated(2, 1)(features, random_rois(3)).is_contiguous()


def test_the_layers_older_names():
    layer = ours.RoIAlignRotated(out_size=7, spatial_scale=0.25, sample_num=2, clockwise=True)
    assert repr(layer) == repr(ours.RoIAlignRotated((7, 7), 0.25, 2, True, True))
    for options in ({}, {"output_size": 7, "out_size": 7}, {"out_size": 7, "sampling_ratio": 2, "sample_num": 2}):
        with pytest.raises(TypeError, match="expected either it or"):
            ours.RoIAlignRotated(spatial_scale=1, **options)


def test_patch_reaches_imported_names_and_built_layers(monkeypatch):
    package, user = ModuleType("mmcv.ops"), ModuleType("user")
    exec("def nms_rotated(): ...\nclass RoIAlignRotated:\n  def forward(self, *_): return 'theirs'", vars(package))
    user.renamed = original = package.nms_rotated
    layer = package.RoIAlignRotated()
    vars(layer).update(output_size=(1, 1), spatial_scale=1, sampling_ratio=0, aligned=True, clockwise=False)
    monkeypatch.setitem(sys.modules, "mmcv.ops", package)
    monkeypatch.setitem(sys.modules, "user", user)
    with ours.patch():
        ours.patch().close()
        assert package.nms_rotated is user.renamed is ours.nms_rotated
        assert layer.forward(torch.ones(1, 1, 4, 4), torch.tensor([[0, 2, 2, 1, 1, 0]])).item() == 1
    assert package.nms_rotated is user.renamed is original
    assert layer.forward() == "theirs"


def test_patch_before_the_import_is_an_error(monkeypatch):
    monkeypatch.delitem(sys.modules, "mmcv.ops", raising=False)
    with pytest.raises(RuntimeError, match=r"mmcv\.ops is not imported yet"):
        ours.patch()


def test_batched_nms_calls_another_op_class_by_class(monkeypatch):
    def keep_the_best(boxes, scores, share):
        order = scores.argsort(descending=True)
        return torch.cat([boxes, scores[:, None] * share], dim=1)[order[:1]], order[:1]

    arguments = torch.zeros(4, 4), torch.tensor([1.0, 2, 4, 3]), torch.tensor([0, 0, 1, 1])
    monkeypatch.setitem(sys.modules, "mmcv.ops", SimpleNamespace(soft_nms=keep_the_best))
    kept, keep = ours.batched_nms(*arguments, {"type": "soft_nms", "share": 0.5})
    assert (kept[:, -1].tolist(), keep.tolist()) == ([2, 1], [2, 1])
    with pytest.raises(ValueError, match=r"nms_cfg: expected a type among .*, got 'nms_turned'"):
        ours.batched_nms(*arguments, {"type": "nms_turned"})


def test_an_upright_roi_without_width_pools_zeros():
    pytest.importorskip("torchvision")
    assert upright.roi_pool(torch.ones(1, 1, 8, 8), torch.tensor([[0, 5.5, 1, 4.25, 6]]), 2).eq(0).all()
