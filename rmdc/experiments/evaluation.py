"""Evaluates stored weights, alone or as a grid of models, settings and data sets."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from rmdc import reads
from rmdc.boards.solver import shipped_weights_for
from rmdc.data_gen import problems, reading
from rmdc.errors import InputError
from rmdc.evidence import comparison
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Report
from rmdc.evidence.tables import Cell, Figure, Table, is_share
from rmdc.experiments.cache import Cache
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import overlap, weights, workdir
from rmdc.training.settings import declared_for

OVERRIDABLE = ("decoder.", "eval.", "model.dtype", "model.implementation", "data.implementation")
RULES = ("problem", "regions", "colours")
_NONE: Mapping[str, Any] = MappingProxyType({})
_log = logging.getLogger(__name__)


def evaluate(
    source: str | Location | None = None,
    overrides: Mapping[str, Any] | None = None,
    files: str | Path | Sequence[str | Path] = (),
    rules: Mapping[str, Any] | None = None,
) -> Report:
    """Returns the report of some weights, as `rmdc eval` prints it.

    Args:
      source: A work directory or a weights file. By default, the shipped weights that suit
        the files.
      overrides: Dotted fields of the stored config to change, among `OVERRIDABLE`.
      files: One or more puzzle files to score, in place of the task's held-out sets.
      rules: The files' `problem`, `regions` and `colours`, as in `rmdc solve`.
    """
    paths, rules = files if isinstance(files, list | tuple) else [files], rules or {}
    if not all(isinstance(path, str | Path) for path in paths):
        raise InputError(f"files are a path or a list of paths, got {files!r:.80}")
    if not isinstance(rules, Mapping) or set(rules) - set(RULES):
        raise InputError(f"rules are a dictionary of {', '.join(RULES)}, got {rules!r:.80}")
    files = [*map(str, paths)]
    source = shipped_for(files, rules) if source is None else source
    trained = weights.read(source)
    config = _config(trained, configs.as_overrides(overrides), bool(files))

    from rmdc.training import run
    from rmdc.training import task as tasks

    task, evaluators = tasks.build(config), None
    workdir.require_files(weights.located(source).parent, task.files())
    if files:
        if task.file_evaluator is None:
            raise InputError(f"the task {config.task} reads no files")
        evaluators = {file: task.file_evaluator(file, **rules) for file in files}
    results = run.evaluations_of(trained.params, evaluators or task.evaluators)
    has_origin = any(each.origin is not None for each in results.values())
    seen = overlap.seen_by(source, trained) if has_origin else None
    trained = dataclasses.replace(trained, seen=seen, **configs.as_document(config))
    return run.report_of(trained, task, results)


def shipped_for(files: Sequence[str], rules: Mapping[str, Any]) -> Path:
    """Returns the Sudoku weights if they suit each file's first puzzle, and else those for any.

    A pipe can be read only once, so it is judged by `rules` alone.
    """
    chosen = reading.chosen_problem(*map(rules.get, RULES))
    found = [chosen] if chosen else []
    for file in filter(lambda file: os.path.isfile(file) or os.path.isdir(file), files):  # noqa: PTH112, PTH113
        read = reading.read_puzzles(file, chosen, colours=rules.get("colours"), solutions=False)
        found.append(next(read).problem)
    is_sudoku = all(shipped_weights_for(problem) == "sudoku" for problem in found)
    return weights.named()["sudoku" if is_sudoku else "rules"]


def table(
    sources: Sequence[Location],
    overrides: Mapping[str, Any] = _NONE,
    varied: Mapping[str, Sequence[Any]] = _NONE,
    files: Sequence[str] = (),
    rules: Mapping[str, Any] = _NONE,
    metrics: Sequence[str] = (),
    cache: str | Path | None = None,
) -> Table:
    """Returns a row for each model, each combination of the `varied` fields, and each data set.

    `metrics` are the columns, where * matches any text; by default, the first metric. `cache` is a
    folder that keeps finished evaluations. The other arguments are those of `evaluate`.
    """
    grid = [dict(zip(varied, each, strict=True)) for each in itertools.product(*varied.values())]
    for file in files:
        if not (Path(file).is_file() or Path(file).is_dir()):
            raise InputError(f"{file} is not a file; a table reads its --data more than once")
    found: list[tuple[list[Cell], dict, dict | None]] = []
    with reads.recorded() as read:
        kept = Cache(Path(cache) if cache else None, read)
        for source in sources:  # A typing error should not wait for the evaluations before it.
            trained = weights.read(source)
            for setting in grid:
                _config(trained, {**overrides, **setting}, bool(files))
        for source, setting in itertools.product(sources, grid):
            for report in _reports(kept, source, {**overrides, **setting}, files, rules):
                overlap.warn(report)
                for name, each in report["metrics"].items():
                    labels = [str(source), *map(str, setting.values()), name]
                    found.append((list(labels), each, report.get("data", {}).get(name)))
    kept.tell_reuse()
    known = list(dict.fromkeys(metric for _, each, _ in found for metric in each))
    shown = comparison.matching(known, metrics, "this table") or known[:1]
    header = ["model", *varied, "data", *(text for name in shown for text in (name, f"{name} n"))]
    rows = [
        [*labels, *(cell for name in shown for cell in _cells(name, each.get(name)))]
        for labels, each, _ in found
    ]
    counts = [data["trained_on"] if data else 0 for _, _, data in found]
    if any(count != 0 for count in counts):
        header.append("trained on")
        for row, count in zip(rows, counts, strict=True):
            row.append("not checked" if count is None else count)
    if varied and any(labels[-1] == "test" for labels, _, _ in found):
        _log.warning("Choose among these settings on validation data, not on the rows of test.")
    return Table("Each model, with 95% intervals over the examples", header, rows)


def _config(trained: weights.Weights, overrides: Mapping[str, Any], has_files: bool) -> ConfigDict:
    if fixed := [field for field in overrides if not field.startswith(OVERRIDABLE)]:
        raise InputError(f"{fixed[0]} was fixed in training; see `rmdc eval --help`")
    stored = configs.of_document(trained.document)
    settings = declared_for(stored.task)
    declared, overrides = settings.fields(stored), dict(overrides)
    # The model and its data are as they were, but it is measured as a new run would be.
    for name, field in declared.items():
        is_outdated = trained.defaults_version == 1 and field.former is not None
        if is_outdated and name.startswith("eval.") and name[5:] not in stored.get("eval", {}):
            overrides.setdefault(name, field.default)
    if has_files and "eval.size" in overrides and "eval.file_size" in declared:
        overrides.setdefault("eval.file_size", overrides["eval.size"])
    config = configs.overridden(stored, overrides)
    configs.check(config, stored)
    return config


def _reports(
    kept: Cache,
    source: Location,
    overrides: Mapping[str, Any],
    files: Sequence[str],
    rules: Mapping[str, Any],
) -> Iterator[Report]:
    """Each file has a report of its own, and the held-out sets have one together."""

    def measure(chosen: Sequence[str]) -> Report:
        _log.info("Measuring %s.", ", ".join(map(str, [source, *overrides.values()])))
        return evaluate(source, overrides, chosen, rules)

    config = configs.plain(_config(weights.read(source), overrides, bool(files)))
    about = {"weights": str(weights.located(source)), "config": config, "rules": dict(rules)}
    about["groups"] = _groups_sha256(config, rules)
    for file in files or [""]:
        yield kept.get(about | {"file": file}, functools.partial(measure, [file] if file else []))


def _groups_sha256(config: Mapping[str, Any], rules: Mapping[str, Any]) -> list[str]:
    """A user's module may make its rules from files or settings that nothing else names."""
    named = [reading.chosen_problem(*map(rules.get, RULES))]
    family = config["data"].get("family") if isinstance(config.get("data"), dict) else None
    if isinstance(family, str) and ":" in family:
        with contextlib.suppress(InputError):  # In another task, it may name no problem.
            named.append(problems.problem_named(family))
    parts = ({"groups": p.table, "sizes": np.array([p.cells, p.values])} for p in named if p)
    return [*map(arrays_sha256, parts)]


def _cells(metric: str, estimate: Mapping[str, Any] | None) -> list[Cell]:
    if estimate is None:
        return [None, None]
    return [Figure.of(estimate, is_share(metric)), estimate["n"]]
