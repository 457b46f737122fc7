"""Inputs for the tests: random scenes, Hypothesis strategies, and cases from other libraries' bug reports."""

import json
import math
from pathlib import Path

import pytest
import torch
from hypothesis import strategies as st

layouts = pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=["nchw", "nhwc"])
BOX_LOSSES = ["iou_loss", "giou_loss", "diou_loss", "probiou_loss", "kld_loss", "gwd_loss"]
FEATURE_DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def reported_cases(kind):
    """The expected values were computed at 50 digits, on exactly these float32 inputs."""
    cases = json.loads(Path(__file__).with_name("reported_cases.json").read_text())
    return pytest.mark.parametrize("case", [pytest.param(c, id=c["id"]) for c in cases if c["kind"] == kind])


def random_boxes(*shape, field=100.0, sides=(4.0, 40.0)):
    low, high = torch.tensor([[0, 0, sides[0], sides[0], -4], [field, field, sides[1], sides[1], 4]])
    return low + (high - low) * torch.rand(*shape, 5)


def clustered_boxes(count, objects):
    centres = random_boxes(objects, field=40 * math.sqrt(objects), sides=(12, 50))
    return centres[torch.randint(objects, (count,))] + torch.randn(count, 5) * torch.tensor([2, 2, 2, 2, 0.15])


def chain_of_boxes(count):
    """At an IoU of 0.5, each suppresses only its neighbours. Returns them with scores that fall along the row."""
    boxes = torch.tensor([0.0, 0, 10, 10, 0]).repeat(count, 1)
    boxes[:, 0] = 3 * torch.arange(count)
    return boxes, -boxes[:, 0]


def random_quads(count, field=100.0, spread=12.0):
    """About a third each are convex, concave and self-crossing."""
    return torch.rand(count, 1, 2) * field + torch.randn(count, 4, 2) * spread


def random_boxes3d(count, field=30.0):
    x, y, dx, dy, yaw = random_boxes(count, field=field).unbind(1)
    return torch.stack([x, y, torch.randn(count) * 2, dx, dy, 1 + 5 * torch.rand(count), yaw], dim=1)


def random_rois(count, images=2, field=20.0, sides=(1.0, 18.0)):
    return torch.cat([torch.randint(images, (count, 1)), random_boxes(count, field=field, sides=sides)], dim=1)


def _between(low, high):
    return st.floats(low, high, allow_subnormal=False)


_angles = st.one_of(_between(-7, 7), st.integers(-8, 8).map(lambda k: k * math.pi / 4), _between(-1e6, 1e6))
_nudges = st.builds(lambda sign, power: sign * 10**power, st.sampled_from([-1, 0, 1]), _between(-9, -2))


@st.composite
def box_pairs(draw, max_aspect):
    """Two boxes, related in one of the ways that break polygon clipping, at any scale and distance."""

    def shape():
        aspect = draw(st.one_of(st.just(max_aspect), _between(1, max_aspect)))
        return draw(st.permutations([1, 1 / aspect]))

    w, h = shape()
    angle = draw(_angles)
    u, v, other_w, other_h, turn = 0, 0, w, h, 0  # the second box, in the frame of the first
    kind = draw(st.sampled_from(["equal", "nearly equal", "rewritten", "edge", "nested", "corner", "crossing"]))
    if kind == "nearly equal":
        u, v, turn = draw(_nudges) * w, draw(_nudges) * h, draw(_nudges)
        other_w, other_h = w * (1 + draw(_nudges)), h * (1 + draw(_nudges))
    elif kind == "rewritten":
        quarters = draw(st.integers(-4, 4))
        other_w, other_h, turn = *((h, w) if quarters % 2 else (w, h)), quarters * math.pi / 2
    elif kind == "edge":
        u, v = (side * draw(st.sampled_from([0, 0.25, 0.5, -0.5, 1, -1])) for side in (w, h))
        turn = draw(_nudges)
    elif kind in ("nested", "corner"):
        share = draw(_between(0.01, 1))
        other_w, other_h = w * share, h * share
        u, v = ((1 - share) / 2 * side * (kind == "corner") for side in (w, h))
        turn = draw(_angles) * (kind == "nested")
    elif kind == "crossing":
        other_w, other_h = shape()
        u, v, turn = draw(_between(-1, 1)) * w, draw(_between(-1, 1)) * h, draw(_angles)

    scale = 10.0 ** draw(st.sampled_from([-30, -7, -2, 0, 2, 3, 30]))
    x, y = (draw(_between(-1, 1)) * draw(st.sampled_from([0, 10, 1e4])) for _ in range(2))
    c, s = math.cos(angle), math.sin(angle)
    first, second = (x, y, w, h), (x + u * c - v * s, y + u * s + v * c, other_w, other_h)
    return [*(scale * n for n in first), angle], [*(scale * n for n in second), angle + turn]
