"""What type checkers make of a user's file."""

import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import typing_extensions

import rotated_ops as ops

ROOT = Path(__file__).parents[1]
SAMPLE = Path("tests/typing_sample/user.py")


@pytest.mark.parametrize(
    "command", [["mypy", "--strict"], ["pyright", "--pythonpath", sys.executable]], ids=["mypy", "pyright"]
)
def test_a_checker_reports_the_mistakes_and_nothing_else(command):
    pytest.importorskip(command[0], reason="it comes with the lint extra")
    report = subprocess.run([sys.executable, "-m", *command, SAMPLE], cwd=ROOT, capture_output=True, text=True).stdout
    reported = {int(line) for line in re.findall(rf"{SAMPLE.name}:(\d+)\b.* error", report)}
    lines = (ROOT / SAMPLE).read_text().splitlines()
    assert reported == {number for number, line in enumerate(lines, 1) if line.endswith("# wrong")}, report


@pytest.mark.parametrize("module", [ops, ops.losses], ids=lambda module: module.__name__)
def test_no_function_returns_any_or_takes_an_option_as_a_plain_string(module):
    for name in module.__all__:
        if inspect.isfunction(function := getattr(module, name)):
            for variant in typing_extensions.get_overloads(function) or [function]:
                annotations = variant.__annotations__
                assert annotations["return"] is not typing.Any, name
                assert str not in annotations.values(), name
