"""Trains ultralytics' YOLOv8n-OBB from scratch on DOTA tiles, and validates it with and without the patch.

    python examples/ultralytics_dota.py FOLDER

FOLDER holds images/NAME.png and labels/NAME.txt from DOTA, which Xia et al. (CVPR 2018) labelled. Each image's right
edge is held out for scoring.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from PIL import Image
from ultralytics import YOLO

import rotated_ops as ops
from rotated_ops.compat.ultralytics import patch


def write_data_sets(source: Path, target: Path, size: int) -> None:
    """Writes data.yaml, with tiles to train on and held-out ones, and whole.yaml, with the uncut images."""
    names: dict[str, int] = {}
    for path in sorted((source / "images").glob("*.png")):
        photo = Image.open(path).convert("RGB")
        labels = ops.io.read_labels(source / "labels" / f"{path.stem}.txt", "dota")[path.stem]
        classes = [names.setdefault(str(name), len(names)) for name in labels.classes]
        held_out = ops.tile_windows((photo.height, size), size, 0)
        held_out[:, ::2] += photo.width - size
        train = ops.tile_windows((photo.height, photo.width - size), size, size // 4)
        splits = {"train": train.tolist(), "val": held_out.tolist(), "whole": [[0, 0, *photo.size]]}
        for split, windows in splits.items():
            (target / "data" / split).mkdir(parents=True, exist_ok=True)
            for window, tile in zip(windows, ops.split_tiles(labels.boxes, windows, min_visible=0.5), strict=True):
                stem, piece = target / "data" / split / f"{path.stem}_{window[0]}_{window[1]}", photo.crop(window)
                piece.save(f"{stem}.png", compress_level=1)
                quads = (ops.to_corners(tile.shapes) / piece.size).clip(0, 1).reshape(-1, 8).tolist()
                rows = ([classes[i], *quad] for i, quad in zip(tile.indices.tolist(), quads, strict=True))
                Path(f"{stem}.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    if not names:
        sys.exit(f"{source} has no images/*.png with labelled objects")
    for name, split in (("data", "val"), ("whole", "whole")):
        description = {"path": str(target / "data"), "train": "train", "val": split, "names": list(names)}
        (target / f"{name}.yaml").write_text(json.dumps(description))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--size", type=int, default=256, help="the side of a tile in pixels")
    parser.add_argument("--exact", action="store_true", help="assign by true IoU in training")
    parser.add_argument("--out", type=Path, help="keep the tiles and the model in this folder")
    args = parser.parse_args()

    with nullcontext(args.out) if args.out else tempfile.TemporaryDirectory() as name:
        work = Path(name).resolve()
        write_data_sets(args.folder, work, args.size)
        common = {"data": work / "data.yaml", "imgsz": args.size, "batch": 4, "workers": 0}
        common |= {"project": work, "exist_ok": True, "plots": False}
        model, start = YOLO("yolov8n-obb.yaml"), time.perf_counter()
        with patch(exact=args.exact):
            model.train(
                epochs=args.epochs, optimizer="AdamW", lr0=0.002, warmup_epochs=0, nbs=4, amp=False, val=False, **common
            )
        lines = [f"{args.epochs} epochs took {time.perf_counter() - start:.0f} s.", ""]

        lines.append(f"{'':18} {'iou':>4} {'mAP50':>6} {'mAP50-95':>9} {'NMS of a tile':>14}")
        for title, exact, threshold in (
            ("ultralytics", None, 0.7),
            ("patch()", False, 0.7),
            *(("patch(exact=True)", True, threshold) for threshold in (0.7, 0.5, 0.3)),
        ):
            with nullcontext() if exact is None else patch(exact):
                result = model.val(iou=threshold, **common)
            scores, milliseconds = result.box, result.speed["postprocess"]
            lines.append(f"{title:18} {threshold:4} {scores.map50:6.3f} {scores.map:9.3f} {milliseconds:11.1f} ms")
    print("", *lines, sep="\n")


if __name__ == "__main__":
    main()
