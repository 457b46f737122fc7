"""Scores a detector against labels, as the benchmarks' own scripts do."""

from typing import get_args

from .confusion import Confusion
from .evaluation import evaluate
from .evaluator import Evaluator
from .proposals import proposal_recall
from .protocols import ProtocolName
from .results import Result
from .scores import CocoScore, Curve, Score

#: The names of the protocols.
PROTOCOLS: tuple[ProtocolName, ...] = get_args(ProtocolName)

__all__ = [
    "PROTOCOLS",
    "CocoScore",
    "Confusion",
    "Curve",
    "Evaluator",
    "Result",
    "Score",
    "evaluate",
    "proposal_recall",
]
