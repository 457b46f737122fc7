"""Render rotated words, train a small RRPN on them, and score it on unseen images. It downloads nothing."""

import argparse
import tempfile
from pathlib import Path

from .. import metrics

TRAINING_IMAGES, UNSEEN_IMAGES, PICTURED_IMAGES = 600, 100, 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, default=Path("demo.png"), help="(default: %(default)s)")
    parser.add_argument("--steps", type=int, default=400, help="(default: %(default)s)")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier picture")


def run(args: argparse.Namespace) -> None:
    from .. import models
    from ..models.synthetic import SMALL_DETECTOR, small_recipe

    if args.output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ValueError(f"--output: expected a .png or .jpg file, got {args.output}")
    if args.output.exists() and not args.overwrite:
        raise ValueError(f"{args.output}: exists; give --overwrite, or choose another path")
    recipe, examples = small_recipe(args.steps), models.render_examples(TRAINING_IMAGES, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        model = models.train(models.RRPN, examples, Path(folder, "demo.safetensors"), SMALL_DETECTOR, recipe)

    unseen = models.render_examples(UNSEEN_IMAGES, seed=1)
    found = {example.name: models.detect(model, example.read()) for example in unseen}
    scores = metrics.evaluate({example.name: example.labels for example in unseen}, found, "iou")
    print(f"On {len(unseen)} unseen images: precision {scores.precision:.3f}, recall {scores.recall:.3f}", end=", ")
    print(f"F {scores.f_measure:.3f}")
    shown = unseen[:PICTURED_IMAGES]
    models.save_picture(args.output, [each.read() for each in shown], [found[each.name] for each in shown])
    print(f"Saved {args.output}")
