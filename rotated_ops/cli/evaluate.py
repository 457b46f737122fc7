"""Score a detector's results against labels.

Results pair with labels by image name. An image without a result file has no detections.
"""

import argparse
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from .. import io, metrics
from ..metrics.plots import check_plot_path, save_plot
from ._shared import add_format_option, add_overwrite_option, add_reading_options, count, reading_options

_OPTIONS = ("iou_threshold", "max_detections", "count_difficult")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, help="the ground truth: a file, folder or zip")
    add("results", type=Path, help="the detections: a file, folder or zip")
    add("--protocol", required=True, choices=[*metrics.PROTOCOLS, "proposals"], help="the rules of scoring")
    add("--iou-threshold", type=float, metavar="IOU", help="a match needs an IoU above this (default: 0.5)")
    add("--max-detections", type=int, metavar="N", help="for coco, how many count per image and class (default: 100)")
    add("--count-difficult", action="store_true", help="count difficult, don't-care and crowd labels like all others")
    add_format_option(parser, "--format", "the files' format (default: that of the protocol's benchmark)")
    add_format_option(parser, "--results-format", "the results' format, if it differs")
    add_reading_options(parser)
    add("--json", action="store_true", help="print JSON, with each image's scores")
    add(
        "--plot",
        type=Path,
        metavar="FILE",
        help="draw the precision-recall curves, and the confusion matrix of the classes, into a .png, .svg or .pdf",
    )
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> None:
    reading = reading_options(args) | {"format": args.format, "results_format": args.results_format}
    if args.protocol == "proposals":
        for name in ("plot", *_OPTIONS):
            if getattr(args, name) is not None and getattr(args, name) is not False:
                raise ValueError(f"--protocol proposals takes no `{name}=`")
        table = metrics.proposal_recall(args.labels, args.results, **reading)
        rows = {str(number): row.values() for number, row in table.items()}
        print(json.dumps(table) if args.json else _table("Proposals", ("IoU 0.5", "IoU 0.75", "Average"), rows.items()))
        return
    if args.plot:
        check_plot_path(args.plot)
        io.check_targets([args.plot], sources=_images_and_files(args), overwrite=args.overwrite)
    options = {name: getattr(args, name) for name in _OPTIONS}
    result = metrics.evaluate(args.labels, args.results, args.protocol, **options, **reading)
    if args.plot:
        save_plot(result, args.plot)
    print(json.dumps(result.to_dict()) if args.json else _report(result))


def _images_and_files(args: argparse.Namespace) -> list[Path]:
    """Among the images, a plot would replace one or be taken for one. Beside label files it does no harm."""
    folders = [args.images] if args.images else []
    if args.labels.is_dir():
        folders += {io.image_folder(args.labels), *args.labels.glob("*/images"), args.labels / "images"} - {args.labels}
    return [*folders, *filter(Path.is_file, (args.labels, args.results))]


def _table(corner: str, headings: Iterable[str], rows: Iterable[tuple[str, Iterable[float | None]]]) -> str:
    """Shares, as percentages."""
    cells = [[corner, *headings], *([name, *(f"{100 * (value or 0):.2f}" for value in row)] for name, row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in cells)


def _report(result: metrics.Result) -> str:
    sizes = count(len(result.images), "image"), count(result.labels, "label"), count(result.detections, "detection")
    lines = [f"{result.protocol}: {', '.join(sizes)}"]
    lines += [f"Precision  {100 * result.precision:6.2f}", f"Recall     {100 * result.recall:6.2f}"]
    lines += [f"F-measure  {100 * result.f_measure:6.2f}"]
    if result.protocol == "coco":
        headings, mean = ("AP50-95", "AP50", "AP75", "AR"), (result.ap, result.ap50, result.ap75, result.ar)
        lines += ["", _table("Class", headings, [*result.by_class.items(), ("Mean", mean)])]
        lines += ["", _table("Size", headings, result.by_size.items())]
        if result.labels_past_limit or result.detections_past_limit:
            past = count(result.labels_past_limit, "label"), count(result.detections_past_limit, "detection")
            lines += ["", f"Past the limit of each image and class: {' and '.join(past)}. Raise --max-detections."]
    elif result.curve is not None:
        rows: list[tuple[str, metrics.Curve | metrics.Result]] = [*result.classes.items()]
        rows.append(("Mean" if rows else "All", result))
        areas = [(name, (row.ap_11_point, row.ap_all_point)) for name, row in rows]
        lines += ["", _table("", ("11-point AP", "All-point AP"), areas)]
    if result.unlabelled_classes:
        lines += ["", f"Detected, but without a label that counts: {_listed(result.unlabelled_classes)}"]
    return "\n".join(lines)


def _listed(classes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count(number, 'detection')})" for name, number in classes.items())
