"""Real detections and labels, from the folder that ROTATED_OPS_DATA names."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

import rotated_ops as ops
from examples.dota_tiles import read_tiles
from rotated_ops import io

from . import peers
from .box_rows import FAST_PEERS, nms_row, overlap_row
from .rows import Contender, Row, table, values_differ

DATA = Path(os.environ["ROTATED_OPS_DATA"]) if "ROTATED_OPS_DATA" in os.environ else None


@table("real", "Real data")
def real_data(device: str) -> Iterator[Row]:
    if not DATA:
        return
    among = (*FAST_PEERS, "ultralytics")  # supervision takes 20 s a call
    for kind in ("ship", "plane"):
        tiles = read_tiles(DATA / f"dota/tiles/Task1_{kind}.txt")
        quads, scores, images = (
            torch.as_tensor(array, device=device) for array in (tiles.quads, tiles.scores, tiles.images)
        )
        quads, scores = quads.float(), scores.float()
        boxes = ops.min_area_box(quads)
        yield nms_row(f"DOTA {kind}s, `nms` by image", boxes, scores, 0.1, images, among, min_speedup=10)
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
