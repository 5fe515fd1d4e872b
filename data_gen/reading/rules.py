"""The problem that a user chose with --problem, --regions or --colours."""

import functools
import logging
import math
import numbers
import os
import re
from collections.abc import Iterator
from pathlib import Path

from rmdc import storage
from rmdc.data_gen import problems
from rmdc.data_gen.reading import cells, cpmpy_models, formulas, graphs, stated
from rmdc.data_gen.reading.batch import Batch, are_same
from rmdc.data_gen.reading.source import Source, open_source
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem, all_different

ANY_GRAPH = all_different(1, 1, [])  # Stands for "colouring", where the source brings the graph.


def chosen_problem(
    problem: str | Problem | None,
    regions: str | os.PathLike[str] | None = None,
    colours: int | None = None,
) -> Problem | None:
    """Returns the rules that a name, a file or a region map gives, or else None."""
    if cpmpy_models.is_model(problem):
        problem = cpmpy_models.from_cpmpy(problem)
    for name, value, kinds, expected in (
        ("problem", problem, str | Problem, "a name or a Problem"),
        ("regions", regions, str | os.PathLike, "a path or a label for each cell"),
        ("colours", colours, numbers.Integral, "a whole number"),
    ):
        if value is not None and (isinstance(value, bool) or not isinstance(value, kinds)):
            raise InputError(f"{name} must be {expected}, got {value!r:.60}")
    if regions is not None:
        if problem not in (None, "jigsaw"):
            raise InputError("--regions describes a jigsaw Sudoku, so it takes no other --problem")
        return _jigsaw(regions)
    if not isinstance(problem, str):
        return problem
    if problem.lower().endswith(".col"):
        with open_source(problem) as source:
            return graphs.read(source, colours).problem
    if problems.graphs_named(problem):
        return ANY_GRAPH
    return problems.problem_named(problem)


def own_rules(source: Source, solutions: bool) -> Iterator[Batch] | None:
    """Reads a rules file or a formula. It returns None for any other source."""
    if formulas.matches(source):
        return iter([formulas.read(source, solutions)])
    return stated.read(source, solutions) if stated.matches(source) else None


def problem_in(path: str) -> Problem:
    """Returns the rules in a rules file or a formula, all of whose problems must share them."""
    try:
        stamp = storage.version(Path(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return _problem_in(path, stamp)


@functools.lru_cache(maxsize=8)
def _problem_in(path: str, _stamp: tuple[int | str, ...]) -> Problem:
    with open_source(Path(path)) as source:
        batches = own_rules(source, solutions=False) or stated.read(source)
        if (first := next(batches, None)) is None:
            raise InputError(f"{path} has no rules")
        if other := next((b for b in batches if not are_same(b.problem, first.problem)), None):
            raise source.error(
                other.lines[0], "these rules differ from the first; one set is needed"
            )
    if first.boards.any():
        logging.getLogger(__name__).info("%s gives the rules alone; its clues are not used.", path)
    return first.problem


def _jigsaw(regions: str | os.PathLike[str]) -> Problem:
    """Reads a label for each cell, from a file or from the string itself."""
    is_file = not isinstance(regions, str) or os.path.lexists(regions) or "." in regions
    if is_file:
        with open_source(regions) as source:
            name, rows = source.name, [line.text for line in source.head]
    else:
        name, rows = "--regions", str(regions).splitlines()
    words = re.findall(r"\w+", " ".join(row for row in rows if not cells.is_rule(row)))
    is_spaced = len(set(words)) == math.sqrt(len(words)) > 1 or max(map(len, words), default=0) <= 2
    try:
        if not words:
            raise InputError("the region map is empty")
        return problems.jigsaw(words if is_spaced else "".join(words))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
