"""Train a text detector on labelled images.

Ctrl-C saves the run, and the same command resumes it. For several processes, start it with
`torchrun -m rotated_ops.cli train`.
"""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from .. import io

_NAMED_SETTINGS = ("backbone", "pyramid", "pooling", "steps", "batch_size", "pretrained")
# AS-RPN's score is known only with this one, so the command prefers it to the class's default.
_MEASURED_BACKBONE = "resnet18"
# Arguments of `models` whose flags have other names.
_FLAGS = {"every": "--hold-out", "path": "--output", "learning_rate": "--set learning_rate"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", nargs="+", type=Path, help="a folder of images for each training set")
    add("--format", nargs="+", required=True, choices=io.FORMATS, help="of the labels: one for all, or one for each")
    add("--labels", nargs="+", type=Path, help="a folder or zip for each set, if the labels are not with the images")
    add("-o", "--output", required=True, type=Path, help="the checkpoint to write, or to resume from")
    add("--model", choices=("rrpn", "as-rpn"), default="as-rpn", help="(default: %(default)s)")
    add("--backbone", help="a timm model (default: resnet18 for as-rpn, whose slides use resnet50; vgg16 for rrpn)")
    add("--pyramid", action=argparse.BooleanOptionalAction, help="use a feature pyramid (default: for as-rpn)")
    add("--pooling", choices=("pool", "align"), help="(default: pool for rrpn, align for as-rpn)")
    add("--pretrained", action=argparse.BooleanOptionalAction, help="start from ImageNet weights (default: yes)")
    add("--steps", type=int, help="the step to end at (default: 5000). Raise it to extend a finished run")
    add("--batch-size", type=int, help="crops a step, over all processes")
    add("--set", action="append", default=[], type=_setting, metavar="NAME=JSON", help="a field of Config or Recipe")
    add("--hold-out", type=int, metavar="N", help="train without every Nth image, and score those at each checkpoint")
    add("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    add("--precision", choices=("float32", "bfloat16", "float16"), help="(default: float16 on a GPU, else float32)")
    add("--cache", action="store_true", help="hold the decoded images in memory")
    add("--workers", type=int, default=0, help="processes that prepare crops")
    add("--save-every", type=int, default=500, metavar="STEPS", help="(default: %(default)s)")


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected such as context=1.2 or ratios=[2,5], got {text!r}") from None


def _for_each_set(name: str, values: list[Any], count: int) -> list[Any]:
    if len(values) not in (1, count):
        raise ValueError(f"{name}: expected one, or one for each of {count} folders, got {len(values)}")
    return values * (count // len(values))


@contextmanager
def _own_device(kind: str) -> Iterator[torch.device]:
    """This process's device. Under torchrun, it also joins the others."""
    from ..models.checkpoints import usable_device

    device = usable_device(kind)
    if kind == "cuda":
        device = torch.device(kind, int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield device
        return
    distributed.init_process_group(distributed.get_default_backend_for_device(device))
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def run(args: argparse.Namespace) -> None:
    try:
        _train(args)
    except ValueError as error:
        name, _, cause = str(error).partition(": ")
        flags = _FLAGS | {setting: f"--set {setting}" for setting, _ in args.set}
        if name not in flags:
            raise
        raise ValueError(f"{flags[name]}: {cause}") from error


def _train(args: argparse.Namespace) -> None:
    from .. import models

    settings = {name: getattr(args, name) for name in _NAMED_SETTINGS if getattr(args, name) is not None}
    settings |= dict(args.set)
    if args.model == "as-rpn":
        settings.setdefault("backbone", _MEASURED_BACKBONE)
    options, recipe = (
        {field.name: settings.pop(field.name) for field in fields(kind) if field.name in settings}
        for kind in (models.Config, models.Recipe)
    )
    if settings:
        raise ValueError(f"--set: expected fields of Config or Recipe, got {', '.join(settings)}")

    formats = _for_each_set("--format", args.format, len(args.images))
    labels = _for_each_set("--labels", args.labels or [None], len(args.images))
    sets = [models.read_examples(*own, cache=args.cache) for own in zip(args.images, formats, labels, strict=True)]
    examples = [example for own in sets for example in own]
    examples, held_out = (examples, []) if args.hold_out is None else models.hold_out(examples, args.hold_out)
    with _own_device(args.device) as device:
        models.train(
            models.DETECTORS[args.model],
            examples,
            args.output,
            options,
            models.Recipe(**recipe),
            held_out=held_out,
            device=device,
            precision=args.precision,
            workers=args.workers,
            save_every=args.save_every,
        )
