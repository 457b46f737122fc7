"""ultralytics with and without the patch.

The whole jobs need a trained model. Set ROTATED_OPS_YOLO to the --out folder of examples/ultralytics_dota.py.
"""

import importlib.util
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any

import torch
from torch import Tensor

from rotated_ops.compat.ultralytics import patch

from . import scenes
from .rows import Contender, Row, table
from .timing import Timed

SIDES, CLASSES, OBJECTS = (128, 64, 32), 15, 500


def _compared(name: str, ours: Callable[[], Any], stock: Callable[[], Any] | None, **targets: Any) -> Row:
    return Row(name, Contender(ours), baseline=stock and Contender(stock, name="Unpatched"), **targets)


def _nms_rows(device: str) -> Iterator[Row]:
    from ultralytics.utils.metrics import batch_probiou
    from ultralytics.utils.nms import TorchNMS

    with patch():
        patched = TorchNMS.fast_nms
    with patch(exact=True):
        exact = TorchNMS.fast_nms
    for count, objects in ((300, 30), (2000, 200), (6000, 300), (30_000, 500)):
        arguments = *(part.to(device) for part in scenes.detections(count, objects)), 0.7, True, batch_probiou
        # Unpatched, the largest would need dozens of gigabytes.
        stock = partial(TorchNMS.fast_nms, *arguments) if count < 10_000 else None
        target = {"min_speedup": 20} if count >= 2000 and stock else {}
        yield _compared(f"NMS of {count:,} candidates", partial(patched, *arguments), stock, **target)
        yield _compared(f"NMS of {count:,} candidates, `exact=True`", partial(exact, *arguments), None)


def _loss_rows(device: str) -> Iterator[Row]:
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import OBBModel

    model = OBBModel("yolov8n-obb.yaml", nc=CLASSES, verbose=False).to(device)
    model.args = get_cfg()
    stock, ours = model.init_criterion(), model.init_criterion()
    with patch():
        ours.assigner._forward = MethodType(type(ours.assigner)._forward, ours.assigner)

    def noise(channels: int) -> Tensor:
        return torch.randn(2, channels, sum(side**2 for side in SIDES), generator=torch.Generator().manual_seed(0))

    nearer_is_likelier = 0.4 * torch.arange(16.0).repeat(4)[:, None]
    outputs = {"boxes": noise(64) - nearer_is_likelier, "scores": noise(CLASSES) - 3, "angle": noise(1)}
    outputs = {key: value.to(device) for key, value in outputs.items()}
    outputs["feats"] = [torch.empty(2, 1, side, side, device=device) for side in SIDES]
    numbers, gt = torch.arange(2 * OBJECTS), scenes.scattered(2 * OBJECTS) / torch.tensor([1024, 1024, 1024, 1024, 1])
    batch = {"batch_idx": (numbers // OBJECTS).float(), "cls": (numbers % CLASSES).float(), "bboxes": gt}
    name = f"Assigner and loss, 2 images of 1,024² with {OBJECTS} objects each"
    yield _compared(name, partial(ours, outputs, batch), partial(stock, outputs, batch), min_speedup=4)
    yield Row(f"{name}, unpatched", Contender(partial(stock, outputs, batch)))  # for its memory


def _job_rows(folder: Path, device: str) -> Iterator[Row]:
    from ultralytics import YOLO

    def patched(job: Callable[[], Any]) -> Timed:
        with patch():
            start = time.perf_counter()
            job()
            return Timed(time.perf_counter() - start)

    model = YOLO(folder / "train/weights/last.pt")
    options = {"device": "cpu" if device == "cpu" else 0, "verbose": False, "project": folder, "exist_ok": True}
    for name, data, size in (("tiles of 256²", "data.yaml", 256), ("whole images", "whole.yaml", 1024)):
        job = partial(model.val, data=folder / data, imgsz=size, batch=1, workers=0, plots=False, **options)
        patched(job)  # the first pass also imports modules and indexes the labels
        yield _compared(f"A validation pass over DOTA's {name}", partial(patched, job), job)


@table("ultralytics", "ultralytics, with `patch()`")
def patched_ultralytics(device: str) -> Iterator[Row]:
    if not importlib.util.find_spec("ultralytics"):
        return
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_VERBOSE": "false"}
    yield from _nms_rows(device)
    yield from _loss_rows(device)
    if folder := os.environ.get("ROTATED_OPS_YOLO"):
        yield from _job_rows(Path(folder), device)
