"""A call of every public op, for the tests that they all share. Each module here adds its CALLS."""

import importlib
import pkgutil
from collections import defaultdict
from functools import cache

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .basic import BASIC_CALLS

CALLS = {
    name: call
    for module in pkgutil.iter_modules(__path__)
    for name, call in getattr(importlib.import_module(f"{__name__}.{module.name}"), "CALLS", {}).items()
}


ALL_CALLS = CALLS | BASIC_CALLS


def each_call(condition=lambda call: True, among=CALLS):
    return pytest.mark.parametrize("call", [pytest.param(c, id=name) for name, c in among.items() if condition(c)])


def run(function, inputs, differentiable):
    """The result and, if asked, the gradient of the first input."""
    if not differentiable:
        return [function(*inputs)]
    first = inputs[0].detach().requires_grad_()
    result = function(first, *inputs[1:])
    weights = torch.arange(result.numel(), device=result.device).reshape(result.shape) % 5
    return [result, *torch.autograd.grad(result, first, weights.to(result.dtype))]


def assert_equal(actual, expected, equal_nan=False):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=equal_nan)


@cache
def operator_calls(device):
    """The arguments with which CALLS reach each registered operator."""
    seen = defaultdict(list)

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "rotated_ops":
                seen[op.name().removeprefix("rotated_ops::")].append(args)
            return op(*args, **(kwargs or {}))

    with Recorder():
        for call in CALLS.values():
            run(call.function, call.inputs(device), call.differentiable)
    return seen
