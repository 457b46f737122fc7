"""Draws a result's precision-recall curves and its confusion matrix."""

from pathlib import Path
from typing import Any

import numpy as np

from .._core.extras import require
from ..io import atomic_write
from .confusion import Confusion
from .results import Result
from .scores import Curve

# With more classes than these, the counts in the cells, and then the names, would be too small to read.
_MAX_COUNTED, _MAX_NAMED = 25, 100


def _file_type(path: Path) -> str:
    return path.suffix[1:].lower() or "png"


def check_plot_path(path: Path) -> None:
    if _file_type(path) not in require("matplotlib.backend_bases", "cli").FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"plot: {_file_type(path)!r} is not supported; end the name in .png, .svg or .pdf")


def save_plot(result: Result, path: Path) -> None:
    confusion = result.confusion() if result.class_names else None
    if result.curve is None and confusion is None:
        raise ValueError("plot: expected results with scores for a curve, or with classes for a confusion matrix")
    panels = (result.curve is not None) + (confusion is not None)
    height = float(np.clip(len(result.class_names) / 3.5, 5, 20))
    # Class names are text, even with dollar signs in them.
    with require("matplotlib", "cli").rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = require("matplotlib.figure", "cli").Figure((height * 1.5 * panels, height), layout="constrained")
        axes = figure.subplots(1, panels, squeeze=False)[0]
        if result.curve is not None:
            _draw_curves(axes[0], result, result.classes or {"all": result.curve})
        if confusion is not None:
            _draw_confusion(axes[-1], confusion)
        with atomic_write(path) as draft:
            figure.savefig(draft, format=_file_type(path), dpi=150)


def _draw_curves(axes: Any, result: Result, curves: dict[str, Curve]) -> None:
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=result.protocol)
    axes.grid(alpha=0.3)
    # Matplotlib has ten colours, and DOTA more classes.
    lines = [
        axes.plot(curve.recall, curve.precision, ("-", "--", ":")[index // 10 % 3])[0]
        for index, curve in enumerate(curves.values())
    ]
    names = [f"{name}: 11-point AP {100 * curve.ap_11_point:.1f}" for name, curve in curves.items()]
    if result.protocol == "coco":
        names = [f"{name}: AP50 {100 * score.ap50:.1f}" for name, score in result.by_class.items()]
    if 0 < len(names) <= _MAX_NAMED:
        axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")


def _draw_confusion(axes: Any, confusion: Confusion) -> None:
    names, counts, min_score = confusion
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    title = f"Detections that score {min_score:.3g} or more" if np.isfinite(min_score) else "All detections"
    axes.set(xlabel="Detected as", ylabel="Labelled as", title=title)
    if len(names) <= _MAX_NAMED:
        axes.set_xticks(range(len(counts)), [*names, "(missed)"], rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(counts)), [*names, "(no label)"])
    if len(names) <= _MAX_COUNTED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], color=colour, ha="center", va="center", fontsize="small")
