"""Tells the user what reading or writing had to change."""

import warnings
from collections import Counter
from typing import SupportsInt


class LabelWarning(UserWarning):
    """Says what had to be changed or left out while labels were read or written, and for how many objects.

    Attributes:
        left_out: The field of :class:`Labels` that the format could not hold, or ``None`` for any other change.
    """

    def __init__(self, message: str, left_out: str | None = None) -> None:
        super().__init__(message)
        self.left_out = left_out


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Notes:
    """Adds up each kind of change, to warn of it once, and only if the whole job succeeds."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, str | None]] = Counter()

    def add(self, change: str, number: SupportsInt = 1, noun: str = "object", left_out: str | None = None) -> None:
        if number:
            self._counts[change, noun, left_out] += int(number)

    def warn(self) -> None:
        for (change, noun, left_out), number in self._counts.items():
            warnings.warn(LabelWarning(f"{change} ({count(number, noun)})", left_out), stacklevel=3)
