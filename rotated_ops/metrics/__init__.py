"""Scores a detector against labels, as the benchmarks' own scripts do."""

from .evaluation import PROTOCOLS, Evaluator, evaluate
from .proposals import proposal_recall
from .results import Curve, Result, Score

__all__ = ["PROTOCOLS", "Curve", "Evaluator", "Result", "Score", "evaluate", "proposal_recall"]
