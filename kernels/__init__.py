"""Exact constraint solving on arrays. JAX is imported when an op is first asked for."""

import importlib
from typing import TYPE_CHECKING, Any

from rmdc.kernels.contract import OUT_OF_BUDGET, Propagated, Solved
from rmdc.kernels.problem import SUDOKU, Problem, all_different, sudoku
from rmdc.kernels.rules import (
    AllDifferent,
    AtLeastOne,
    AtMostOne,
    ExactlyOne,
    Less,
    Sum,
    Table,
    WeightedSum,
    problem_of,
)

if TYPE_CHECKING:
    from rmdc.kernels.ops import check, fill, legal_sets, minimise, propagate, solve

__all__ = [
    "OUT_OF_BUDGET",
    "SUDOKU",
    "AllDifferent",
    "AtLeastOne",
    "AtMostOne",
    "ExactlyOne",
    "Less",
    "Problem",
    "Propagated",
    "Solved",
    "Sum",
    "Table",
    "WeightedSum",
    "all_different",
    "check",
    "fill",
    "legal_sets",
    "minimise",
    "problem_of",
    "propagate",
    "solve",
    "sudoku",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("rmdc.kernels.ops"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
