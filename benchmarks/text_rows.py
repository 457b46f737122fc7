"""From detections of text to ordered lines."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch

import rotated_ops as ops

from . import scenes
from .pages import render_page
from .rows import Contender, Row, table


def _in_turn(function: Callable[..., Any], inputs: list[tuple[Any, ...]], name: str = "") -> Contender:
    """A CPU learns every branch of an input that it sees again and again."""
    turns = itertools.cycle(inputs)
    return Contender(lambda: function(*next(turns)), name=name)


def _words(count: int, device: str) -> list[tuple[torch.Tensor, torch.Tensor]]:
    pages = (render_page("words", seed, rows=max(2, count // 4)) for seed in range(max(1, min(20, 5000 // count))))
    return [(torch.tensor(page.boxes[:count]).float().to(device), torch.rand(count).to(device)) for page in pages]


def _probability_map(seed: int) -> np.ndarray:
    """As DBNet marks a page: a shrunken core for each word."""
    import cv2

    boxes = ops.enlarge(render_page("words", seed, skew=0.03).boxes + np.array([0, 40, 0, 0, 0]), margin=-12)
    cores = ops.to_corners(boxes[ops.area(boxes) > 0]).round().astype(np.int32)
    return cv2.fillPoly(np.zeros((1024, 2304), np.float32), list(cores), 0.9)


@table("text", "Lines of text")
def text(device: str) -> Iterator[Row]:
    for count in (10, 1000, 20_000):
        pages = _words(count, device)
        nms = _in_turn(partial(ops.nms, iou_threshold=0.5), pages, "`nms`")
        # A third of what release 0.1.0 took.
        floor = 112e-6 if count == 10 else None
        for along in ("auto", "long"):
            ours = _in_turn(partial(ops.link_text, along=along), pages)
            yield Row(f'`link_text`, `"{along}"`, {count:,} words', ours, baseline=nms, max_seconds=floor)
        linking = _in_turn(ops.link_text, pages, "`link_text`")
        yield Row(
            f"`reading_order`, {count:,} words", _in_turn(ops.reading_order, [p[:1] for p in pages]), baseline=linking
        )

        found = [scenes.detections(count, -(-count // 20), seed) for seed in range(len(pages))]
        quads = [(ops.to_corners(boxes).to(device), scores.to(device), 0.5) for boxes, scores in found]
        nms = _in_turn(ops.quad_nms, quads, "`quad_nms`")
        yield Row(f"`fuse_boxes`, {count:,} quadrilaterals", _in_turn(ops.fuse_boxes, quads), baseline=nms)


@table("dbnet", "DBNet's post-processing", cpu_only=True)
def dbnet(_: str) -> Iterator[Row]:
    with suppress(ImportError):
        from rapidocr_onnxruntime import RapidOCR

        from examples.dbnet import find_lines

        from .dbnet import rapidocr_lines

        maps = [(own, own.shape) for own in map(_probability_map, range(4))]
        theirs = _in_turn(partial(rapidocr_lines, RapidOCR()), maps, "RapidOCR")
        yield Row("A page of about 200 words", _in_turn(find_lines, maps), baseline=theirs, min_speedup=2)
