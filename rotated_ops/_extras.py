"""Imports of packages that the core does not need."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f'This needs {error.name}. In a clone of rotated-ops: pip install ".[{extra}]"') from error
