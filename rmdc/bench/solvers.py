"""Time to a first solution on the user's files of any rules, for our solvers and for peers.

A solver but the model runs in a child process, which the system ends at a limit of CPU time. Its
time runs from a problem in memory to a board, and so includes its encoding.
"""

import dataclasses
import glob
import multiprocessing
import os
import resource
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rmdc.bench import Settings, local_search, peers
from rmdc.bench.timing import WrongAnswer
from rmdc.boards.solver import Solver
from rmdc.data_gen.instances import Instance, evenly_spaced
from rmdc.data_gen.reading import Batch, read_instances
from rmdc.errors import InputError
from rmdc.kernels import AtLeastOne, exact, host, problem_of
from rmdc.kernels.contract import UNLIMITED


class Attempt(NamedTuple):
    board: np.ndarray | None  # All blank for "there is none", and None for no verdict.
    wall_seconds: float
    cpu_seconds: float


@dataclasses.dataclass(frozen=True)
class Result:
    """One solver on one set. The times are totals, in which a failure counts as long as it ran."""

    solver: str
    problems: int
    solved: int
    refuted: int
    wall_seconds: float
    cpu_seconds: float
    median_cpu_seconds: float | None  # The model solves a set at once, and so has none.


def results(settings: Settings) -> Iterator[tuple[str, list[Result]]]:
    """Yields each set's name, and the results of the solvers that apply to it."""
    for name, instances in _sets(settings):
        attempts = {
            solver: (_by_model if solver == "model" else _by_child)(solver, instances, settings)
            for solver in settings.solvers
            if (solver != "local" or all(map(local_search.applies_to, instances)))
            and (solver != "cp-sat" or peers.has_or_tools())
        }
        for at, instance in enumerate(instances):
            _require_right(instance, {s: each[at].board for s, each in attempts.items()}, name)
        yield name, [_result(solver, each) for solver, each in attempts.items()]


def _sets(settings: Settings) -> list[tuple[str, list[Instance]]]:
    """Reads every set before any is timed. A pattern's files are one set."""
    graphs = [file for file in settings.files if file.lower().endswith(".col")]
    if len(settings.colours) not in (0, 1, len(graphs)):
        raise InputError(f"--colours takes one number, or one for each of {len(graphs)} .col files")
    colours, sets = iter(settings.colours * len(graphs)), []
    for file in settings.files:
        count = next(colours, None) if file in graphs else None
        paths = [file] if Path(file).exists() else sorted(glob.glob(file)) or [file]  # noqa: PTH207
        found = [each for p in paths for each in read_instances(p, colours=count, solutions=False)]
        name = Path(file).name + (f" with {count} colours" if count else "")
        sets.append((name, [found[at] for at in evenly_spaced(len(found), settings.sample)]))
    return sets


def _by_child(solver: str, instances: Sequence[Instance], settings: Settings) -> list[Attempt]:
    attempts: list[Attempt] = []
    while len(attempts) < len(instances):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            child.submit(_warm, solver).result()
            for instance in instances[len(attempts) :]:
                started = time.perf_counter()
                try:
                    attempts.append(child.submit(_timed, solver, instance, settings).result())
                except BrokenProcessPool:
                    attempts.append(Attempt(None, time.perf_counter() - started, settings.limit))
                    break
    return attempts


def _warm(solver: str) -> None:
    """Imports all that the solver needs, so that this is not timed."""
    import rmdc.kernels.clause_learning  # noqa: F401

    os.environ["RMDC_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    either = problem_of(2, 2, [AtLeastOne([(0, 1), (1, 2)])])
    _SOLVE[solver](Instance(either, np.zeros(2, np.uint8)), 0)


def _timed(solver: str, instance: Instance, settings: Settings) -> Attempt:
    signal.setitimer(signal.ITIMER_PROF, settings.limit)  # Its signal ends the process.
    wall, cpu = time.perf_counter(), _cpu_seconds()
    board = _SOLVE[solver](instance, settings.seed)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return Attempt(board, time.perf_counter() - wall, _cpu_seconds() - cpu)


def _cpu_seconds() -> float:
    """While a timer is set, Linux advances `time.process_time` only in whole ticks."""
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def _by_model(_: str, instances: Sequence[Instance], settings: Settings) -> list[Attempt]:
    """With several repeats the set is solved twice, and the pass that compiles is not timed."""
    solver = Solver("model", settings.weights, settings.budget)
    for _pass in range(min(settings.repeats, 2)):
        wall, cpu = time.perf_counter(), _cpu_seconds()
        answers = solver.stream(map(Batch.of, instances))
        boards = [board for _, verdicts in answers for board in verdicts.solution]
        wall, cpu = time.perf_counter() - wall, _cpu_seconds() - cpu
    return [Attempt(b if b.any() else None, wall / len(boards), cpu / len(boards)) for b in boards]


def _exact(instance: Instance, limit: int) -> np.ndarray | None:
    problem, puzzle = instance.problem, instance.puzzle
    count, board, _ = exact.solve(puzzle, limit, problem=problem, budget=UNLIMITED, patient=False)
    return board if count == 0 or board.any() else None


def _require_right(instance: Instance, boards: dict[str, np.ndarray | None], name: str) -> None:
    """A board must obey the rules, and no solver may deny one that another has found."""
    verdicts = {solver: board for solver, board in boards.items() if board is not None}
    is_right = {
        s: host.check(b, instance.puzzle, problem=instance.problem) for s, b in verdicts.items()
    }
    for solver, board in verdicts.items():
        if not is_right[solver] and (board.any() or any(is_right.values())):
            raise WrongAnswer(f"{solver} gave a wrong answer in {name!r} {instance.name}".strip())


def _result(solver: str, attempts: Sequence[Attempt]) -> Result:
    boards, wall, cpu = zip(*attempts, strict=True)
    verdicts = [bool(board.any()) for board in boards if board is not None]
    median = None if solver == "model" else float(np.median(cpu))
    counts = len(boards), verdicts.count(True), verdicts.count(False)
    return Result(solver, *counts, sum(wall), sum(cpu), median)


_SOLVE: dict[str, Callable[[Instance, int], np.ndarray | None]] = {
    "exact": lambda instance, _: _exact(instance, limit=1),
    "counting": lambda instance, _: _exact(instance, limit=2),
    "kissat": lambda instance, _: peers.kissat(instance),
    "cp-sat": peers.cp_sat,
    "local": local_search.solve,
}
