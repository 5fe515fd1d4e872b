"""Solves batches of boards with the model, with exact search, or with both.

JAX is imported only when a board reaches the model.
"""

import dataclasses
import functools
import itertools
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rmdc.boards import MAX_BUDGET, sampling
from rmdc.data_gen import canonical, problems
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import Batch
from rmdc.errors import InputError
from rmdc.kernels import contract, exact, host
from rmdc.kernels.contract import MAX_GUESSES
from rmdc.kernels.problem import SUDOKU, Problem
from rmdc.storage import Location

if TYPE_CHECKING:
    from rmdc.boards.model import Model

SOLVERS = ("auto", "model", "guided", "exact")
# The first three are at the index of their count of solutions.
STATUSES = ("none", "unique", "multiple", "solved", "unsolved", "out_of_budget")
_SLOW_BATCH_CELLS = 81 * 1024
MAX_GUIDED_GUESSES = 20_000  # Each costs evaluations of the network.
# Under `auto` exact search has the answer already, so the model gets this many evaluations of a 9x9
# board, and fewer of a larger one.
AUTO_BUDGET = 1024
AUTO_LINKS = 2**16  # With no weights named, it does not get a problem with more links.
MAX_SAMPLES = 100_000
_GATHERED = 64

Job = tuple[np.ndarray, Problem]  # Boards, and their rules.


class Verdicts(NamedTuple):
    """The answers to a batch of puzzles."""

    solution: np.ndarray  # uint8[n, cells], zeros where no board was found
    status: np.ndarray  # int[n], an index into STATUSES
    solver: np.ndarray  # int[n], an index into SOLVERS: what found the board, or gave up
    steps: np.ndarray  # int32[n]: the model's evaluations, or the search's guesses

    def tally(self) -> np.ndarray:
        """Counts the boards that each solver left in each status, as `int[solver, status]`."""
        pairs = self.solver * len(STATUSES) + self.status
        return np.bincount(pairs, minlength=len(SOLVERS) * len(STATUSES)).reshape(len(SOLVERS), -1)


@dataclasses.dataclass
class Solver:
    """One of `SOLVERS` with its limits. Call it on `uint8[n, cells]` boards and their problem."""

    name: str = "auto"
    weights: "str | Path | Model | None" = None  # None: the shipped ones
    budget: int | None = None  # Network evaluations per puzzle; None: the model's default
    max_guesses: int | None = None
    samples: int | None = None  # Different solutions to draw for each puzzle
    seed: int | None = None  # Of those draws

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in SOLVERS:
            raise InputError(f"solver must be one of {', '.join(SOLVERS)}, got {self.name!r}")
        self.is_patient = self.max_guesses is not None
        if self.max_guesses is None:
            self.max_guesses = MAX_GUIDED_GUESSES if self.name == "guided" else MAX_GUESSES
        contract.whole_number("max_guesses", self.max_guesses, least=0)
        if self.budget is not None:
            whole = isinstance(self.budget, numbers.Integral)
            if not whole or not 0 < self.budget <= MAX_BUDGET:
                raise InputError(
                    f"budget must be an integer from the decoder's window to {MAX_BUDGET}, "
                    f"got {self.budget!r}"
                )
        if self.samples is not None or self.seed is not None:
            samples = 1 if self.samples is None else self.samples
            self.samples = contract.whole_number("samples", samples, least=1, most=MAX_SAMPLES)
            self.seed = contract.whole_number(
                "seed", 0 if self.seed is None else self.seed, least=0
            )
            if self.name == "guided":
                raise InputError("guided search draws no samples; use auto, model or exact")
        if self.weights is not None and not hasattr(self.weights, "propose"):
            from rmdc.training import weights

            weights.located(self.weights)
        self.unasked = 0  # The puzzles that `auto` kept from the model.
        self._models: dict[str | Path, Model] = {}

    def model_for(self, problem: Problem) -> "Model":
        """Returns the model of the given weights, or else the shipped one for these rules."""
        source = self._weights_for(problem)
        if not isinstance(source, str | Path):
            return source
        if source not in self._models:
            from rmdc.boards import model

            self._models[source] = model.load(source)
        return self._models[source]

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
        if self.samples is not None:
            yield from map(self._sampled, pieces)
            return
        if self.name in ("auto", "model"):
            answer = self._auto_each if self.name == "auto" else self._propose_each
            for some in _gathered(pieces):
                yield from zip(some, answer([(b.boards, b.problem) for b in some]), strict=True)
            return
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
        """Returns the function that waits for exact search."""
        budget = self.max_guesses or 0
        finish = exact.start(boards, 2, problem=problem, budget=budget, patient=self.is_patient)

        def wait() -> Verdicts:
            verdicts = _counted(solved := finish(), "exact")
            # With steps left over, the search had a board and gave up on the proof alone.
            is_unproved = (solved.count == contract.OUT_OF_BUDGET) & (solved.guesses < budget)
            verdicts.status[is_unproved] = STATUSES.index("solved")
            return verdicts

        return wait

    def _exact(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        return self._start_search(boards, problem)()

    def _guided(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        solved = self.model_for(problem).guided(boards, problem, limit=2, budget=self.max_guesses)
        verdicts = _counted(solved, "guided")
        claimed = (np.asarray(solved.count) > 0) | verdicts.solution.any(axis=1)
        if not host.check(verdicts.solution, boards, problem=problem)[claimed].all():
            raise RuntimeError("guided search returned a board that breaks the rules or the clues")
        return verdicts

    def _propose(self, boards: np.ndarray, problem: Problem, seed: int | None = None) -> Verdicts:
        proposal = self.model_for(problem).propose(boards, problem, self._budget(problem), seed)
        return _checked(np.asarray(proposal.solution), np.asarray(proposal.steps), boards, problem)

    def _propose_each(self, jobs: Sequence[Job]) -> list[Verdicts]:
        """Several jobs are those of `_gathered`, and are decoded side by side."""
        if len(jobs) < 2:
            return [self._propose(*job) for job in jobs]
        puzzles, first = [Instance(problem, boards[0]) for boards, problem in jobs], jobs[0][1]
        found = self.model_for(first).decode_each(puzzles, self._budget(first))
        rows = zip(found.boards, found.spent, jobs, strict=True)
        return [_checked(board[None], spent[None], *job) for board, spent, job in rows]

    def _auto(self, boards: np.ndarray, problem: Problem) -> Verdicts:
        return self._auto_each([(boards, problem)])[0]

    def _auto_each(self, jobs: Sequence[Job]) -> list[Verdicts]:
        """Counts first, which spares the model hopeless boards. It sees only the clues."""
        counted, asked = [self._exact(*job) for job in jobs], []
        for (boards, problem), verdicts in zip(jobs, counted, strict=True):
            hopeful = np.flatnonzero(verdicts.status != STATUSES.index("none"))
            if not self._asks_model(problem):
                self.unasked += len(boards)
            elif len(hopeful):
                asked.append(((boards[hopeful], problem), verdicts, hopeful))
        proposals = self._propose_each([job for job, _, _ in asked])
        for (_, verdicts, hopeful), proposed in zip(asked, proposals, strict=True):
            found = proposed.status == STATUSES.index("solved")
            verdicts.solution[hopeful[found]] = proposed.solution[found]
            verdicts.solver[hopeful[found]] = proposed.solver[found]
            verdicts.steps[hopeful[found]] = proposed.steps[found]
        return counted

    def _sampled(self, batch: Batch) -> tuple[Batch, Verdicts]:
        """Gives each puzzle a row for each different solution, or one row if it has none."""
        boards, problem, seed = batch.boards, batch.problem, self.seed or 0
        is_alone = self.name == "model"
        first = self._propose(boards, problem, seed) if is_alone else self._exact(boards, problem)
        # The first two statuses are counts of solutions.
        needs = np.where(first.status < 2, first.status, self.samples or 1)
        drawn: list[sampling.Draws] = [{} for _ in boards]
        if is_alone or (self.name == "auto" and self._asks_model(problem)):
            propose = functools.partial(self._propose, problem=problem)
            drawn = sampling.by_model(boards, needs, seed, propose)
        elif self.name == "auto":
            self.unasked += len(boards)
        if not is_alone:
            for board, draws, need in zip(boards, drawn, needs, strict=True):
                sampling.top_up(draws, need, board, problem, seed, self.max_guesses or 0)
        rows = np.repeat(np.arange(len(boards)), [len(draws) or 1 for draws in drawn])
        verdicts = Verdicts(*(part[rows] for part in first))
        places = np.flatnonzero(np.array([bool(draws) for draws in drawn])[rows])
        found = (draw for draws in drawn for draw in draws.items())
        for at, (solution, (solver, steps)) in zip(places, found, strict=True):
            verdicts.solution[at] = np.frombuffer(solution, np.uint8)
            verdicts.solver[at], verdicts.steps[at] = SOLVERS.index(solver), steps
        if is_alone:
            verdicts.status[places] = STATUSES.index("solved")
        return batch.take(rows), verdicts

    def _weights_for(self, problem: Problem) -> "str | Path | Model":
        if self.weights is not None:
            return self.weights
        from rmdc.training import weights

        return weights.named()[shipped_weights_for(problem)]

    def _config(self, problem: Problem) -> Mapping[str, Any]:
        """The config of the weights, which is known without importing JAX."""
        from rmdc.training import weights

        source = self._weights_for(problem)
        if isinstance(source, str | Path):
            return _stored_config(*weights.stamped(source))
        return source.config

    def _asks_model(self, problem: Problem) -> bool:
        """Weights that name no problem are asked, and their loader says if they are no model's."""
        if self.weights is None:  # On the others, exact search is done before JAX has started.
            is_small = not problem.is_all_different and len(problem.table) <= AUTO_LINKS
            return is_small or canonical.same_rules(SUDOKU, problem)
        config = self._config(problem)
        data, network = config.get("data"), config.get("model")
        family = str(data.get("family", "")) if isinstance(data, Mapping) else ""
        if not family or (isinstance(network, Mapping) and network.get("by_kind")):
            return True
        try:
            own = problems.problem_named(family)
        except InputError:
            return not problem.is_all_different
        if problems.graphs_named(family):
            is_graph = problem.is_all_different and problem.groups.shape[-1] == 2
            return is_graph and problem.values == own.values
        return canonical.same_rules(own, problem)

    def _budget(self, problem: Problem) -> int | None:
        if self.name != "auto" or self.budget is not None:
            return self.budget
        decoder = self._config(problem)["decoder"]
        candidates = problem.cells * problem.values if problem.is_all_different else 729
        return min(decoder["budget"], max(AUTO_BUDGET * 729 // candidates, decoder["window"]))


def shipped_weights_for(problem: Problem) -> str:
    """Returns the name of the shipped weights that are the default for these rules.

    The Sudoku weights do better wherever each group holds every value, as a row does.
    """
    is_like_sudoku = problem.is_all_different and problem.values > 2  # Two would make it a graph.
    if is_like_sudoku and ((problem.groups >= 0).sum(-1) == problem.values).all():
        return "sudoku"
    return "rules"


def _gathered(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Puts puzzles that each have rules of their own into lists, and any other batch alone."""

    def is_alone(batch: Batch) -> bool:
        return len(batch.boards) > 1 or batch.problem.is_all_different

    for alone, run in itertools.groupby(batches, is_alone):
        while some := list(itertools.islice(run, 1 if alone else _GATHERED)):
            yield some


def _checked(
    solution: np.ndarray, steps: np.ndarray, boards: np.ndarray, problem: Problem
) -> Verdicts:
    solved = host.check(solution, boards, problem=problem)  # The model's word is not taken.
    return Verdicts(
        solution * solved[:, None],
        np.where(solved, STATUSES.index("solved"), STATUSES.index("unsolved")),
        np.full(len(boards), SOLVERS.index("model")),
        steps,
    )


@functools.lru_cache(maxsize=8)
def _stored_config(path: Location, _stamp: tuple[int | str, ...]) -> Mapping[str, Any]:
    from rmdc.training import weights

    return weights.read(path).config


def _counted(solved: contract.Solved, solver: str) -> Verdicts:
    count = np.asarray(solved.count)
    return Verdicts(
        np.asarray(solved.solution),
        np.where(count == contract.OUT_OF_BUDGET, STATUSES.index("out_of_budget"), count),
        np.full(len(count), SOLVERS.index(solver)),
        np.asarray(solved.guesses),
    )
