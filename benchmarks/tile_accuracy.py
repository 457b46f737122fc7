"""Prints how well `merge_tiles` puts DOTA's objects back together, beside DOTA's own merge, which is NMS alone."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

import rotated_ops as ops
from rotated_ops import io, metrics
from rotated_ops.tiles.names import parse_tile_name

# Of the tiles that the real detections come from.
REAL_TILE_SIZE = 600


class Scene(NamedTuple):
    """The arguments of `merge_tiles`, with quadrilaterals."""

    quads: list[Any]
    scores: list[Any]
    windows: Any
    classes: list[Any]


Merge = Callable[[Scene], tuple[Any, Any, Any]]


def our_merge(scene: Scene) -> tuple[Any, Any, Any]:
    return ops.merge_tiles(scene.quads, scene.scores, scene.windows, labels=scene.classes)


def dota_merge(scene: Scene, iou_threshold: float) -> tuple[Any, Any, Any]:
    quads = np.concatenate([own + window[:2] for own, window in zip(scene.quads, scene.windows, strict=True)])
    scores, classes = np.concatenate(scene.scores), np.concatenate(scene.classes)
    keep = ops.quad_nms(quads, scores, iou_threshold, labels=classes)
    return quads[keep], scores[keep], classes[keep]


MERGES: dict[str, Merge] = {
    "`merge_tiles`": our_merge,
    "NMS at 0.3": partial(dota_merge, iou_threshold=0.3),
    "NMS at 0.1": partial(dota_merge, iou_threshold=0.1),
}


def class_names(labels: Mapping[str, io.Labels]) -> list[str]:
    return sorted({kind for own in labels.values() for kind in own.classes})


def jittered(boxes: Any, rng: np.random.Generator) -> Any:
    """Each edge is off by about 3.5% of the box's side and half a pixel, and the angle by about 1°."""
    x, y, w, h, angle = boxes.T
    along, across, dw, dh, turn, dx, dy = rng.normal(size=(7, len(boxes)))
    along, across, cos, sin = 0.025 * w * along, 0.025 * h * across, np.cos(angle), np.sin(angle)
    x, y = x + along * cos - across * sin + dx / 2, y + along * sin + across * cos + dy / 2
    return np.stack([x, y, w * np.exp(0.05 * dw), h * np.exp(0.05 * dh), angle + 0.02 * turn], axis=1)


def cut_labels(labels: Mapping[str, io.Labels], tile_size: int, overlap: int, seed: int | None) -> dict[str, Scene]:
    """Every piece, however small, is a detection with a random score. With a seed, each is jittered by itself."""
    rng, names, scenes = np.random.default_rng(seed or 0), class_names(labels), {}
    for name, own in labels.items():
        width, height = np.ceil(own.quads.max(axis=(0, 1))).astype(int)  # most of the images are not at hand
        windows = ops.tile_windows((height, width), tile_size, overlap).numpy()
        tiles, classes = ops.split_tiles(own.quads, windows), np.searchsorted(names, own.classes.astype(str))
        quads = [tile.shapes for tile in tiles]
        if seed is not None:
            quads = [ops.to_corners(jittered(ops.min_area_box(own), rng)) for own in quads]
        scores = [rng.uniform(0.5, 1, len(own)) for own in quads]
        scenes[name] = Scene(quads, scores, windows, [classes[tile.indices] for tile in tiles])
    return scenes


def real_scenes(tiles: Mapping[str, io.Labels], names: list[str]) -> dict[str, Scene]:
    rows = defaultdict(list)
    for name, own in tiles.items():
        tile = parse_tile_name(name)
        window = tile.left, tile.top, tile.left + REAL_TILE_SIZE, tile.top + REAL_TILE_SIZE
        rows[tile.image].append((own.quads, own.scores, window, np.searchsorted(names, own.classes.astype(str))))
    columns = {image: map(list, zip(*own, strict=True)) for image, own in rows.items()}
    return {image: Scene(a, b, np.array(windows), c) for image, (a, b, windows, c) in columns.items()}


def score(labels: Mapping[str, io.Labels], scenes: dict[str, Scene], merge: Merge) -> metrics.Result:
    names, found = np.array(class_names(labels)), {}
    for name, scene in scenes.items():
        quads, scores, classes = merge(scene)
        found[name] = {"quads": quads, "scores": scores, "labels": names[classes]}
    return metrics.evaluate(labels, found, "dota")


def real_results(folder: Path) -> dict[str, metrics.Result]:
    """For the images and classes that have both labels and detections."""
    labels, tiles = io.read_labels(folder / "labels", "dota"), io.read_labels(folder / "tiles", "dota")
    detected = class_names(tiles)
    truth = {name: own[np.isin(own.classes, detected)] for name, own in labels.items()}
    scenes = real_scenes({name: own for name, own in tiles.items() if parse_tile_name(name).image in labels}, detected)
    return {name: score(truth, scenes, merge) for name, merge in MERGES.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tile_accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, help="with DOTA's `labels`, and a detector's results in `tiles`")
    parser.add_argument("--tile-size", type=int, default=512)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(100, 110)), help="of the jitter")
    args = parser.parse_args()
    labels, rows = io.read_labels(args.folder / "labels", "dota"), []
    for overlap in (0, 32, 64, 128, 200):
        exact, *noisy = (cut_labels(labels, args.tile_size, overlap, seed) for seed in (None, *args.seeds))
        row: list[Any] = [overlap]
        for merge in list(MERGES.values())[:2]:
            maps = [score(labels, scenes, merge).ap_11_point for scenes in (exact, *noisy)]
            row += [f"{maps[0]:.3f}", f"{np.mean(maps[1:]):.3f} (worst {min(maps[1:]):.3f})"]
        rows.append(row)
    headers = ["Overlap", *(name + kind for name in list(MERGES)[:2] for kind in ("", ", jittered"))]
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n")
    rows = [[name, own.ap_11_point, own.ap_all_point] for name, own in real_results(args.folder).items()]
    print(tabulate(rows, ["Real detections", "11-point mAP50", "All-point mAP50"], "github", floatfmt=".4f"))


if __name__ == "__main__":
    main()
