"""Merges a detector's per-tile ship detections on DOTA with one NMS call, and pools the objects of one image.

DOTA was labelled by Xia et al. (CVPR 2018). The folder holds tiles/Task1_ship.txt, labels/P0706.txt and
images/P0706.png.
"""

import argparse
import time
from pathlib import Path

from dota_tiles import read_tiles
from picture import save_side_by_side, to_features
from PIL import Image

import rotated_ops as ops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=Path("dota_ships.png"))
    args = parser.parse_args()

    quads, scores, images, names = read_tiles(args.folder / "tiles/Task1_ship.txt")
    start = time.perf_counter()
    keep = ops.nms(ops.min_area_box(quads), scores, 0.1, labels=images)
    milliseconds = 1000 * (time.perf_counter() - start)
    print(f"{len(quads):,} detections in {len(names)} images merged into {len(keep):,} in {milliseconds:.1f} ms")

    photo = Image.open(args.folder / "images/P0706.png")
    boxes = ops.io.read_labels(args.folder / "labels/P0706.txt", "dota")["P0706"].boxes
    crops = ops.nn.RRoIPool((20, 56))(to_features(photo), [boxes])
    save_side_by_side(args.output, [ops.draw_boxes(photo, boxes, width=1)], crops)


if __name__ == "__main__":
    main()
