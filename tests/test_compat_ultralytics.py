"""The patch, beside the release of ultralytics that the test extra pins."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from calls import assert_equal
from samples import clustered_boxes, random_boxes

import rotated_ops as ops
from rotated_ops.compat.ultralytics import patch

os.environ["YOLO_OFFLINE"] = "true"
pytest.importorskip("ultralytics")

from ultralytics.cfg import get_cfg
from ultralytics.models.yolo.obb import val
from ultralytics.nn.tasks import OBBModel
from ultralytics.utils import dist, metrics, nms, tal


def suppress(boxes, scores, threshold, **options):
    return nms.TorchNMS.fast_nms(boxes, scores, threshold, iou_func=metrics.batch_probiou, **options)


def awkward_boxes():
    boxes = clustered_boxes(600, 12)
    boxes[0::17, 3], boxes[1::17, 2:4], boxes[2::17, 2], boxes[3::17, 2:4] = 1e-3, 0.01, 0, 3e6
    boxes[4::17, 2] *= -1
    boxes[5::17, 3] /= 60
    boxes[6, 0], boxes[7, 2], boxes[8, 4] = math.nan, math.inf, math.nan
    return boxes


@pytest.mark.parametrize("threshold", [0, 0.01, 0.3, 0.7, 0.99, 1])
@pytest.mark.parametrize(
    "make",
    [
        lambda: clustered_boxes(900, 30) + torch.tensor([7680 * 14, 7680 * 14, 0, 0, 0]),
        lambda: random_boxes(700, field=300, sides=(1, 90)).double(),
        lambda: clustered_boxes(300, 10) / torch.tensor([1000, 1000, 1000, 1000, 1]),
        lambda: random_boxes(1).repeat(400, 1),
        awkward_boxes,
    ],
    ids=["clusters", "mixed", "normalised", "equal", "awkward"],
)
def test_nms_keeps_the_same_boxes(make, threshold):
    boxes = make()
    scores = torch.rand(len(boxes)).round(decimals=2)
    expected = suppress(boxes, scores, threshold)
    with patch():
        assert_equal(suppress(boxes, scores, threshold), expected)


def test_nms_builds_no_matrix(monkeypatch):
    with patch():
        monkeypatch.setattr(torch.Tensor, "triu_", None)
        prediction = torch.cat([clustered_boxes(3000, 50)[:, :4], torch.rand(3000, 3)], dim=1).T[None]
        assert len(nms.non_max_suppression(prediction, nc=2, rotated=True, multi_label=True, max_det=30)[0]) == 30


def test_upright_nms_is_left_alone():
    boxes, scores = ops.to_xyxy(clustered_boxes(300, 10)), torch.rand(300)
    expected = nms.TorchNMS.fast_nms(boxes, scores, 0.5)
    with patch(exact=True):
        assert_equal(nms.TorchNMS.fast_nms(boxes, scores, 0.5), expected)


@pytest.mark.parametrize("config", ["yolov8n-obb.yaml", "yolo26n-obb.yaml"])
def test_losses_and_gradients_are_the_same(config):
    model = OBBModel(config, nc=3, verbose=False)
    model.args = get_cfg()
    gt = random_boxes(60, field=128, sides=(3, 50))
    gt[:20] = gt[:20].round() * torch.tensor([1, 1, 1, 1, 0])  # their borders pass through points
    batch = {"batch_idx": (torch.arange(60) > 24).float(), "cls": torch.randint(3, (60, 1)).float()}
    batch["bboxes"] = gt / torch.tensor([128, 128, 128, 128, 1])
    predictions = model(torch.rand(3, 3, 128, 128))

    def loss_and_gradient():
        loss, _ = model.loss(batch, predictions)
        return loss, torch.autograd.grad(loss.sum(), list(model.model[-1].cv4.parameters()), retain_graph=True)

    expected = loss_and_gradient()
    assert (expected[0] > 0).all()
    with patch():
        assert_equal(loss_and_gradient(), expected)


def test_the_assigner_takes_images_without_candidates():
    assigner = tal.RotatedTaskAlignedAssigner(topk=2, num_classes=1)
    inputs = torch.rand(1, 4, 1), random_boxes(1, 4), torch.rand(4, 2) - 500, torch.zeros(1, 1, 1), random_boxes(1, 1)
    expected = assigner(*inputs, torch.ones(1, 1, 1))
    with patch():
        assert_equal(assigner(*inputs, torch.ones(1, 1, 1)), expected)


def test_exact_uses_true_iou_until_it_is_closed():
    boxes, scores = clustered_boxes(300, 10), torch.rand(300)
    points = boxes[:, :2]
    inputs = scores[None, :, None], boxes[None], points, torch.zeros(1, 9, 1), boxes[None, :9], torch.ones(1, 9, 1)
    assigner = tal.RotatedTaskAlignedAssigner(topk=10, num_classes=1, alpha=0.5, eps=0)
    stock = val.batch_probiou, nms.TorchNMS.fast_nms, assigner._forward, assigner.iou_calculation
    patch()
    with patch(exact=True):
        assert_equal(suppress(boxes, scores, 0.5), keep := ops.nms(boxes, scores, 0.5))
        zeroed = scores.clone()
        assert_equal(suppress(boxes, zeroed, 0.5, use_triu=False)[: len(keep)], keep)
        assert zeroed.count_nonzero() == len(keep)
        assert_equal(val.batch_probiou(boxes.numpy(), boxes.numpy()), ops.box_iou(boxes, boxes))
        expected = ops.match_points(points, boxes, scores[:, None], boxes[:9], [0] * 9, min_side=16)
        torch.testing.assert_close(assigner(*inputs)[2].flatten(), expected.weights)
    assert (val.batch_probiou, nms.TorchNMS.fast_nms, assigner._forward, assigner.iou_calculation) == stock


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (nms, "non_max_suppression", lambda prediction: prediction),
        (nms.TorchNMS, "fast_nms", staticmethod(lambda boxes, scores: scores)),
        (metrics, "batch_probiou", lambda obb1, obb2, eps=0: ops.box_iou(obb1, obb2)),
        (tal.TaskAlignedAssigner, "select_topk_candidates", lambda _, metric, **__: (metric > 0).to(torch.int8)),
        (dist, "generate_ddp_file", None),
    ],
)
def test_a_release_that_works_differently_is_refused_whole(monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value)
    before = dict(vars(nms.TorchNMS)), dict(vars(tal.RotatedTaskAlignedAssigner)), dist.generate_ddp_file
    with pytest.raises(RuntimeError, match="has changed nothing"):
        patch()
    assert (dict(vars(nms.TorchNMS)), dict(vars(tal.RotatedTaskAlignedAssigner)), dist.generate_ddp_file) == before


def test_patching_draws_no_random_numbers():
    before = torch.get_rng_state()
    patch().close()
    assert torch.equal(torch.get_rng_state(), before)


def test_the_script_of_ddp_children_is_patched(monkeypatch, tmp_path):
    class Trainer(SimpleNamespace):
        def train(self):
            print(val.batch_probiou.__module__)

    pytest.importorskip("cloudpickle")
    monkeypatch.setattr(dist, "USER_CONFIG_DIR", tmp_path)
    with patch(exact=True):
        command, script = dist.generate_ddp_command(
            Trainer(args=SimpleNamespace(), model=None, callbacks={}, resume=True, world_size=2)
        )
    assert command[-1] == script
    child = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert child.stdout.split()[-1].startswith("rotated_ops")


def test_the_example_trains_and_the_command_validates(tmp_path, data):
    source = tmp_path / "dota"
    for part in ("images/P1888.png", "labels/P1888.txt"):
        (source / part).parent.mkdir(parents=True)
        shutil.copy(data / "dota" / part, source / part)

    def run(*arguments):
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, check=True, capture_output=True
        ).stdout.decode()

    example = Path(__file__).parents[1] / "examples/ultralytics_dota.py"
    table = [line.split() for line in run(example, source, "--epochs=1", "--exact", "--out=.").splitlines()[-5:]]
    assert [row[0] for row in table] == ["ultralytics", "patch()", *["patch(exact=True)"] * 3]
    assert table[0][1:4] == table[1][1:4]
    options = "model=train/weights/last.pt", "data=data.yaml", "imgsz=256", "plots=False", f"project={tmp_path}"
    assert "mAP50" in run("-m", "rotated_ops.compat.ultralytics", "--exact", "obb", "val", *options)
