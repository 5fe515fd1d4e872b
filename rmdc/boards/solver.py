"""Solves batches of boards with the model, with exact search, or with both.

JAX is imported only when a board reaches the model.
"""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rmdc.data_gen.reading import Batch
from rmdc.errors import InputError
from rmdc.kernels import contract, host
from rmdc.kernels.problem import Problem

if TYPE_CHECKING:
    from rmdc.boards.model import Model

SOLVERS = ("auto", "model", "guided", "exact")
# The first three are at the index of their count of solutions.
STATUSES = ("none", "unique", "multiple", "solved", "unsolved", "out_of_budget")
_SLOW_BATCH_CELLS = 81 * 1024
MAX_GUESSES = 1_000_000
MAX_GUIDED_GUESSES = 20_000  # Each costs evaluations of the network.


class Verdicts(NamedTuple):
    solution: np.ndarray  # uint8[n, cells], zeros where no board was found
    status: np.ndarray  # int[n], an index into STATUSES
    solver: np.ndarray  # int[n], an index into SOLVERS: what found the board, or gave up
    steps: np.ndarray  # int32[n]: the model's evaluations, or the search's guesses

    def tally(self) -> np.ndarray:
        """How many boards each solver left in each status, as `int[solver, status]`."""
        pairs = self.solver * len(STATUSES) + self.status
        return np.bincount(pairs, minlength=len(SOLVERS) * len(STATUSES)).reshape(len(SOLVERS), -1)


@dataclasses.dataclass
class Solver:
    """One of `SOLVERS` with its limits. Call it on `uint8[n, cells]` boards and their problem."""

    name: str = "auto"
    weights: "str | Path | Model | None" = None  # None: the shipped ones
    budget: int | None = None  # Network evaluations per puzzle; None: the model's default
    max_guesses: int | None = None

    def __post_init__(self) -> None:
        if self.name not in SOLVERS:
            raise InputError(f"solver must be one of {', '.join(SOLVERS)}, got {self.name!r}")
        if self.budget is not None:
            contract.whole_number("budget", self.budget, least=1)
        if self.max_guesses is None:
            self.max_guesses = MAX_GUIDED_GUESSES if self.name == "guided" else MAX_GUESSES
        contract.whole_number("max_guesses", self.max_guesses, least=0)
        if isinstance(self.weights, str | Path) and not Path(self.weights).exists():
            raise InputError(f"no weights at {self.weights}")

    @functools.cached_property
    def model(self) -> "Model":
        if not isinstance(self.weights, str | Path | None):
            return self.weights
        from rmdc.boards import model

        return model.load(self.weights)

    def __call__(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        solvers = {
            "auto": self._auto,
            "model": self._propose,
            "guided": self._guided,
            "exact": self._exact,
        }
        return solvers[self.name](boards, problem)

    def stream(self, batches: Iterable[Batch]) -> Iterator[tuple[Batch, Verdicts]]:
        """Answers batches in order, cut small enough that answers keep coming."""
        pieces = (piece for batch in batches for piece in self._cut(batch))
        if self.name != "exact":
            yield from ((piece, self(piece.boards, piece.problem)) for piece in pieces)
            return
        # Search runs one batch ahead, while the caller reads and writes.
        running: list[tuple[Batch, Callable[[], Verdicts]]] = []
        for piece in pieces:
            finished = [(batch, wait()) for batch, wait in running]
            running = [(piece, self._start_search(piece.boards, piece.problem))]
            yield from finished
        yield from ((batch, wait()) for batch, wait in running)

    def _cut(self, batch: Batch) -> Iterator[Batch]:
        is_quick = self.name == "exact" and batch.problem.cells <= 81
        size = len(batch.boards) if is_quick else max(1, _SLOW_BATCH_CELLS // batch.problem.cells)
        return (batch.take(slice(at, at + size)) for at in range(0, len(batch.boards), size))

    def _start_search(self, boards: np.ndarray, problem: Problem) -> Callable[[], Verdicts]:
        """Returns the function that waits. Native code is deaf to Ctrl-C, but waiting is not."""
        outcome: Future[contract.Solved] = Future()

        def search() -> None:
            try:
                outcome.set_result(host.solve(boards, 2, problem=problem, budget=self.max_guesses))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=search, daemon=True).start()
        return lambda: _counted(outcome.result(), "exact")

    def _exact(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        return self._start_search(boards, problem)()

    def _guided(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        solved = self.model.guided(boards, problem, limit=2, budget=self.max_guesses)
        verdicts = _counted(solved, "guided")
        claimed = (np.asarray(solved.count) > 0) | verdicts.solution.any(axis=1)
        if not host.check(verdicts.solution, boards, problem=problem)[claimed].all():
            raise RuntimeError("guided search returned a board that breaks the rules or the clues")
        return verdicts

    def _propose(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        proposal = self.model.propose(boards, problem, self.budget)
        solution = np.asarray(proposal.solution)
        solved = host.check(solution, boards, problem=problem)  # The model's word is not taken.
        return Verdicts(
            solution * solved[:, None],
            np.where(solved, STATUSES.index("solved"), STATUSES.index("unsolved")),
            np.full(len(boards), SOLVERS.index("model")),
            np.asarray(proposal.steps),
        )

    def _auto(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        """Counts first, which spares the model hopeless boards. It sees only the clues."""
        verdicts = self._exact(boards, problem)
        hopeful = np.flatnonzero(verdicts.status != STATUSES.index("none"))
        if len(hopeful):
            proposed = self._propose(boards[hopeful], problem)
            found = proposed.status == STATUSES.index("solved")
            verdicts.solution[hopeful[found]] = proposed.solution[found]
            verdicts.solver[hopeful[found]] = proposed.solver[found]
            verdicts.steps[hopeful[found]] = proposed.steps[found]
        return verdicts


def _counted(solved: contract.Solved, solver: str) -> Verdicts:
    count = np.asarray(solved.count)
    return Verdicts(
        np.asarray(solved.solution),
        np.where(count == contract.OUT_OF_BUDGET, STATUSES.index("out_of_budget"), count),
        np.full(len(count), SOLVERS.index(solver)),
        np.asarray(solved.guesses),
    )
