"""Draws the figures of the manual, with the library's own functions. Run `python docs/draw_figures.py`."""

import math
from pathlib import Path

import numpy as np
import torch
from draw_gallery import BLUE, GALLERY, ORANGE
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Polygon

import rotated_ops as ops

GREY = "#777777"


def as_screen(axes: Axes, width: float, height: float, title: str) -> None:
    axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
    axes.set_title(title, fontsize=10)


def draw_box(axes: Axes, box: np.ndarray, numbered: bool = False) -> None:
    x, y, w, _, angle = box
    corners, centre = ops.to_corners(box), box[:2]
    axes.add_patch(Polygon(corners, fill=False, edgecolor=BLUE, linewidth=2))
    tip = centre + w / 2 * np.array([math.cos(angle), math.sin(angle)])
    axes.annotate("", tip, centre, arrowprops={"arrowstyle": "->", "color": ORANGE, "shrinkA": 0, "shrinkB": 0})
    axes.plot([x, x + 3], [y, y], color=GREY, linestyle=":")
    start, end = sorted([0, math.degrees(angle)])
    axes.add_patch(Arc(centre, 1.6, 1.6, theta1=start, theta2=end, color=ORANGE))

    def write(text: str, place: np.ndarray, colour: str) -> None:
        away = (place - centre) / np.linalg.norm(place - centre)
        axes.text(*(place + 0.45 * away), text, color=colour, ha="center", va="center")

    write("w", corners[:2].mean(0), BLUE)
    write("h", corners[1:3].mean(0), BLUE)
    for number, corner in enumerate(corners if numbered else []):
        write(str(number), corner, GREY)


def the_box() -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    box = np.array([5, 4, 6, 2.5, 0.5])
    as_screen(left, 10, 8, "(5, 4, 6, 2.5, 0.5), with its corners in order")
    draw_box(left, box, numbered=True)

    # Pooling one-hot maps shows which bin takes each cell.
    rois = torch.tensor([[0, *box]])
    bins = ops.rroi_pool(torch.eye(80).view(1, 80, 8, 10), rois, (1, 3))[0, :, 0]
    as_screen(right, 10, 8, "The cells that rroi_pool gives to its 1 × 3 bins")
    right.pcolormesh((bins @ torch.tensor([1.0, 2, 3])).view(8, 10), cmap="Oranges", vmax=5, edgecolors="white")
    right.plot(*(np.mgrid[:10, :8].reshape(2, -1) + 0.5), ".", color=GREY, markersize=2)
    right.add_patch(Polygon(ops.to_corners(box), fill=False, edgecolor=BLUE, linewidth=2))
    return figure


def the_forms() -> Figure:
    figure = Figure(figsize=(9, 2.3), layout="constrained")
    for axes, form in zip(figure.subplots(1, 5), ("le90", "le135", "oc", "oc_negative", "upright"), strict=True):
        box = ops.canonicalize([4, 4, 5, 2, -math.pi / 3], form)
        as_screen(axes, 8, 8, f'"{form}"\nw = {box[2]:g}, h = {box[3]:g}, {math.degrees(box[4]):.0f}°')
        axes.set(xticks=[], yticks=[])
        draw_box(axes, box)
    return figure


if __name__ == "__main__":
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "figures"}):
        for name, draw in {"box": the_box, "forms": the_forms, **GALLERY}.items():
            draw().savefig(Path(__file__).parent / f"figures/{name}.svg", metadata={"Date": None})
