"""Score a detector's results against labels.

Results pair with labels by image name. An image without a result file has no detections.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from .. import io, metrics
from .._core.extras import require
from ._shared import add_format_option, add_reading_options, count, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labels", type=Path, help="a file, folder or zip")
    parser.add_argument("results", type=Path, help="a file, folder or zip")
    parser.add_argument("--protocol", required=True, choices=[*metrics.PROTOCOLS, "proposals"], help="how to score")
    parser.add_argument("--iou-threshold", type=float, metavar="IOU", help="that a match must exceed (default: 0.5)")
    add_format_option(parser, "--format", "of the files, if it is not the protocol's own")
    add_format_option(parser, "--results-format", "of the results, if it differs")
    add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, with each image's scores")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the precision-recall curve: .png, .svg or .pdf")


def run(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in ("format", "results_format", "images", "class_names")}
    if args.protocol == "proposals":
        if args.plot or args.iou_threshold is not None:
            raise ValueError("--protocol proposals takes neither --plot nor --iou-threshold")
        table = metrics.proposal_recall(args.labels, args.results, progress=progress, **options)
        rows = [
            f"{number:>9}" + "".join(f"{100 * value:10.2f}" for value in row.values()) for number, row in table.items()
        ]
        print(json.dumps(table) if args.json else "\n".join(["Proposals   IoU 0.5  IoU 0.75   Average", *rows]))
        return
    result = metrics.evaluate(
        args.labels, args.results, args.protocol, iou_threshold=args.iou_threshold, progress=progress, **options
    )
    if args.plot:
        _plot(result, args.plot)
    print(json.dumps(result.to_dict()) if args.json else _report(result))


def _report(result: metrics.Result) -> str:
    sizes = count(len(result.images), "image"), count(result.labels, "label"), count(result.detections, "detection")
    lines = [f"{result.protocol}: {', '.join(sizes)}"]
    lines += [f"Precision  {100 * result.precision:6.2f}", f"Recall     {100 * result.recall:6.2f}"]
    lines += [f"F-measure  {100 * result.f_measure:6.2f}"]
    if result.curve is not None:
        rows: list[tuple[str, Any]] = [*result.classes.items(), ("Mean" if result.classes else "All", result)]
        width = max(len(name) for name, _ in rows)
        lines += ["", f"{'':{width}}  11-point AP  All-point AP"]
        lines += [
            f"{name:{width}}  {100 * row.ap_11_point:11.2f}  {100 * row.ap_all_point:12.2f}" for name, row in rows
        ]
    return "\n".join(lines)


def _plot(result: metrics.Result, path: Path) -> None:
    if result.curve is None:
        raise ValueError("--plot needs results with scores")
    figure = require("matplotlib.figure", "cli").Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=result.protocol)
    curves = result.classes or {"all": result.curve}
    # Matplotlib has ten colours, and DOTA more classes.
    lines = [
        axes.plot(curve.recall, curve.precision, ("-", "--", ":")[index // 10 % 3])[0]
        for index, curve in enumerate(curves.values())
    ]
    names = [f"{name}: 11-point AP {100 * curve.ap_11_point:.1f}" for name, curve in curves.items()]
    for text in figure.legend(lines, names, loc="outside right upper").get_texts():
        text.set_parse_math(False)
    axes.grid(alpha=0.3)
    with io.atomic_write(path) as draft:
        figure.savefig(draft, format=path.suffix[1:] or "png", dpi=150)
