"""Draws each main op's picture, from the op's own results."""

import math

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

import rotated_ops as ops

COLOURS = BLUE, ORANGE, GREEN, PURPLE = "#2a6fb0", "#d1650f", "#2e8b57", "#8a4fb5"


def panels(count: int, size: tuple[int, int], *titles: str) -> tuple[Figure, list[Axes]]:
    height, width = size
    figure = Figure(figsize=(9, 9 / count * height / width + 0.4), layout="constrained")
    every_axes = list(figure.subplots(1, count))
    for axes, title in zip(every_axes, titles, strict=True):
        axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[])
        axes.set_title(title, fontsize=10)
    return figure, every_axes


def outline(axes: Axes, boxes: Tensor, colour: str | list[str], width: float = 1.5, fill: float = 0.15) -> None:
    corners = ops.to_corners(boxes).reshape(-1, 4, 2).numpy()
    axes.add_collection(PolyCollection(corners, facecolors=colour, edgecolors="none", alpha=fill))
    axes.add_collection(PolyCollection(corners, facecolors="none", edgecolors=colour, linewidths=width))


def iou() -> Figure:
    first = torch.tensor([52, 38, 66, 18, 0.3])
    others = first + torch.tensor([[0, 0, 0, 0, 0.1], [0, 0, 0, 0, 0.4], [0, 0, 0, 0, 1.0], [-5, 17, 0, 0, 0]])
    values = ops.box_iou(others, first, aligned=True)
    figure, every_axes = panels(4, (80, 100), *(f"IoU {value:.2f}" for value in values))
    for axes, other in zip(every_axes, others, strict=True):
        outline(axes, first, BLUE)
        outline(axes, other, ORANGE)
    return figure


def suppression() -> Figure:
    generator = torch.Generator().manual_seed(3)
    objects = torch.tensor(
        [[45, 35, 64, 14, 0.5], [45, 35, 64, 14, -0.7], [120, 30, 50, 16, -0.3], [95, 75, 80, 14, 0.1]]
    )
    boxes = objects.repeat(8, 1) + torch.randn(32, 5, generator=generator) * torch.tensor([3, 1.5, 4, 1, 0.06])
    scores = ops.box_iou(boxes, objects).amax(1)
    results = torch.arange(32), ops.nms(boxes, scores, 0.7), ops.skew_nms(boxes, scores, 0.7)
    names = "{} detections", "nms at 0.7 keeps {}", "skew_nms at 0.7 keeps {}"
    figure, every_axes = panels(3, (100, 160), *(name.format(len(r)) for name, r in zip(names, results, strict=True)))
    for axes, keep, colour in zip(every_axes, results, COLOURS, strict=False):
        outline(axes, boxes[keep], colour, 1, 0.08)
    return figure


def pooling() -> Figure:
    sign = Image.new("L", (160, 100))
    ImageDraw.Draw(sign).text((80, 50), "rotated", 255, ImageFont.load_default(38), anchor="mm")
    features = torch.from_numpy(np.array(sign.rotate(25, Image.Resampling.BICUBIC))).float()[None, None]
    box = torch.tensor([[80, 50, 136, 42, -math.radians(25)]])
    titles = "A feature map and a RoI", "rroi_pool: the maximum of each bin", "rroi_align: the mean of each bin"
    figure, (scene, *results) = panels(3, (100, 160), *titles)
    scene.imshow(features[0, 0], "Greys", extent=(0, 160, 100, 0))
    outline(scene, box, ORANGE)
    for axes, pool in zip(results, (ops.rroi_pool, ops.rroi_align), strict=True):
        axes.imshow(pool(features, [box], (14, 46))[0, 0], "Greys", extent=(4, 156, 73, 27), interpolation="nearest")
    return figure


def linking() -> Figure:
    widths = [[30, 6, 26, 40, 18], [22, 36, 14, 30], [38, 20, 7, 44]]
    words = [
        [25 + sum(line[:i]) + 4 * i + w / 2, 35 + 24 * row, w, 13, 0]
        for row, line in enumerate(widths)
        for i, w in enumerate(line)
    ]
    words = ops.rotate(torch.tensor(words), -0.2, (95, 60))
    lines = ops.link_text(words)
    figure, (left, right) = panels(2, (115, 190), f"{len(words)} words", f"link_text gives {len(lines.boxes)} lines")
    outline(left, words, BLUE)
    outline(right, words, [COLOURS[group % 4] for group in lines.groups], 0)
    outline(right, lines.boxes, [COLOURS[line % 4] for line in range(len(lines.boxes))], fill=0)
    return figure


def tiles() -> Figure:
    ships = torch.tensor([[95, 40, 150, 13, 0.2], *([40 + 13 * i, 88, 34, 9, 1.2] for i in range(9))])
    windows = ops.tile_windows((115, 190), (115, 75), (0, 17))
    seen = [tile.shapes for tile in ops.split_tiles(ships, windows)]
    merged = ops.merge_tiles(seen, [torch.ones(len(boxes)) for boxes in seen], windows)
    titles = f"{len(windows)} tiles see {sum(map(len, seen))} boxes", f"merge_tiles gives {len(merged.boxes)}"
    figure, (left, right) = panels(2, (115, 190), *titles)
    for window, boxes, colour in zip(windows.float(), seen, COLOURS, strict=False):
        outline(left, ops.from_xyxy(window), colour, 0.5, 0.06)
        outline(left, boxes + torch.nn.functional.pad(window[:2], (0, 3)), colour)
    outline(right, merged.boxes, PURPLE)
    return figure


GALLERY = {draw.__name__: draw for draw in (iou, suppression, pooling, linking, tiles)}
