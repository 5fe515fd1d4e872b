"""The examples of a run whose puzzles each bring their own rules, or come from several families."""

import functools
import hashlib
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt64

from rmdc.data_gen import canonical, families, generate, instances, problems, reading, stated
from rmdc.data_gen.families import Examples
from rmdc.data_gen.instances import Instance, evenly_spaced
from rmdc.errors import InputError
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Origin
from rmdc.kernels import buckets, exact, host
from rmdc.kernels.problem import Problem
from rmdc.progress import Lines
from rmdc.studies.sudoku import sources
from rmdc.studies.sudoku.settings import DataSettings
from rmdc.training import sharding

_log = logging.getLogger(__name__)


class Stated(NamedTuple):
    """A set to score."""

    instances: list[Instance]
    families: list[str]  # Each puzzle's, as a part of a metric's name.
    source: str

    @property
    def sha256(self) -> str:
        """The hash of the rules and the clues."""
        return _sha256(self.instances)

    @property
    def origin(self) -> Origin:
        """What a report needs to say whether these were trained on."""
        return Origin(self.source, _views(self.instances))

    def sample(self, size: int | None) -> "Stated":
        """Returns evenly spaced puzzles."""
        rows = evenly_spaced(len(self.instances), size)
        return self._replace(
            instances=[self.instances[row] for row in rows],
            families=[self.families[row] for row in rows],
        )


def names_in(family: str) -> list[str]:
    """Splits "killer + sat" into its families. One that is named twice is drawn twice as often."""
    names = [family] if os.path.lexists(family) else family.split("+")
    return [name.strip() for name in names if name.strip()]


def describes(settings: DataSettings) -> bool:
    """Returns whether a config's data is of this kind, and not all-different boards."""
    if not has_one_shape(settings):
        return True
    return not problems.problem_named(settings.family).is_all_different


def has_one_shape(settings: DataSettings) -> bool:
    """Returns whether all of a config's puzzles have the size of one problem."""
    is_one = len(names_in(settings.family)) == 1 and not stated.family_named(settings.family)
    specs = (settings.train_from, settings.validation_from, settings.test_from)
    return is_one and not settings.unseen and not any(map(_brings_rules, specs))


def _brings_rules(spec: str) -> bool:
    return bool(spec) and reading.states_rules(Path(spec).expanduser())


def of_batches(batches: Iterable[reading.Batch], source: str) -> Stated:
    """Returns what was read from a file as a set to score."""
    found = [instance for batch in batches for instance in batch.instances()]
    return Stated(found, [""] * len(found), source)


class _Example(NamedTuple):
    """All that training needs of an instance, whose stated rules would take most of the memory."""

    problem: Problem  # Its hidden cells are ordinary ones here.
    puzzle: np.ndarray
    solution: np.ndarray
    fingerprint: np.uint64


class StatedData:
    """The training batches and the held-out sets of one run. `data.Data` has the arguments."""

    has_one_solution = False

    def __init__(
        self, settings: DataSettings, seed: int, batch_size: int, held_out_sizes: Mapping[str, int]
    ) -> None:
        self._settings, self._seed, self._batch_size = settings, seed, batch_size
        self._names, self._held_out_sizes = names_in(settings.family), held_out_sizes
        for name in (*self._names, *names_in(settings.unseen)):
            stated.family_named(name) or problems.problem_named(name)  # A fault shows at once.
        if not self._names or not (settings.train_size or settings.train_from):
            raise InputError("these rules need a data.family, and a data.train_size above 0")
        self.held_out = functools.cache(self._held_out)

    @functools.cached_property
    def problem(self) -> Problem:
        """The shape that every training example is padded to."""
        return self._bucket.template()

    def train_sha256(self) -> str:
        """Returns the hash of the training set."""
        return _sha256(example for part in self._parts.values() for example in part)

    def seen(self) -> UInt64[np.ndarray, " example"]:
        """Returns the fingerprints of all that the run trains on."""
        return np.array([each.fingerprint for part in self._parts.values() for each in part])

    def batch(self, step: int) -> Examples:
        """Draws a family for each row, and then one of its examples."""
        rng, bucket = np.random.PCG64([self._seed, step]), self._bucket
        parts = [self._parts[name] for name in self._names if name in self._parts]
        parts, rows = parts or [*self._parts.values()], []
        words = rng.random_raw(
            (self._batch_size, 2)
        ).tolist()  # Unlike `integers`, these are fixed.
        for first, second in (words[row] for row in sharding.own_rows(self._batch_size)):
            part = parts[first % len(parts)]
            problem, *boards, _ = part[second % len(part)]
            wide = [buckets.padded_board(board, problem.cells, bucket.cells) for board in boards]
            rows.append((*wide, buckets.padded_table(problem, bucket)))
        return sharding.from_own_rows(Examples(*map(np.stack, zip(*rows, strict=True))))

    @functools.cached_property
    def _bucket(self) -> buckets.Bucket:
        """A network for one size must meet the same shape in training as when it decodes."""
        found = (example.problem for part in self._parts.values() for example in part)
        return buckets.bucket_of(found, is_tight=not has_one_shape(self._settings))

    @functools.cached_property
    def _parts(self) -> dict[str, list[_Example]]:
        settings, parts = self._settings, {}
        if spec := settings.train_from:
            parts[spec] = [
                _solved(each, spec, at) for at, each in enumerate(self._read(spec).instances, 1)
            ]
            _log.info("Read %s training puzzles from %s.", f"{len(parts[spec]):,}", spec)
        for name in () if spec else dict.fromkeys(self._names):
            lines, parts[name] = Lines(f"generating {name}", settings.train_size), []
            for instance in self._generated(name, "train", settings.train_size):
                parts[name].append(_example(instance))
                lines.reach(len(parts[name]))
        for split in self._held_out_sizes:
            if spec or getattr(settings, f"{split}_from"):
                parts = self._kept_apart(parts, split)
        return parts

    def _held_out(self, split: str) -> Stated:
        settings = self._settings
        if spec := getattr(settings, f"{split}_from"):
            return self._read(spec)
        names = dict.fromkeys([*self._names, *names_in(settings.unseen)])
        count = self._held_out_sizes.get(split, 1000)
        found = [each for name in names for each in self._generated(name, split, count)]
        labels = [re.sub(r"\W+", "_", name) for name in names for _ in range(count)]
        source = f"generated, unlike {settings.train_from}" if settings.train_from else "generated"
        return Stated(found, labels, source)

    def _generated(self, name: str, split: str, count: int) -> Iterator[Instance]:
        settings = self._settings
        if own := stated.family_named(name):
            yield from stated.instances(own, settings.seed, split, count)
            return
        family = families.family(name)
        filters = {"min_guesses": settings.min_guesses, "climb": settings.climb}
        options: dict[str, Any] = filters if split == "train" and family.pose is None else {}
        for chunk in generate.stream(family, settings.seed, split, count, **options):
            problem = family.problem.with_groups(chunk.groups)
            yield from instances.of_boards(chunk.puzzles, problem, chunk.solutions)

    def _read(self, spec: str) -> Stated:
        """A file of plain boards follows the rules of `data.family`."""
        is_plain = not _brings_rules(spec) and len(self._names) == 1
        rules = self._names[0] if is_plain and not stated.family_named(self._names[0]) else None
        return of_batches(
            reading.read_puzzles(Path(spec).expanduser(), rules, solutions=False), spec
        )

    def _kept_apart(
        self, parts: dict[str, list[_Example]], split: str
    ) -> dict[str, list[_Example]]:
        views = self.held_out(split).origin.fingerprints
        trained = np.array([each.fingerprint for part in parts.values() for each in part])
        if not sources.drops_overlap(self._settings, split, np.isin(views, trained).any(-1)):
            return parts
        held_out = set(views.ravel())
        kept = {k: [e for e in part if e.fingerprint not in held_out] for k, part in parts.items()}
        sources.report_dropped(split, len(trained), sum(map(len, kept.values())))
        return {name: part for name, part in kept.items() if part}


def _solved(instance: Instance, spec: str, number: int) -> _Example:
    """No solution is taken on trust."""
    found = exact.solve(instance.puzzle[None], 1, problem=instance.problem).solution[0]
    if not found.all():
        name = f" ({instance.name})" if instance.name else ""
        raise InputError(
            f"{spec}, puzzle {number}{name}: found no valid solution to train on. Remove it."
        )
    return _example(instance._replace(solution=found))


def _example(instance: Instance) -> _Example:
    problem, puzzle, solution, _ = instance
    assert solution is not None
    if problem.hidden:
        hidden = (0, problem.hidden)
        problem = Problem(problem.groups, problem.cells + problem.hidden, problem.values)
        puzzle = np.pad(puzzle, hidden)
        solution = host.solve(np.pad(solution, hidden), 1, problem=problem).solution
    bare = problem.with_groups(problem.groups if problem.rules else None)
    return _Example(bare, puzzle, solution, _views([instance])[0, 0])


def _views(found: Sequence[Instance]) -> UInt64[np.ndarray, "example 2"]:
    """All-different boards keep the fingerprints that every run stores for them."""

    def of(each: Instance) -> np.ndarray:
        if each.problem.is_all_different:
            return np.resize(canonical.views(each.puzzle[None], each.problem), 2)
        return np.full(2, stated.fingerprint(each), np.uint64)

    return np.stack([of(each) for each in found])


def _sha256(found: Iterable[Instance | _Example]) -> str:
    digest = hashlib.sha256()
    for problem, puzzle, *_ in found:
        arrays = {"groups": problem.table, "puzzle": puzzle, "values": np.int32(problem.values)}
        digest.update(arrays_sha256(arrays).encode())
    return digest.hexdigest()
