"""A row of a table: what is timed, what it is compared with, and its targets."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

Peer = Callable[[str], "Contender | None"]


@dataclass
class Contender:
    call: Callable[[], Any]
    read: Callable[[Any], Any] = lambda result: result  # into the form of our result
    name: str = ""  # of a baseline


@dataclass
class Row:
    name: str
    ours: Contender
    peer: Peer = lambda _: None
    # The share of a peer's result that differs from ours. None where they compute different things.
    disagreement: Callable[[Any, Any], float] | None = None
    # Stands in where no peer does the job.
    baseline: Contender | None = None
    # From 1,000 on, the least speed-up is 2. Below, we may lag mmcv and torchvision by 15 µs.
    boxes: int = 1000
    min_speedup: float | None = None
    max_seconds: float | None = None
    max_megabytes: float | None = None
    near_limit: bool = False  # within twice the hardware's
    # For the hardware's limit. By default, the bytes are those of a partial's arguments and of its result.
    moved_bytes: int | None = None
    multiplies: float = 0  # of one float32 each


MakeRows = Callable[[str], Iterator[Row]]


class Table(NamedTuple):
    title: str
    make_rows: MakeRows  # from the device
    threads: int
    cpu_only: bool


_tables: dict[str, Table] = {}


def table(key: str, title: str, threads: int = 1, cpu_only: bool = False) -> Callable[[MakeRows], MakeRows]:
    """Makes a function of a module named *_rows.py a table."""
    return lambda make_rows: _tables.setdefault(key, Table(title, make_rows, threads, cpu_only)).make_rows


def every_table() -> dict[str, Table]:
    for path in sorted(Path(__file__).parent.glob("*_rows.py")):
        importlib.import_module(f"{__package__}.{path.stem}")
    return _tables


def only(peer: Peer, *names: str) -> Peer:
    """For inputs on which the other peers would take minutes."""
    return lambda name: peer(name) if name in names else None


def _array(values: Any) -> Any:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)


def values_differ(ours: Any, theirs: Any, tolerance: float = 1e-3) -> float:
    return 1 - np.isclose(_array(theirs), _array(ours), rtol=1e-3, atol=tolerance).mean()


def indices_differ(ours: Any, theirs: Any) -> float:
    return len(set(_array(ours).tolist()) ^ set(_array(theirs).tolist())) / len(ours)
