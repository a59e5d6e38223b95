"""Data sets, solvers and scorers, the runner that combines them, and its report."""

from .benchmarks import load_dataset
from .parts import Case, Dataset, Problem, Score, Setup, Solution
from .runner import evaluate
from .summary import summarise

__all__ = ["Case", "Dataset", "Problem", "Score", "Setup", "Solution", "evaluate", "load_dataset", "summarise"]
