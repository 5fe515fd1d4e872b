"""Other people's solvers, behind our arrays, each on one thread.

Those for 9x9 boards count solutions up to 2. Those for any problem give one solution, or a blank
board if there is none.
"""

import ctypes
import importlib.util
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import symbols
from rmdc.errors import InputError
from rmdc.kernels import library, rules
from rmdc.kernels.clauses import Formula
from rmdc.kernels.problem import SUDOKU

Counter = Callable[[], np.ndarray]  # Its input is prepared beforehand, outside the timing.


def has_qqwing() -> bool:
    return shutil.which("qqwing") is not None


def has_or_tools() -> bool:
    return importlib.util.find_spec("ortools") is not None


def as_lines(boards: np.ndarray, end: bytes = b"\n") -> bytes:
    ends = np.full((len(boards), 1), ord(end), np.uint8)
    return np.hstack([symbols.encode_array(boards), ends]).tobytes()


def load_tdoku(path: str) -> Callable[[np.ndarray], Counter]:
    ours = library.load("verifier")
    if ours is None:
        raise InputError("timing tdoku needs rmdc's native verifier, which was not built")
    try:
        solve = ctypes.CDLL(str(Path(path).resolve())).TdokuSolverDpllTriadSimd
    except (OSError, AttributeError) as error:
        raise InputError(f"{path} is not tdoku's shared library: {error}") from None

    def prepare(boards: np.ndarray) -> Counter:
        text = as_lines(boards, b"\0")

        def count() -> np.ndarray:
            counts = np.empty(len(boards), np.int32)
            ours.rmdc_count_with_tdoku(solve, text, len(boards), 2, counts.ctypes)
            return counts

        return count

    return prepare


def qqwing(boards: np.ndarray) -> Counter:
    """Only for boards with one solution: qqwing has no limit, and would list them all."""
    text = as_lines(boards)

    def count() -> np.ndarray:
        verdicts = _run_qqwing("--solve", "--count-solutions", "--nosolution", input=text)
        return np.array([b"unique" in line for line in verdicts], np.int32)

    return count


def qqwing_generate(count: int) -> np.ndarray:
    return symbols.decode_array(
        np.frombuffer(b"".join(_run_qqwing("--generate", str(count))), np.uint8)
    ).reshape(-1, 81)


def _run_qqwing(*flags: str, input: bytes = b"") -> list[bytes]:
    return subprocess.check_output(["qqwing", *flags, "--one-line"], input=input).splitlines()


def or_tools(boards: np.ndarray) -> Counter:
    from ortools.sat.python import cp_model

    class CountToTwo(cp_model.CpSolverSolutionCallback):
        count = 0

        def on_solution_callback(self) -> None:
            self.count += 1
            if self.count == 2:
                self.stop_search()

    def describe(board: list[int]) -> cp_model.CpModel:
        model = cp_model.CpModel()
        cells = [model.new_int_var(clue or 1, clue or 9, "") for clue in board]
        for group in SUDOKU.groups:
            model.add_all_different(cells[cell] for cell in group)
        return model

    def count(model: cp_model.CpModel) -> int:
        solver, counter = cp_model.CpSolver(), CountToTwo()
        solver.parameters.enumerate_all_solutions = True
        solver.parameters.num_workers = 1
        solver.solve(model, counter)
        return counter.count

    models = [describe(board) for board in boards.tolist()]
    return lambda: np.array([count(model) for model in models])


def kissat(instance: Instance) -> np.ndarray:
    """Kissat, through PySAT, on the same clauses that our own clause learning gets."""
    from pysat.solvers import Kissat404

    formula = Formula(instance.problem, instance.puzzle, simplify=True)
    with Kissat404() as solver:
        for clause in formula:
            solver.add_clause(clause)
        if not solver.solve():
            return instance.puzzle * 0
        true = [literal for literal in solver.get_model() if literal > 0]
    holds = np.isin(abs(formula.literals), true) == (formula.literals > 0)
    return (holds.argmax(-1) + 1).astype(np.uint8)


def cp_sat(instance: Instance, seed: int) -> np.ndarray:
    """CP-SAT with one worker, on the natural model, which has a constraint for each rule."""
    from ortools.sat.python import cp_model

    model, values, clues = cp_model.CpModel(), instance.problem.values, instance.puzzle.tolist()
    stated = rules.rules_of(instance.problem)
    chosen: dict[tuple[int, ...], Any] = {}
    if values == 2 and not any(clues) and all(hasattr(rule, "candidates") for rule in stated):
        flags = [model.new_bool_var("") for _ in clues]
        chosen = {
            (cell, v): flag if v == 2 else ~flag for cell, flag in enumerate(flags) for v in (1, 2)
        }
        cells = [flag + 1 for flag in flags]
    else:
        cells = [model.new_int_var(clue or 1, clue or values, "") for clue in clues]

    def literal(pair: tuple[int, ...]) -> Any:
        if pair not in chosen:
            chosen[pair] = flag = model.new_bool_var("")
            model.add(cells[pair[0]] == pair[1]).only_enforce_if(flag)
            model.add(cells[pair[0]] != pair[1]).only_enforce_if(~flag)
        return chosen[pair]

    for rule in stated:
        members = [cells[cell] for cell in getattr(rule, "cells", ())]
        _constrain(model, rule, members or list(map(literal, getattr(rule, "candidates", ()))))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.random_seed = 1, seed
    if solver.solve(model) == cp_model.INFEASIBLE:
        return instance.puzzle * 0
    return np.array([solver.value(cell) for cell in cells], np.uint8)


def _constrain(model: Any, rule: rules.Rule, members: list[Any]) -> None:
    if isinstance(rule, rules.AllDifferent) or getattr(rule, "distinct", False):
        if len(members) == 2:
            model.add(members[0] != members[1])
        else:
            model.add_all_different(members)
    match rule:
        case rules.Sum():
            model.add(sum(members) == rule.equals)
        case rules.Less():
            model.add(members[0] < members[1])
        case rules.Table():
            model.add_allowed_assignments(members, rule.allowed)
        case rules.WeightedSum():
            total = sum(w * each for w, each in zip(rule.weights, members, strict=True))
            model.add_linear_constraint(total, *rule.bounds)
        case rules.ExactlyOne() | rules.AtMostOne() | rules.AtLeastOne():
            getattr(model, f"add_{rule.key}")(members)
