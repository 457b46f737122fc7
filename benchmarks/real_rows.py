"""Real detections and labels, from the folder that ROTATED_OPS_DATA names. Nothing was tuned on them."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import rotated_ops as ops
from examples.dota_tiles import read_tiles
from rotated_ops import io, metrics

from . import peers, scenes
from .box_rows import nms_row, overlap_row
from .rows import Contender, Row, table, values_differ

DATA = Path(os.environ["ROTATED_OPS_DATA"]) if "ROTATED_OPS_DATA" in os.environ else None


@table("real", "Real data")
def real_data(device: str) -> Iterator[Row]:
    if not DATA:
        return
    for kind in ("ship", "plane"):
        tiles = read_tiles(DATA / f"dota/tiles/Task1_{kind}.txt")
        quads, scores, images = (
            torch.as_tensor(array, device=device) for array in (tiles.quads, tiles.scores, tiles.images)
        )
        quads, scores = quads.float(), scores.float()
        boxes = ops.min_area_box(quads)
        yield nms_row(f"DOTA {kind}s, `nms` by image", boxes, scores, 0.1, images)
        yield nms_row(f"DOTA {kind}s, `quad_nms` by image", quads, scores, 0.1, images, peers.NAMES, min_speedup=10)
        crowded = images == images.bincount().argmax()
        yield overlap_row(f"the {kind}s of the fullest image, `box_iou`", boxes[crowded], boxes[crowded])
        ours = Contender(partial(ops.min_area_box, quads), lambda fitted: fitted[:, 2] * fitted[:, 3])
        yield Row(
            f"{len(quads):,} DOTA {kind}s, `min_area_box`", ours, partial(peers.box_areas, points=quads), values_differ
        )
    harbour = torch.tensor(io.read_labels(DATA / "dota/labels/P0706.txt", "dota")["P0706"].boxes, device=device).float()
    anchors = ops.generate_anchors((74, 70), scales=(2, 4), ratios=(3,), device=device)
    ours, peer = (
        Contender(partial(ops.match_anchors, anchors, harbour)),
        partial(peers.best_overlaps, anchors=anchors, gt=harbour),
    )
    yield Row(f"{len(anchors):,} anchors × {len(harbour)} DOTA labels, `match_anchors`", ours, peer)


@table("evaluate", "Evaluation", cpu_only=True)
def evaluation(device: str) -> Iterator[Row]:
    if DATA:
        for protocol, results, images in (("icdar2015", "east", 500), ("icdar2013", "textdetection_2015", 233)):
            files = DATA / protocol / "gt.zip", DATA / protocol / f"submissions/{results}.zip"
            ours = Contender(partial(metrics.evaluate, *files, protocol))
            reading = Contender(
                lambda files=files, protocol=protocol: [io.read_labels(path, protocol) for path in files],
                name="Reading",
            )
            yield Row(f"{images} {protocol.upper()} images, from zips", ours, baseline=reading, max_seconds=0.2)

    labels, detections = [], []
    for image in range(1000):
        boxes, scores = scenes.detections(1000, 60, image)
        kinds = np.random.default_rng(image).integers(3, size=len(boxes)) + image % 13
        labels.append(io.Labels.from_boxes(scenes.scattered(60, image, 1024 * 0.3**0.5), classes=kinds[:60]))
        detections.append(io.Labels.from_boxes(boxes, scores=scores, classes=kinds))
    all_scores = np.concatenate([found.scores for found in detections])
    sorting = Contender(partial(np.argsort, all_scores, kind="stable"), name="Sorting the scores")
    ours = Contender(lambda: metrics.evaluate(labels, detections, "dota").ap_11_point)
    yield Row("DOTA mAP of 1,000,000 detections, in memory", ours, baseline=sorting, max_seconds=5)
