"""Merges a detector's per-tile ship detections on DOTA with one NMS call, and pools the objects of one image.

DOTA was labelled by Xia et al. (CVPR 2018). The folder holds tiles/Task1_ship.txt, labels/P0706.txt and
images/P0706.png.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from picture import save_side_by_side, to_features
from PIL import Image

import rotated_ops as ops


def read_tiles(path: Path) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Quadrilaterals in whole-image coordinates, their scores, and a number for each one's image."""
    table = np.loadtxt(path, dtype=str, encoding="utf-8-sig", ndmin=2)
    # A tile is named image__scale__x___y.
    tiles = np.array([name.replace("___", "__").split("__") for name in table[:, 0]])
    numbers, scale, corner = table[:, 1:].astype(float), tiles[:, 1].astype(float), tiles[:, 2:].astype(float)
    quads = (numbers[:, 1:].reshape(-1, 4, 2) + corner[:, None]) / scale[:, None, None]
    images = np.unique(tiles[:, 0], return_inverse=True)[1]
    return torch.tensor(quads, dtype=torch.float32), torch.tensor(numbers[:, 0]), torch.tensor(images)


def read_labels(path: Path) -> torch.Tensor:
    lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if ":" not in line]
    return torch.tensor(np.loadtxt(lines, usecols=range(8)), dtype=torch.float32).reshape(-1, 4, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=Path("dota_ships.png"))
    args = parser.parse_args()

    quads, scores, images = read_tiles(args.folder / "tiles/Task1_ship.txt")
    start = time.perf_counter()
    keep = ops.nms(ops.min_area_box(quads), scores, 0.1, labels=images)
    milliseconds = 1000 * (time.perf_counter() - start)
    print(f"{len(quads):,} detections in {images.max() + 1} images merged into {len(keep):,} in {milliseconds:.1f} ms")

    photo = Image.open(args.folder / "images/P0706.png")
    boxes = ops.min_area_box(read_labels(args.folder / "labels/P0706.txt"))
    crops = ops.nn.RRoIPool((20, 56))(to_features(photo), [boxes])
    save_side_by_side(args.output, [ops.draw_boxes(photo, boxes, width=1)], crops)


if __name__ == "__main__":
    main()
