"""The examples that a config's `data` section describes."""

import functools
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int32, PRNGKeyArray, UInt32, UInt64

from rmdc import chunks
from rmdc.boards import Boards
from rmdc.data_gen import canonical, families, generate, reading, symmetries
from rmdc.data_gen.families import Examples
from rmdc.data_gen.instances import evenly_spaced
from rmdc.errors import InputError
from rmdc.evidence.report import Origin
from rmdc.kernels import exact
from rmdc.kernels.problem import Problem
from rmdc.studies.sudoku import sources
from rmdc.studies.sudoku.settings import DataSettings
from rmdc.training import sharding

# Batches generated afresh are made once more for their fingerprints, up to this many cells.
MOST_CELLS_AFRESH = 81 * 2**20
# Keeps the draw of a batch apart from the key that the trainer gives the loss at the same step.
_BATCH_STREAM = 2**32 - 1
_log = logging.getLogger(__name__)


class Puzzles(NamedTuple):
    """A set to score."""

    boards: Boards
    solutions: Boards  # Zeros where none is known.
    problem: Problem  # With each board's own groups, if they differ.
    source: str
    is_split_off: bool = False

    @property
    def unsolved(self) -> Examples:
        """The boards, with their own groups if they have any."""
        groups = self.problem.groups
        return Examples(self.boards, None, groups if groups.ndim == 3 else None)

    @property
    def sha256(self) -> str:
        """The hash of the unsolved boards."""
        return self.unsolved.sha256

    @property
    def origin(self) -> Origin:
        """What a report needs to say whether these were trained on."""
        return Origin(self.source, canonical.views(self.boards, self.problem), self.is_split_off)

    def sample(self, size: int | None) -> "Puzzles":
        """Returns evenly spaced puzzles."""
        rows, groups = evenly_spaced(len(self.boards), size), self.problem.groups
        problem = self.problem.with_groups(groups[rows] if groups.ndim == 3 else None)
        return self._replace(
            boards=self.boards[rows], solutions=self.solutions[rows], problem=problem
        )


def of_file(
    path: str, problem: str | None = None, regions: str | None = None, colours: int | None = None
) -> Puzzles:
    """Reads puzzles to score. Their solutions are the verifier's, so a file's cannot mislead."""
    rules = reading.chosen_problem(problem, regions, colours)
    return of_batch(reading.read_all(path, rules, colours=colours, solutions=False), path)


def of_batch(batch: reading.Batch, path: str) -> Puzzles:
    """Returns what was read from a file as a set to score."""
    solved = exact.solve(batch.boards, 1, problem=batch.problem)
    return Puzzles(batch.boards, solved.solution, batch.problem, path)


@functools.lru_cache(maxsize=1)
def _generated_set(family: families.Family, seed: int, size: int, **recipe: Any) -> Examples:
    """Registering a sweep's gates hashes this for every run, and most runs share it."""
    return generate.generate(family, seed, "train", size, **recipe)


class Data:
    """The training batches and the held-out sets of one run.

    Args:
      settings: The config's `data` section.
      seed: The run's seed, which chooses each step's batch.
      batch_size: The examples in a batch.
      held_out_sizes: The splits that will be scored, which training must stay clear of.
      steps: The steps of the run.
      checks_generated: Whether generated puzzles are looked for in the other splits, as a user's
        always are.
    """

    def __init__(
        self,
        settings: DataSettings,
        seed: int,
        batch_size: int,
        held_out_sizes: Mapping[str, int],
        steps: int,
        checks_generated: bool = False,
    ) -> None:
        if settings.unseen:
            raise InputError("data.unseen is for the main task, whose families may differ in size")
        family = families.all_different_family(settings.family)
        self.family = family if settings.split_puzzles else family.split_by_solution
        self.problem = family.problem
        self._settings, self._seed, self._batch_size = settings, seed, batch_size
        self._held_out_sizes, self._steps = held_out_sizes, steps
        self._implementation = settings.implementation.replace("auto", "") or None
        self._draw = jax.jit(self._batch, static_argnames="own")
        self._checks_generated = checks_generated
        self.held_out = functools.cache(self._held_out)

    def _held_out(self, split: str) -> Puzzles:
        """Returns all of a user's source, or generated puzzles that no difficulty has filtered."""
        settings = self._settings
        if spec := getattr(settings, f"{split}_from"):
            found = sources.load(spec, split, self.family).examples
        else:
            count = self._held_out_sizes.get(split, 1000)
            found = generate.generate(
                self.family, settings.seed, split, count, implementation=self._implementation
            )
        problem = self.family.problem.with_groups(found.groups)
        if spec:
            return Puzzles(found.puzzles, found.solutions, problem, spec)
        source = f"generated, unlike {settings.train_from}" if settings.train_from else "generated"
        is_split_off = self.family.holds_out and not settings.train_from
        return Puzzles(found.puzzles, found.solutions, problem, source, is_split_off)

    def train_sha256(self) -> str | None:
        """Returns the hash of the training set, or None if every batch is generated afresh."""
        return self.train_set and self.train_set.sha256

    def seen(self) -> UInt64[np.ndarray, " example"] | None:
        """Returns the fingerprints of all that the run trains on, unless those are too many."""
        if self.train_set is not None:
            return self._fingerprints(self.train_set)
        count = self._steps * self._batch_size
        if count * self.family.problem.cells > MOST_CELLS_AFRESH:
            return None
        if not count:
            return np.zeros(0, np.uint64)
        keys = jax.vmap(self._keys, (None, 0))(self._key, jnp.arange(1, self._steps + 1))
        indices = np.asarray(jax.vmap(self._indices)(keys[:, 0])).ravel()
        draw = jax.jit(self._generated)
        seen = chunks.mapped(
            lambda rows, _: self._fingerprints(draw(rows)), indices, min(count, 1024)
        )
        for split in self._checked_splits():
            is_seen = np.isin(self.held_out(split).origin.fingerprints, seen).any(-1)
            if is_seen.any() and self._settings.overlap != "allow":
                raise InputError(
                    f"{is_seen.sum():,} of the {is_seen.size:,} {split} puzzles are also in the "
                    "batches that this run would generate. With --config.data.train_size=N, "
                    "--config.data.overlap=drop trains without them; --config.data.overlap=allow "
                    "keeps them."
                )
        return seen

    @functools.cached_property
    def train_set(self) -> Examples | None:
        """The fixed training set, or None if every batch is generated afresh."""
        settings, examples = self._settings, None
        if settings.train_from:
            examples = self._own_train.examples
        elif settings.train_size:
            examples = _generated_set(
                self.family, settings.seed, settings.train_size, **self._recipe
            )
        for split in self._checked_splits():
            held_out = self.held_out(split)  # A bad source fails before the training.
            examples = examples and self._kept_apart(examples, held_out.unsolved, split)
        return examples

    @property
    def has_one_solution(self) -> bool:
        """Whether every training puzzle has."""
        if self._settings.train_from:
            return bool(self._own_train.has_one_solution.all())
        return self.family.pose is None

    def batch(self, step: int) -> Examples:
        """Each process makes only its own rows, and together they are one process's batch."""
        own = sharding.own_rows(self._batch_size)
        return sharding.from_own_rows(self._draw(*self._on_device, step, own))

    @property
    def _recipe(self) -> dict[str, Any]:
        difficulty = {"min_guesses": self._settings.min_guesses, "climb": self._settings.climb}
        return {"implementation": self._implementation, **difficulty}

    @property
    def _key(self) -> PRNGKeyArray:
        return jax.random.fold_in(jax.random.key(self._seed), _BATCH_STREAM)

    @functools.cached_property
    def _on_device(self) -> tuple[Examples | None, PRNGKeyArray]:
        return jax.device_put(self.train_set), self._key

    def _checked_splits(self) -> list[str]:
        is_always = self._settings.train_from or self._checks_generated
        splits = self._held_out_sizes
        return [split for split in splits if is_always or getattr(self._settings, f"{split}_from")]

    def _fingerprints(self, examples: Examples) -> UInt64[np.ndarray, " example"]:
        problem = self.family.problem.with_groups(examples.groups)
        return canonical.fingerprints(np.asarray(examples.puzzles), problem)

    @functools.cached_property
    def _own_train(self) -> sources.Loaded:
        spec = self._settings.train_from
        loaded = sources.load(spec, "train", self.family)
        if (is_unsolved := ~loaded.examples.solutions.all(-1)).any():
            raise InputError(
                f"{spec}, {loaded.unit} {loaded.numbers[is_unsolved.argmax()]}: found no valid "
                f"solution to train on ({is_unsolved.sum():,} such in all). Remove those puzzles."
            )
        _log.info("Read %s training puzzles from %s.", f"{len(is_unsolved):,}", spec)
        return loaded

    def _kept_apart(self, train: Examples, held_out: Examples, split: str) -> Examples:
        settings, problem = self._settings, self.family.problem
        rows = sources.found_in(held_out, train, problem)
        is_seen, where = rows >= 0, ""
        if settings.train_from and is_seen.any():
            own = self._own_train
            where = f", as on {own.unit} {own.numbers[rows[is_seen].min()]}"
        if not sources.drops_overlap(settings, split, is_seen, where):
            return train
        seen = jax.tree.map(lambda leaf: leaf[is_seen], held_out)
        is_kept = sources.found_in(train, seen, problem) < 0
        sources.report_dropped(split, len(is_kept), int(is_kept.sum()))
        return jax.tree.map(lambda leaf: leaf[is_kept], train)

    def _keys(self, key: PRNGKeyArray, step: Int32[Array, ""]) -> PRNGKeyArray:
        """Returns a step's two keys: for its rows, and for their symmetries."""
        return jax.random.split(jax.random.fold_in(key, step))

    def _indices(self, key: PRNGKeyArray) -> UInt32[Array, " batch"]:
        return jax.random.bits(key, (self._batch_size,), jnp.uint32)

    def _generated(self, indices: UInt32[Array, " batch"]) -> Examples:
        return generate.examples(self.family, self._settings.seed, "train", indices, **self._recipe)

    def _batch(
        self, train_set: Examples | None, key: PRNGKeyArray, step: Int32[Array, ""], own: range
    ) -> Examples:
        size, part = self._batch_size, slice(own.start, own.stop)
        rows_key, symmetry_key = self._keys(key, step)
        if train_set is None:
            examples = self._generated(self._indices(rows_key)[part])
        else:
            rows = jax.random.randint(rows_key, (size,), 0, len(train_set.puzzles))[part]
            examples = jax.tree.map(lambda leaf: leaf[rows], train_set)
        if not self._settings.augment:
            return examples
        puzzles, solutions = jax.vmap(symmetries.augment, (0, None, 0, 0))(
            jax.random.split(symmetry_key, size)[part],
            self.family.problem,
            examples.puzzles,
            examples.solutions,
        )
        return examples._replace(puzzles=puzzles, solutions=solutions)
