"""Refusals that reach the user as they are. torch would bury them under advice on reporting a bug."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn


class _RefusalError(Exception):
    """Holds the error to show."""


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, _RefusalError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise cause.args[0] from None


def untranslated(name: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any) -> NoReturn:
        remedy = "Export the model without it, and call it on the results."
        raise _RefusalError(NotImplementedError(f"rotated_ops::{name} has no ONNX translation. {remedy}"))

    return refuse


def check_options(operator: Callable[..., Any], *empty_call: Any) -> None:
    """Operators check some options only when they really run, which tracing never makes them do."""
    try:
        operator(*empty_call)
    except ValueError as error:
        raise _RefusalError(error) from None
