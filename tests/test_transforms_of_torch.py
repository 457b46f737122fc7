"""vmap, torch.func.grad and torch.jit.trace give the right result or raise. The manual names some that work."""

import contextlib

import pytest
import torch
from calls import CALLS, each_call

pytestmark = pytest.mark.filterwarnings("ignore")


def traced(call, first, second):
    return torch.jit.trace(lambda *inputs: call.function(*inputs), tuple(first), check_trace=False)(*second)


def mapped(call, first, second):
    return torch.vmap(call.function)(*map(torch.stack, zip(first, second, strict=True)))[1]


def check(transform, call):
    first, second = call.inputs("cpu"), call.inputs("cpu")
    torch.testing.assert_close(transform(call, first, second), call.function(*second), rtol=1e-4, atol=1e-4)


def check_gradient(call):
    first, *others = call.inputs("cpu")
    actual = torch.func.grad(lambda values: call.function(values, *others).sum())(first)
    (expected,) = torch.autograd.grad(call.function(first.requires_grad_(), *others).sum(), first)
    torch.testing.assert_close(actual, expected)


@each_call()
@pytest.mark.parametrize("transform", [traced, mapped])
def test_right_or_refused(transform, call):
    with contextlib.suppress(RuntimeError):
        check(transform, call)


@each_call(lambda call: call.differentiable)
def test_func_grad_is_right_or_refused(call):
    with contextlib.suppress(RuntimeError):
        check_gradient(call)


ARITHMETIC = ["area", "to_xyxy", "clip", "rotate", "canonicalize", "decode"]


@pytest.mark.parametrize("name", [*ARITHMETIC, "box_iou", "giou_loss", "to_corners", "points_in_boxes", "nms_padded"])
def test_what_the_manual_promises(name):
    check(traced, CALLS[name])
    check(mapped, CALLS[name])
    if name in ARITHMETIC:
        check_gradient(CALLS[name])


@pytest.mark.parametrize("name", ["nms", "rroi_align", "rroi_pool"])
def test_more_that_can_be_traced(name):
    check(traced, CALLS[name])
