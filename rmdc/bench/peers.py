"""Other people's solvers, behind our arrays. Each counts solutions up to 2, on one thread."""

import ctypes
import importlib.util
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rmdc.data_gen.reading import symbols
from rmdc.errors import InputError
from rmdc.kernels import library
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
