"""A user's own puzzles, from a file or from TFDS, and their overlap with other puzzles."""

import contextlib
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rmdc.data_gen import canonical, problems, reading
from rmdc.data_gen.families import Examples, Family
from rmdc.errors import InputError
from rmdc.kernels import exact, host
from rmdc.kernels.contract import MAX_GUESSES, OUT_OF_BUDGET
from rmdc.kernels.problem import Problem
from rmdc.studies.sudoku.settings import DataSettings

_TFDS = "tfds:"
_CHUNK = 1 << 16
_log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    examples: Examples  # With a blank board where the verifier found no solution.
    has_one_solution: np.ndarray  # bool[n]
    numbers: np.ndarray  # Of each puzzle's line or record, from 1.
    unit: str


def load(spec: str, split: str, family: Family) -> Loaded:
    """`spec` is a file or "tfds:NAME[@SPLIT]". No solution is taken on trust."""
    problem, has_graphs = family.problem, bool(problems.graphs_named(family.name))
    if spec.startswith(_TFDS):
        from rmdc.data_gen import tfds_sets

        name, _, own_split = spec.removeprefix(_TFDS).partition("@")
        given = tfds_sets.read(name, own_split or split, problem)
        numbers, unit = np.arange(1, len(given.puzzles) + 1), "record"
    else:
        batch = _read(Path(spec).expanduser(), family)
        given, numbers, unit = Examples(batch.boards, None), batch.lines, "line"
    if has_graphs and given.groups is None:
        raise InputError(f"{spec} has no graphs: {family.name} reads TFDS sets that have groups")
    if given.groups is not None:
        if given.groups.min() < 0 or given.groups.max() >= problem.cells:
            raise InputError(f"{spec} has groups with a cell outside 0 to {problem.cells - 1}")
        own = problem.with_groups(given.groups)
        is_right = host.check(given.solutions, given.puzzles, problem=own)
        examples = given._replace(solutions=given.solutions * is_right[:, None])
        return Loaded(examples, np.zeros(len(numbers), bool), numbers, unit)
    solved = host.solve(given.puzzles, 2, problem=problem, budget=MAX_GUESSES)
    # Clause learning comes last, so that no training set depends on it unless it must.
    is_left = (solved.count == OUT_OF_BUDGET) & ~solved.solution.any(-1)
    solved.solution[is_left] = exact.solve(given.puzzles[is_left], 1, problem=problem).solution
    return Loaded(given._replace(solutions=solved.solution), solved.count == 1, numbers, unit)


def _read(path: Path, family: Family) -> reading.Batch:
    """An error names `data.family` where the file is sound, but holds other boards."""
    if path.suffix.lower() == ".col":
        raise InputError(
            f"{path} is one graph, and training needs many puzzles. Set data.family=colouring to "
            "train on generated graphs, and score this one with `rmdc eval --data`."
        )
    try:
        return reading.read_all(path, family.problem, solutions=False)
    except InputError:
        side = family.problem.values
        with contextlib.suppress(InputError):
            side = next(iter(reading.read_puzzles(path, solutions=False))).problem.values
        if side == family.problem.values:
            raise
    raise InputError(
        f"{path} holds {side}x{side} boards, and data.family is {family.name}. For Sudoku of that "
        f"size, set --config.data.family=sudoku{side if side != 9 else ''}."
    )


def drops_overlap(settings: DataSettings, split: str, is_seen: Any, where: str = "") -> bool:
    """Follows `data.overlap` for the held-out puzzles that are also in the training set."""
    if not is_seen.any():
        return False
    origin = settings.train_from or "the generated training set"
    finding = (
        f"{is_seen.sum():,} of the {len(is_seen):,} {split} puzzles are also in {origin}, "
        "as they are or up to symmetry"
    )
    if settings.overlap == "refuse":
        raise InputError(
            f"{finding}{where}. --config.data.overlap=drop trains without them; "
            "--config.data.overlap=allow keeps them."
        )
    allows = settings.overlap == "allow"
    _log.warning("%s%s.", finding, ", so that score is not a held-out one" * allows)
    return not allows


def report_dropped(split: str, before: int, after: int) -> None:
    """Says how many training puzzles went, and refuses to go on without any."""
    if not after:
        raise InputError(f"dropping the {split} puzzles leaves nothing to train on")
    _log.warning("Dropped %d training puzzles.", before - after)


def found_in(wanted: Examples, others: Examples, problem: Problem) -> np.ndarray:
    """For each wanted puzzle, a row of `others` that is the same up to symmetry, or -1."""
    if wanted.groups is not None:

        def keys(examples: Examples) -> list[bytes]:
            pairs = zip(examples.puzzles, examples.groups.astype(np.int32), strict=True)
            return [puzzle.tobytes() + groups.tobytes() for puzzle, groups in pairs]

        rows = {key: row for row, key in enumerate(keys(others))}
        return np.array([rows.get(key, -1) for key in keys(wanted)])
    numbered = [(others.puzzles, np.arange(1, len(others.puzzles) + 1))]
    chunks = np.split(wanted.puzzles, range(_CHUNK, len(wanted.puzzles), _CHUNK))
    return np.concatenate([canonical.overlap(c, numbered, problem).lines for c in chunks]) - 1
