"""Families of examples: a problem, and how to draw its solutions and puzzles."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt8, UInt32

from rmdc.data_gen import problems, splits
from rmdc.data_gen.randomness import Seeds, bits, fold_in, permutation
from rmdc.errors import InputError
from rmdc.evidence.hashes import arrays_sha256
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem, is_sudoku

Boards = UInt8[Array, "n cells"]

# Guesses allowed to prove one removal safe. A clue whose proof runs out stays.
REMOVAL_BUDGET = 64
# Smaller boards have too few essentially different solutions to split: 6x6 Sudoku has 49.
_SMALLEST_SIDE_FOR_RECTANGLES = 8
# Those are split by their puzzles too. Still smaller ones have too few of these.
_SPLIT_BY_PUZZLE = range(5, _SMALLEST_SIDE_FOR_RECTANGLES)


class Examples(NamedTuple):
    """Puzzles with a solution each: JAX arrays from `examples`, NumPy arrays from `generate`."""

    puzzles: Any  # uint8[n, cells], 0 for a blank
    solutions: Any  # uint8[n, cells]
    groups: Any = None  # int32[n, group, member] where each example has its own

    @property
    def sha256(self) -> str:
        """The hash of the arrays that these examples have."""
        return arrays_sha256({k: v for k, v in self._asdict().items() if v is not None})


@dataclasses.dataclass(frozen=True, eq=False)
class Family:
    """A problem and its generator. `Family(name, problem)` makes puzzles with one solution.

    `plant` and `pose` replace the two halves of that. Each is jittable, and row i of its result
    depends on row i of its arguments alone. `implementation` names the verifier's back end.

    Attributes:
      plant: `(seeds, implementation)` -> solutions, a blank board where it failed.
      pose: `(seeds, solutions, implementation)` -> `Examples`.
      fingerprint: Solutions with the same fingerprint share a split. With None, the splits are
        independent samples that may overlap: for problems that have only a few solutions.
      budget: The guesses that proving one removal safe may take; None for minimal puzzles.
      puzzle_fingerprint: If there is one, puzzles with the same value of it share a split too.
    """

    name: str
    problem: Problem
    plant: Callable[[Seeds, str | None], Boards] | None = None
    pose: Callable[[Seeds, Boards, str | None], Examples] | None = None
    fingerprint: Callable[[Boards], UInt32[Array, " n"]] | None = splits.partition_fingerprint
    budget: int | None = REMOVAL_BUDGET
    puzzle_fingerprint: Callable[[Boards], UInt32[Array, " n"]] | None = None

    def __post_init__(self) -> None:
        # Relabelling is no symmetry of other rules, and would put all permutations in one split.
        if self.fingerprint is splits.partition_fingerprint and not self.problem.is_all_different:
            vars(self).update(fingerprint=splits.board_fingerprint)

    @functools.cached_property
    def split_by_solution(self) -> "Family":
        """The same family without its `puzzle_fingerprint`."""
        is_same = self.puzzle_fingerprint is None
        return self if is_same else dataclasses.replace(self, puzzle_fingerprint=None)

    @property
    def holds_out(self) -> bool:
        """Whether no puzzle of one split is a symmetric image of one in another."""
        if self.fingerprint is splits.partition_fingerprint and is_sudoku(self.problem):
            return self.puzzle_fingerprint is not None
        return self.fingerprint is not None

    def draw_solutions(self, seeds: Seeds, implementation: str | None = None) -> Boards:
        """Returns a full board for each seed, or a blank one where the search failed."""
        if self.plant is not None:
            return self.plant(seeds, implementation)
        return ops.fill(seeds, problem=self.problem, implementation=implementation)

    def draw_puzzles(
        self, seeds: Seeds, solutions: Boards, implementation: str | None = None
    ) -> Examples:
        """Returns a puzzle for each of the solutions."""
        if self.pose is not None:
            return self.pose(seeds, solutions, implementation)
        order = permutation(seeds, self.problem.cells)
        return Examples(self.minimise(solutions, order, implementation), solutions)

    def minimise(self, boards: Boards, order: Array, implementation: str | None) -> Boards:
        """Removes clues in `order`, as long as each board provably keeps one solution."""
        return ops.minimise(
            boards, order, budget=self.budget, problem=self.problem, implementation=implementation
        )


@functools.cache
def family(name: str) -> Family:
    """Returns the family of a name that `problems.problem_named` knows.

    >>> family("latin12").problem.cells
    144
    """
    problem = problems.problem_named(name)
    if problems.is_file(name):
        return Family(name, problem)
    if graphs := problems.graphs_named(name):
        plant, pose = functools.partial(_colour, graphs), functools.partial(_connect, graphs)
        return Family(name, problem, plant, pose)
    if ":" in name:
        own = problems.imported(name)
        return own if isinstance(own, Family) else Family(name, problem)
    return square_family(name, problem)


def all_different_family(name: str) -> Family:
    """Returns the `family` of a name, for a study that knows no other rules than all-different."""
    if not (found := family(name)).problem.is_all_different:
        raise InputError(f"this study takes all-different rules alone, and {name} has others")
    return found


def square_family(name: str, problem: Problem) -> Family:
    """Returns the family of a problem whose solutions are Latin squares, such as any jigsaw."""
    is_large = problem.values >= _SMALLEST_SIDE_FOR_RECTANGLES
    splits_puzzles = problem.values in _SPLIT_BY_PUZZLE
    return Family(
        name,
        problem,
        fingerprint=splits.rectangle_fingerprint if is_large else splits.partition_fingerprint,
        budget=None if problem.values <= 9 else REMOVAL_BUDGET,
        puzzle_fingerprint=splits.puzzle_fingerprint if splits_puzzles else None,
    )


def _colour(graphs: problems.Graphs, seeds: Seeds, implementation: str | None) -> Boards:
    """Colourings with classes as equal as can be, which a node's degree does not give away."""
    return (permutation(seeds, graphs.nodes) % graphs.colours + 1).astype(jnp.uint8)


def _connect(
    graphs: problems.Graphs, seeds: Seeds, solutions: Boards, implementation: str | None
) -> Examples:
    """Uniform graphs among those that `solutions` colour properly, their edges in random order."""
    pairs = np.stack(np.triu_indices(graphs.nodes, k=1), axis=-1).astype(np.int32)
    is_allowed = solutions[:, pairs[:, 0]] != solutions[:, pairs[:, 1]]
    keys = jnp.where(is_allowed, bits(fold_in(seeds, 0), len(pairs)) >> 1, np.uint32(1 << 31))
    chosen = jnp.argsort(keys, stable=True)[:, : graphs.edges]
    is_clue = permutation(fold_in(seeds, 1), graphs.nodes) < graphs.clues
    return Examples(jnp.where(is_clue, solutions, 0), solutions, jnp.asarray(pairs)[chosen])
