"""`__all__` is the one list of ops. Each needs an API entry, a call in the contract and a benchmark row."""

import inspect
import re
import sys
from functools import cache
from pathlib import Path

import pytest
from calls import ALL_CALLS

import rotated_ops as ops

ROOT = Path(__file__).parents[1]
PUBLIC = {name: getattr(module, name) for module in (ops, ops.losses, ops.nn) for name in module.__all__}
PUBLIC = {name: value for name, value in PUBLIC.items() if not inspect.ismodule(value)}
# What computes something, as result tuples and `portable` do not.
OPS = [
    name
    for name, value in PUBLIC.items()
    if name != "portable" and not (inspect.isclass(value) and issubclass(value, tuple))
]


@cache
def text_of(pattern):
    return "\n".join(path.read_text("utf-8") for path in ROOT.glob(pattern))


@cache
def code_that_the_contract_runs():
    seen, inputs = set(), [(call, call.inputs("cpu")) for call in ALL_CALLS.values()]
    sys.setprofile(lambda frame, *_: seen.add(frame.f_code))
    try:
        for call, tensors in inputs:
            call.function(*tensors)
    finally:
        sys.setprofile(None)
    return seen


@pytest.mark.parametrize("name", PUBLIC)
def test_the_api_pages_have_it(name):
    assert re.search(rf"^\.\. auto\w+:: (\S+\.)?{name}$", text_of("docs/api/*.md"), re.MULTILINE)


@pytest.mark.parametrize("name", OPS)
def test_the_contract_calls_it(name):
    value = PUBLIC[name]
    methods = [getattr(value, method, None) for method in ("forward", "encode", "decode")]
    for function in filter(None, methods) if inspect.isclass(value) else [value]:
        assert inspect.unwrap(function).__code__ in code_that_the_contract_runs()


@pytest.mark.parametrize("name", OPS)
def test_a_benchmark_times_it(name):
    assert re.search(rf"[.\"`]{name}\b", text_of("benchmarks/*_rows.py"))
