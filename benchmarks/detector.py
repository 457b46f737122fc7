"""Scores a trained detector on MSRA-TD500, and times it."""

import argparse
import cProfile
import pstats
import statistics
from pathlib import Path

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import resize

import rotated_ops as ops
from rotated_ops import io, metrics, models
from rotated_ops.models.inference import input_size

PACKAGE = Path(ops.__file__).parent


def seconds_in_ops(profile: pstats.Stats) -> float:
    """In the public functions and modules, with all that they call."""

    def is_op(function: tuple[str, int, str]) -> bool:
        path = Path(function[0])
        return PACKAGE in path.parents and path.parent.name not in ("models", "io")

    return sum(
        timings[3]
        for function, (*_, callers) in profile.stats.items()
        if is_op(function) and Path(function[0]).parent.name != "_core"
        for caller, timings in callers.items()
        if not is_op(caller)
    )


def propose(model: models.Detector, image: Tensor) -> tuple[io.Labels, int]:
    size = input_size(model, image)
    (found,) = model.propose([resize(image, size)])
    boxes = ops.resize(found["boxes"], size, image.shape[1:])
    return io.Labels.from_boxes(boxes, scores=found["scores"]), len(found["anchors"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detector", description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path, help="the test photos, with their labels")
    args = parser.parse_args()
    model, examples = models.load(args.checkpoint), models.read_examples(args.folder, "msra-td500", cache=True)
    labels, images = [example.labels for example in examples], [example.read() for example in examples]

    models.detect(model, images[0])
    with cProfile.Profile() as profiler:
        found = [models.detect(model, image) for image in images]
    profile = pstats.Stats(profiler)
    print(f"{1000 * profile.total_tt / len(images):.0f} ms an image on {torch.get_num_threads()} threads", end=", ")
    print(f"{seconds_in_ops(profile) / profile.total_tt:.1%} of it in our ops")

    lines = [ops.link_text(own.boxes, own.scores) for own in found]
    linked = [io.Labels.from_boxes(own.boxes, scores=own.scores) for own in lines]
    for protocol in ("msra-td500", "iou"):
        print(metrics.evaluate(labels, found, protocol), "linked:", metrics.evaluate(labels, linked, protocol))

    proposals, anchors = zip(*(propose(model, image) for image in images), strict=True)
    print(f"{statistics.mean(anchors):,.0f} anchors an image")
    for count, recalls in metrics.proposal_recall(labels, proposals).items():
        print(f"Recall of {count} proposals:", ", ".join(f"{value:.1%} ({name})" for name, value in recalls.items()))


if __name__ == "__main__":
    main()
