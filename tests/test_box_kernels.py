"""Four functions on boxes have a kernel beside their plain torch code. This holds the two together."""

import itertools
import math
from functools import partial
from typing import get_args

import pytest
import torch
from samples import random_boxes

import rotated_ops as ops
from rotated_ops._core import backends
from rotated_ops.boxes.conventions import Form

FUNCTIONS = {
    "to_xyxy": ops.to_xyxy,
    "inside_image": partial(ops.inside_image, image_size=(90, 70), padding=0.1),
    "clip": partial(ops.clip, image_size=(90, 70)),
    **{form: partial(ops.canonicalize, form=form) for form in get_args(Form)},
}


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("instruction_set", backends.usable_instruction_sets())
def test_the_kernel_gives_what_torch_gives(monkeypatch, instruction_set, name, dtype):
    monkeypatch.setattr(backends, "cpu", backends.load_cpu(instruction_set))
    boxes = random_boxes(1001).to(dtype)
    boxes[:300, 4] = (torch.arange(300, dtype=dtype) % 13 - 6) * (math.pi / 4)
    boxes[300:400, 4] *= 1e4
    for row, (field, value) in enumerate(itertools.product(range(5), (math.nan, math.inf, -math.inf, 0, -3)), 400):
        boxes[row, field] = value
    by_torch = FUNCTIONS[name](boxes.clone().requires_grad_()).detach()
    tolerance = 400 * torch.finfo(dtype).eps  # a few last digits of a coordinate
    torch.testing.assert_close(FUNCTIONS[name](boxes), by_torch, rtol=0, atol=tolerance, equal_nan=True)
