"""Scoring a detector, from files and in memory."""

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
import torch

import rotated_ops as ops
from rotated_ops import io, metrics

from . import scenes
from .real_rows import DATA
from .rows import Contender, Row, table

Images = list[dict[str, torch.Tensor]]


def _data_set(images: int, objects: int, found: int, classes: int) -> tuple[Images, Images]:
    """As a torchvision detector returns it. Most detections lie on an object, and two in three have its class."""
    labels, detections = [], []
    for image in range(images):
        generator = torch.Generator().manual_seed(image)
        boxes = scenes.scattered(objects, image, 1024 * math.sqrt(objects / 200))
        boxes[:, :4] *= 1.5  # so that there are objects of all three of COCO's sizes
        kinds, picks = torch.randint(classes, (objects,), generator=generator), torch.arange(found) % objects
        noise = torch.randn(found, 5, generator=generator) * torch.tensor([2, 2, 2, 2, 0.05])
        wrong = torch.randint(3, (found,), generator=generator) == 0
        scores = torch.rand(found, generator=generator)
        labels.append({"boxes": boxes, "labels": kinds})
        detections.append({"boxes": boxes[picks] + noise, "labels": (kinds[picks] + wrong) % classes, "scores": scores})
    return labels, detections


def _pycocotools(labels: Images, detections: Images) -> Callable[[], Any]:
    """It has no rotated boxes, so it gets the upright bounds. Building its data sets is not timed."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def data_set(images: Images) -> COCO:
        records = []
        for image, own in enumerate(images):
            columns = ops.to_xyxy(own["boxes"]), own["labels"], own.get("scores", own["labels"])
            for (x, y, right, bottom), kind, score in zip(*(column.tolist() for column in columns), strict=True):
                shape = {"bbox": [x, y, right - x, bottom - y], "area": (right - x) * (bottom - y), "iscrowd": 0}
                records.append(shape | {"id": len(records) + 1, "image_id": image, "category_id": kind, "score": score})
        coco, kinds = COCO(), {record["category_id"] for record in records}
        coco.dataset = {"images": [{"id": image} for image in range(len(images))], "annotations": records}
        coco.dataset["categories"] = [{"id": kind} for kind in kinds]
        coco.createIndex()
        return coco

    def run() -> None:
        with contextlib.redirect_stdout(StringIO()):
            evaluation = COCOeval(*sets, "bbox")
            evaluation.evaluate()
            evaluation.accumulate()

    with contextlib.redirect_stdout(StringIO()):
        sets = data_set(labels), data_set(detections)
    return run


def _sorting(detections: Images) -> Contender:
    scores = np.concatenate([own["scores"].double().numpy() for own in detections])
    return Contender(partial(np.argsort, scores, kind="stable"), name="Sorting the scores")


def _epoch(labels: Images, detections: Images) -> float:
    evaluator = metrics.Evaluator("coco")
    for start in range(0, len(labels), 16):
        evaluator.add_batch(labels[start : start + 16], detections[start : start + 16])
    return evaluator.gather().result().ap


def _page(words: int) -> tuple[Images, Images]:
    """Tight lines, whose detections touch their neighbours. Some words are split, and one box holds the whole page."""
    place, generator = torch.arange(words), torch.Generator().manual_seed(0)
    left, top = place % 40 * 50.0, place // 40 * 20.0
    boxes = ops.from_xyxy(torch.stack([left, top, left + 45, top + 18], dim=1))
    halves = [boxes[::5] + torch.tensor([shift, 0, -22, 0, 0]) for shift in (-11, 11)]
    page = ops.from_xyxy(torch.tensor([[0, 0, 2000, top[-1] + 18]]))
    found = torch.cat([boxes[place % 5 > 0], *halves, page])
    found += torch.randn(len(found), 5, generator=generator) * torch.tensor([2, 1, 2, 2, 0])
    scores = torch.rand(len(found), generator=generator)
    scores[-1] = 0.95
    return [{"boxes": boxes}], [{"boxes": found, "scores": scores}]


@table("evaluate", "Evaluation", cpu_only=True)
def evaluation(device: str) -> Iterator[Row]:
    def row(name: str, sides: tuple[Images, Images], protocol: Any, read: Callable[[Any], Any], **options: Any) -> Row:
        ours = Contender(lambda: read(metrics.evaluate(*sides, protocol)))
        return Row(name, ours, **{"baseline": _sorting(sides[1])} | options)

    if DATA:
        for protocol, results, images in (("icdar2015", "east", 500), ("icdar2013", "textdetection_2015", 233)):
            files = DATA / protocol / "gt.zip", DATA / protocol / f"submissions/{results}.zip"
            ours = Contender(partial(metrics.evaluate, *files, protocol))
            reading = Contender(
                lambda files=files, protocol=protocol: [io.read_labels(path, protocol) for path in files],
                name="Reading",
            )
            yield Row(f"{images} {protocol.upper()} images, from zips", ours, baseline=reading, max_seconds=0.2)

    sides = _data_set(1000, 60, 1000, 15)
    yield row("DOTA mAP of 1,000,000 detections", sides, "dota", lambda result: result.ap_11_point, max_seconds=5)
    sides = _data_set(200, 10, 100, 15)
    theirs = Contender(_pycocotools(*sides), name="pycocotools, on upright boxes")
    yield row("COCO mAP of 20,000 detections", sides, "coco", lambda result: result.ap, baseline=theirs)
    yield row("The same, with the confusion matrix", sides, "coco", metrics.Result.confusion)
    sides = _data_set(6000, 10, 100, 80)
    yield row("COCO mAP of 600,000 detections", sides, "coco", lambda result: result.ap, max_seconds=1)
    yield Row("The same, through an `Evaluator`", Contender(partial(_epoch, *sides)), baseline=_sorting(sides[1]))
    for words in (2000, 20_000):
        name = f"The ICDAR2013 curve of a page of {words:,} words"
        yield row(name, _page(words), "icdar2013", lambda result: result.curve, max_seconds=words * 5e-5)
