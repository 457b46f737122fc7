"""Trains mmrotate's RTMDet-tiny from scratch on DOTA tiles with no compiled mmcv, and prints its scores and times.

    python examples/mmrotate_dota.py FOLDER

It needs mmrotate as docs/mmrotate.md installs it, and runs mmrotate's own tools/train.py. FOLDER holds images/NAME.png
and labels/NAME.txt from DOTA, which Xia et al. (CVPR 2018) labelled. Each image's right edge is held out for scoring.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mmrotate
from mmengine import Config
from PIL import Image

import rotated_ops as ops

MMROTATE = Path(mmrotate.__file__).parent / ".mim"
TILE = 256


def write_tiles(source: Path, target: Path) -> list[str]:
    """Writes train/ and val/ as mmrotate reads them, and returns the classes."""
    classes: set[str] = set()
    for path in sorted((source / "images").glob("*.png")):
        photo = Image.open(path).convert("RGB")
        labels = ops.io.read_labels(source / "labels" / f"{path.stem}.txt", "dota")[path.stem]
        classes.update(labels.classes)
        held_out = ops.tile_windows((photo.height, TILE), TILE, 0)
        held_out[:, ::2] += photo.width - TILE
        splits = {"train": ops.tile_windows((photo.height, photo.width - TILE), TILE, TILE // 2), "val": held_out}
        for split, windows in splits.items():
            (target / split).mkdir(parents=True, exist_ok=True)
            for window, tile in zip(
                windows.tolist(), ops.split_tiles(labels.boxes, windows, min_visible=0.5), strict=True
            ):
                stem = target / split / f"{path.stem}__1__{window[0]}___{window[1]}"
                photo.crop(window).save(f"{stem}.png", compress_level=1)
                rows = zip(ops.to_corners(tile.shapes).reshape(-1, 8).tolist(), tile.indices.tolist(), strict=True)
                lines = [f"{' '.join(f'{n:.1f}' for n in quad)} {labels.classes[i]} 0\n" for quad, i in rows]
                Path(f"{stem}.txt").write_text("".join(lines))
    if not classes:
        sys.exit(f"{source} has no images/*.png with labelled objects")
    return sorted(classes)


def small_config(data: Path, classes: list[str], steps: int) -> Config:
    """mmrotate's config, with our tiles and a short schedule."""
    config = Config.fromfile(MMROTATE / "configs/rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py")
    config.model.backbone.init_cfg = None  # no download
    config.model.bbox_head.num_classes = len(classes)
    for split, loader in ("train", config.train_dataloader), ("val", config.val_dataloader):
        loader.update(batch_size=4, num_workers=0, persistent_workers=False)
        loader.dataset.update(data_root=str(data), ann_file=split, data_prefix={"img_path": split})
        loader.dataset.metainfo = {"classes": classes}
        for step in loader.dataset.pipeline:
            step.update({key: (TILE, TILE) for key in ("scale", "size") if key in step})
    config.train_dataloader.sampler.type = "InfiniteSampler"
    config.train_cfg = {"type": "IterBasedTrainLoop", "max_iters": steps, "val_interval": steps}
    config.optim_wrapper.optimizer.lr = 0.002
    config.param_scheduler = [{"type": "CosineAnnealingLR", "T_max": steps, "by_epoch": False}]
    config.custom_hooks = []  # an average of the weights needs a long run
    config.default_hooks.logger.update(interval=max(steps // 10, 1), log_metric_by_epoch=False)
    config.default_hooks.checkpoint.update(interval=steps, by_epoch=False)
    config.log_processor.by_epoch = False
    config.randomness = {"seed": 0}
    return config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=200, help="of four tiles each")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        small_config(work, write_tiles(args.folder, work), args.steps).dump(work / "config.py")
        train = [MMROTATE / "tools/train.py", work / "config.py", "--work-dir", work]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "rotated_ops.compat.mmcv", *train], check=True)
        seconds = time.perf_counter() - start
        *steps, scores = map(json.loads, next(work.glob("*/vis_data/scalars.json")).read_text().splitlines())

    print(f"The loss went from {steps[0]['loss']:.2f} to {steps[-1]['loss']:.2f} in {args.steps} steps.")
    print(f"AP50 on the held-out tiles: {scores['dota/AP50']:.3f}")
    print(f"{statistics.median(step['time'] for step in steps):.2f} s a step, and {seconds:.0f} s in all.")


if __name__ == "__main__":
    main()
