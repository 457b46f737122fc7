"""Imports of packages that the core does not need."""

import importlib
from typing import Any


def missing_extra(error: ModuleNotFoundError, extra: str) -> ImportError:
    return ImportError(f'This needs {error.name}. In a clone of rotated-ops: pip install ".[{extra}]"')


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(error, extra) from error
