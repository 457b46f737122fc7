"""The real mmrotate on mmcv-lite. These tests skip unless it is installed as docs/mmrotate.md says."""

import importlib.util
import math
import subprocess
import sys
from multiprocessing import dummy
from pathlib import Path

import pytest
import torch

from rotated_ops import to_corners
from rotated_ops.compat import mmcv

if importlib.util.find_spec("mmrotate") is None:
    pytest.skip("mmrotate is not installed", allow_module_level=True)

mmcv.install()

import mmrotate  # noqa: E402
from mmdet.structures import DetDataSample  # noqa: E402
from mmengine import Config  # noqa: E402
from mmengine.model import revert_sync_batchnorm  # noqa: E402
from mmengine.structures import InstanceData  # noqa: E402
from mmrotate.evaluation.functional import mean_ap  # noqa: E402
from mmrotate.registry import METRICS, MODELS  # noqa: E402
from mmrotate.structures import QuadriBoxes, RotatedBoxes  # noqa: E402
from mmrotate.utils import register_all_modules  # noqa: E402

CONFIGS = Path(mmrotate.__file__).parent / ".mim/configs"
FAMILIES = sorted(folder.name for folder in CONFIGS.iterdir() if folder.name != "_base_")
SIZE = 128
BOXES = torch.tensor([[40.0, 44, 50, 22, 0.4], [88, 84, 56, 30, -0.9], [90, 24, 30, 16, 1.2]])


def shrink(part):
    """Fewer proposals and no downloaded weights. Every box passes the score threshold, so that NMS has work."""
    if isinstance(part, dict):
        limits = {"nms_pre": 100, "max_per_img": 30, "num": 16, "score_thr": 0}
        part.update({key: limit for key, limit in limits.items() if key in part})
        if "Pretrained" in str(part.get("init_cfg")):
            del part["init_cfg"]
        if "crop_size" in part:
            part["crop_size"] = SIZE, SIZE
    for child in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        shrink(child)


def sample(loader):
    quads = "'rbox'" not in str(loader.dataset)  # no step converts them
    shape = {"img_shape": (SIZE, SIZE), "ori_shape": (SIZE, SIZE), "scale_factor": (1.0, 1.0), "img_id": "a"}
    shapes = QuadriBoxes(to_corners(BOXES).flatten(1)) if quads else RotatedBoxes(BOXES.clone())
    objects = InstanceData(bboxes=shapes, labels=torch.zeros(len(BOXES), dtype=torch.int64))
    labelled = DetDataSample(metainfo=shape, gt_instances=objects, ignored_instances=objects[:0])
    return {"inputs": [torch.randint(256, (3, SIZE, SIZE), dtype=torch.uint8)], "data_samples": [labelled]}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_trains_predicts_and_is_scored(family, monkeypatch):
    if family == "convnext":
        pytest.importorskip("mmcls", reason="this backbone is in mmcls, which needs mmcv-lite 2.0")
    register_all_modules()
    config = Config.fromfile(min((CONFIGS / family).glob("*dota.py"), key=lambda path: (len(path.name), path.name)))
    shrink(config.model)
    if family == "sasm_reppoints":
        config.model.train_cfg.refine.assigner.topk = 1  # the coarsest map has one cell
        monkeypatch.setattr(torch.Tensor, "cuda", lambda tensor: tensor)  # its loss calls this whatever the device
    model = revert_sync_batchnorm(MODELS.build(config.model))
    model.init_weights()

    losses = model(**model.data_preprocessor(sample(config.train_dataloader), training=True), mode="loss")
    loss, _ = model.parse_losses(losses)
    loss.backward()
    gradients = [weight.grad for weight in model.neck.parameters() if weight.grad is not None]
    assert loss.isfinite()
    assert 0 < torch.nn.utils.get_total_norm(gradients) < math.inf

    with torch.no_grad():
        (found,) = model.eval().val_step(sample(config.val_dataloader))
    assert len(found.pred_instances) > 0

    monkeypatch.setattr(mean_ap, "get_context", lambda _: dummy)  # threads: four processes take 20 s to start
    metric = METRICS.build(config.val_evaluator)
    metric.dataset_meta = {"classes": [str(number) for number in range(15)]}
    metric.process(None, [found.to_dict()])
    assert 0 <= metric.evaluate(1)["dota/mAP"] <= 1


def test_the_focal_loss_that_mmdet_calls_on_cuda_equals_that_of_the_cpu():
    from mmdet.models.losses import focal_loss

    logits, classes = torch.randn(20, 3), torch.randint(4, (20,))
    torch.testing.assert_close(focal_loss.sigmoid_focal_loss(logits, classes), focal_loss.FocalLoss()(logits, classes))


def test_an_op_that_is_not_supplied_names_itself():
    from mmcv.ops import soft_nms

    with pytest.raises(NotImplementedError, match="softnms needs a compiled mmcv"):
        soft_nms(torch.zeros(1, 4), torch.ones(1))


def test_the_example_runs_train_py_and_its_spawned_workers(data):
    command = [sys.executable, Path(__file__).parents[1] / "examples/mmrotate_dota.py", data / "dota", "--steps", "2"]
    assert "AP50 on the held-out tiles: 0." in subprocess.check_output(command, text=True)
