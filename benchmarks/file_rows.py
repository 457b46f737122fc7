"""Reading and writing large label sets, beside the library calls that do only the parsing or only the printing."""

import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from rotated_ops import io

from . import scenes
from .rows import Contender, Row, table

CLASSES = ["plane", "ship", "harbor"]


def _labels(images: int, objects: int, scored: bool = False) -> dict[str, io.Labels]:
    rng = np.random.default_rng(0)
    quads = io.Labels.from_boxes(scenes.scattered(images * objects, 0, 1024)).quads.round(1).clip(0, 1024)
    return {
        f"P{image:05}": io.Labels(
            own, classes=rng.choice(CLASSES, objects).tolist(), scores=rng.random(objects).round(4) if scored else None
        )
        for image, own in enumerate(np.split(quads, images))
    }


def _parse_only(format: str, folder: Path) -> Contender:
    files = [path for path in folder.iterdir() if path.name != "classes.txt"]
    if files[0].suffix == ".json":
        return Contender(lambda: [json.loads(path.read_bytes()) for path in files], name="`json.loads`")
    files = [path for path in files if path.stat().st_size]
    options: dict[str, Any] = {"delimiter": "," if format == "icdar2015" else None, "usecols": range(1, 8)}
    return Contender(lambda: [np.loadtxt(path, **options) for path in files], name="`np.loadtxt`")


def _print_only(labels: dict[str, io.Labels], folder: Path) -> Contender:
    def save() -> None:
        for name, own in labels.items():
            np.savetxt(folder / name, own.quads.reshape(-1, 8), "%g")

    return Contender(save, name="`np.savetxt`")


def _rows(what: str, labels: dict[str, io.Labels], format: str, folder: Path) -> Iterator[Row]:
    sizes, runs = dict.fromkeys(labels, (1024, 1024)), count()

    def write() -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", io.LabelWarning)
            io.write_labels(folder / str(next(runs)), labels, format, images=sizes)

    write()
    read = Contender(partial(io.read_labels, folder / "0", format, images=sizes))
    yield Row(f"`read_labels`, {what}, {format}", read, baseline=_parse_only(format, folder / "0"))
    yield Row(f"`write_labels`, {what}, {format}", Contender(write), baseline=_print_only(labels, folder))
    shutil.rmtree(folder)


def _command(*arguments: Any) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


@table("files", "Label files", cpu_only=True)
def files(device: str) -> Iterator[Row]:
    crowded = _labels(500, 200)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for format in ("dota", "yolo-obb", "coco", "icdar2015"):
            yield from _rows("100,000 labels in 500 images", crowded, format, folder / "rows")
        yield from _rows("10,000 labels in 2,000 images", _labels(2000, 5), "yolo-obb", folder / "rows")
        yield from _rows("200,000 results", _labels(500, 400, scored=True), "dota", folder / "rows")

        io.write_labels(folder / "dota", crowded, "dota")
        convert = "convert", folder / "dota", folder / "out.zip", "--from", "dota", "--to", "icdar2015", "--overwrite"
        yield Row(
            "`rotated-ops convert`, 100,000 labels in 500 images, from start to exit",
            Contender(partial(_command, "-m", "rotated_ops.cli", *convert)),
            baseline=Contender(partial(_command, "-c", "import torch"), name="`import torch`"),
        )
