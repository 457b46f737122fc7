"""Helpers for the tests of label files."""

import json
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from rotated_ops import io

# One shape in an image 200 wide and 100 high, as DOTA and as YOLO spell it.
QUAD = [[30, 10], [110, 10], [110, 70], [30, 70]]
PIXELS = "30 10 110 10 110 70 30 70"
SHARES = "0.15 0.1 0.55 0.1 0.55 0.7 0.15 0.7"
IMAGE = object()


def make(files, root="."):
    """Each value is a file's text, an object to save as JSON, or IMAGE."""
    for name, content in files.items():
        (path := Path(root, name)).parent.mkdir(parents=True, exist_ok=True)
        if content is IMAGE:
            Image.new("RGB", (200, 100)).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def text(path):
    return Path(path).read_text(encoding="utf-8").strip()


def snapshot(root="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(root).rglob("*")}


@contextmanager
def notes():
    """Collects the messages of the warnings in the block."""
    messages = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield messages
    messages += [str(own.message) for own in caught if own.category is io.LabelWarning]


def assert_same(actual, expected, fields=("classes", "texts", "scores", "ignore")):
    np.testing.assert_allclose(actual.quads, expected.quads, rtol=0, atol=1e-9)
    for field in fields:
        assert np.array_equal(getattr(actual, field), getattr(expected, field)), field
