"""The puzzles, trajectories and states that a config's `data` section describes."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt8

from rmdc.boards import Boards
from rmdc.data_gen import canonical, families, generate, induction, problems, trajectories
from rmdc.data_gen.families import Examples
from rmdc.data_gen.randomness import Seeds, bits, fold_in, permutation
from rmdc.data_gen.trajectories import Trajectories
from rmdc.errors import InputError
from rmdc.evidence.report import Origin
from rmdc.kernels.problem import Problem, all_different
from rmdc.studies.ruler.settings import DataSettings, PuzzleSettings

VALIDATION_SIZE = 128  # The puzzles that `eval_every` scores.
# Two unrelated cells agree on one board in `values`. In this many boards for each value, they
# never do with a chance of about e**-20.
BOARDS_PER_VALUE = 20
# The sets of one split start this far apart in it, so that no puzzle is in two.
_STRETCH = 2**24
_ORDERS, _BATCHES, _CLUES, _PROBES = range(4)  # Streams of random numbers.

# The runs of a sweep, in one process, share their puzzles.
generated = functools.lru_cache(16)(generate.generate)


def induced(solutions: Boards, values: int) -> Problem:
    """Takes cells that never agree to be rivals, and a clique of rivals to be a group.

    The solutions are known to be right, and a rule that the others imply is found too.
    """
    if len(solutions) < BOARDS_PER_VALUE * values:
        raise InputError(
            f"inducing a rule on {values} values needs at least {BOARDS_PER_VALUE * values} "
            f"solved boards, got {len(solutions)}"
        )
    rivals = induction.agreements(solutions) == 0
    return all_different(solutions.shape[1], values, induction.cliques_over(rivals, within=rivals))


class Labelled(NamedTuple):
    boards: UInt8[Array, "board cell"]
    targets: Bool[Array, "board cell value"]
    rounds: Int32[Array, "board cell value"]  # Of singles, that it takes to know each bit.


class States(NamedTuple):
    """States of a set's puzzles, spread evenly over them."""

    puzzle: Int32[np.ndarray, " board"]
    solutions: Boards
    on_path: Boards  # In a random order.
    canonical: Boards  # As many moves into the canonical order.
    off_path: Boards


def seeds_for(seed: int | Array, stream: int, count: int) -> Seeds:
    return fold_in(jnp.array([seed, stream], jnp.uint32), jnp.arange(count))


def with_clues(examples: Examples, clues: int, seed: int) -> Examples:
    """Reveals random cells of each puzzle that has fewer than `clues`."""
    count, cells = examples.puzzles.shape
    order = np.asarray(permutation(seeds_for(seed, _CLUES, count), cells))
    is_shown = np.where(examples.puzzles > 0, -1, order).argsort(-1).argsort(-1) < clues
    return examples._replace(puzzles=np.where(is_shown, examples.solutions, examples.puzzles))


def states_of(examples: Examples, problem: Problem, count: int) -> States:
    """These depend on the puzzles alone, so every run is probed on the same ones."""
    puzzle = np.arange(count, dtype=np.int32) % len(examples.puzzles)
    puzzles, solutions = examples.puzzles[puzzle], examples.solutions[puzzle]
    return States(puzzle, solutions, *jax.device_get(_states(puzzles, solutions, problem)))


class Puzzles:
    """Generated puzzles with their two rules.

    `problem` is the true rule, which makes and judges. `known` is all that a network has: the
    groups of its block, and the rule that labels its training states.
    """

    def __init__(self, settings: PuzzleSettings) -> None:
        family = families.all_different_family(settings.family)
        if family.pose is not None:
            raise InputError(f"data.family={settings.family} has no single solution to a puzzle")
        self._family = family if settings.split_puzzles else family.split_by_solution
        self._settings, self.problem = settings, family.problem

    @functools.cached_property
    def known(self) -> Problem:
        rule, problem = self._settings.rule, self.problem
        if rule == "given":
            return problem
        if rule == "induced":  # From the trajectories' last states.
            with jax.ensure_compile_time_eval():  # A loss may be the first to ask.
                return induced(self.train_set.solutions, problem.values)
        return self.named(rule, "data.rule")

    def origin(self, examples: Examples, file: str = "") -> Origin:
        """Returns what a report needs to say whether these puzzles were trained on."""
        views = canonical.views(examples.puzzles, self.problem)
        return Origin(file or "generated", views, is_split_off=not file and self._family.holds_out)

    def named(self, name: str, field: str) -> Problem:
        """Another rule for the same boards."""
        rule = problems.problem_named(name)
        if (rule.cells, rule.values) != (self.problem.cells, self.problem.values):
            raise InputError(f"{field}={name} is for other boards than {self._family.name}'s")
        return rule

    def require_a_blank(self, clues: int, field: str) -> None:
        if clues >= self.problem.cells:
            raise InputError(f"{field} must be from 0 to {self.problem.cells - 1}, got {clues}")

    @property
    def train_set(self) -> Examples:
        return self.puzzles("train", self._settings.train_size)

    def puzzles(self, split: str, count: int, stretch: int = 0, climb: int = 0) -> Examples:
        return generated(
            self._family,
            self._settings.seed,
            split,
            count,
            start=stretch * _STRETCH,
            min_guesses=self._settings.min_guesses,
            climb=climb,
        )


class Data(Puzzles):
    """A ruler's training states and held-out sets."""

    _settings: DataSettings

    def held_out(self, name: str, count: int) -> Examples:
        """Returns one of the sets in `eval.parts`, or the puzzles that calibrate a threshold."""
        settings = self._settings
        if name == "weak":
            return with_clues(self.puzzles("test", count, 1), settings.weak_clues, settings.seed)
        if name == "target":
            return self.puzzles("test", count, 2, settings.target_climb)
        if name == "calibration":
            return self.puzzles("validation", count, 1)
        return self.puzzles(name, count)

    def batch(self, seed: int, step: int, size: int) -> Labelled:
        settings = self._settings
        wrong = round(settings.off_path_share * size)
        return _batch(self._trajectories, self.known, seed, step, size, wrong, settings.target)

    @functools.cached_property
    def _trajectories(self) -> Trajectories:
        """Every order of every training puzzle."""
        settings, (puzzles, solutions, _) = self._settings, self.train_set
        if not settings.orders:
            return _solve_in_order(puzzles, solutions, self.problem)
        seeds = seeds_for(settings.seed, _ORDERS, len(puzzles))
        each = [
            _solve_in_order(puzzles, solutions, self.problem, fold_in(seeds, order))
            for order in range(settings.orders)
        ]
        return jax.tree.map(lambda *parts: jnp.concatenate(parts), *each)


_solve_in_order = jax.jit(trajectories.solve_in_order)


@functools.partial(jax.jit, static_argnums=(4, 5, 6))
def _batch(
    every: Trajectories, problem: Problem, seed: int, step: int, size: int, wrong: int, target: str
) -> Labelled:
    seeds = fold_in(seeds_for(seed, _BATCHES, size), step)
    rows = bits(seeds, 1)[:, 0] % len(every.solutions)
    drawn = jax.tree.map(lambda leaf: leaf[rows], every)
    boards = trajectories.on_path(fold_in(seeds, 0), drawn)
    if wrong:
        off_path = trajectories.off_path(fold_in(seeds, 1), drawn, problem)
        boards = boards.at[:wrong].set(off_path[:wrong])
    targets = trajectories.legal_sets(boards, problem, target)
    return Labelled(boards, targets, ~targets * trajectories.rounds_survived(boards, problem))


@jax.jit
def _states(
    puzzles: trajectories.Boards, solutions: trajectories.Boards, problem: Problem
) -> tuple[Array, Array, Array]:
    seeds = seeds_for(0, _PROBES, len(puzzles))
    shuffled = trajectories.solve_in_order(puzzles, solutions, problem, fold_in(seeds, 0))
    canonical = trajectories.solve_in_order(puzzles, solutions, problem)
    return (
        trajectories.on_path(fold_in(seeds, 1), shuffled),
        trajectories.on_path(fold_in(seeds, 1), canonical),
        trajectories.off_path(fold_in(seeds, 2), shuffled, problem),
    )
