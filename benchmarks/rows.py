"""A row of a table: what is timed, how results are compared, and the floor to reach."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from .peers import Contender


@dataclass
class Row:
    name: str
    ours: Contender
    peer: Callable[[str], Contender | None]
    # The share of a peer's result that differs from ours. None where they compute different things.
    disagreement: Callable[[Any, Any], float] | None
    floor: float | None = None  # times the fastest peer
    max_lag: float | None = None  # seconds behind it
    max_megabytes: float | None = None
    own_baseline: Contender | None = None  # another call of ours to compare with, in the place of peers


def _array(values: Any) -> Any:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)


def values_differ(ours: Any, theirs: Any, tolerance: float = 1e-3) -> float:
    return 1 - np.isclose(_array(theirs), _array(ours), rtol=1e-3, atol=tolerance).mean()


def indices_differ(ours: Any, theirs: Any) -> float:
    return len(set(_array(ours).tolist()) ^ set(_array(theirs).tolist())) / len(ours)
