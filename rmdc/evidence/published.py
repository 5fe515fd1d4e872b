"""Runs of which only the figures are kept: a sweep's `runs.csv` and ledger, or reports alone."""

import collections
import csv
import dataclasses
import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import documents, ledger, report, runs
from rmdc.evidence.outcomes import Outcomes
from rmdc.storage import Location

TABLE = "runs.csv"  # As `rmdc compare --table=runs` writes it.
_PARTS = {"value": "", "low": " low", "high": " high"}


@dataclasses.dataclass(frozen=True)
class PublishedRun(runs.Run):
    """A run with no seal, weights, log or outcomes. From a table, its report is partial too."""

    figures: report.Report
    source: Location  # The file that they were read from.

    @property
    def report(self) -> report.Report:
        return self.figures

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes({}, {})

    def log(self) -> list[dict[str, float]]:
        return []


def find(path: Location) -> Iterator[tuple[Location, PublishedRun]]:
    """Yields each published run in a file or under a folder, after the path that names its arm.

    Reports named `NAME-seed-N.json` make the arm NAME, and any other report is an arm by itself.
    """
    if path.is_file():
        if path.suffix == ".csv":
            yield from ((run.folder.parent, run) for run in _table(path))
        elif run := _report(path):
            yield path.with_suffix(""), run
    elif (path / TABLE).is_file():
        yield from find(path / TABLE)
    else:
        for child in storage.visible(path):
            if child.is_dir() and not child.is_symlink():
                yield from find(child)
            elif child.suffix == ".json" and (run := _report(child)):
                yield path / re.sub(r"-?seed-\d+$", "", child.stem), run


def _report(path: Location) -> PublishedRun | None:
    document = documents.read(path)
    if not isinstance(document, dict) or not {"config", "metrics", "data_sha256"} <= set(document):
        return None
    figures = documents.require_version(document, report.FORMAT_VERSION, path)
    return PublishedRun(path, figures, source=path)


def _table(path: Location) -> Iterator[PublishedRun]:
    """Takes each run's config and the hashes of its data from the ledger beside the table."""
    entries = ledger.Ledger(path.parent).find(ledger.REGISTRATION)
    registered: dict[tuple[str, int], dict] = {}
    hashes: dict[str, dict[str, str | None]] = collections.defaultdict(dict)
    for planned in (run for entry in entries for run in entry["runs"]):
        registered[planned["arm"], planned["config"]["seed"]] = planned["config"]
        hashes[planned["arm"]] |= planned["data_sha256"]
    for arm, seed, metrics, row in _rows(path):
        data = {}
        for evaluator in metrics:
            # Where no hash was registered, the examples are taken to be those of the whole table.
            known = {each[evaluator] for each in hashes.values() if evaluator in each}
            usual = known.pop() if len(known) == 1 else f"those of {path}"
            data[evaluator] = hashes[arm].get(evaluator, usual)
        figures = {
            "config": registered.get((arm, seed), {"seed": seed}),
            "metrics": metrics,
            "data_sha256": data,
            "weights_sha256": row.get("weights") or "",
            "commit": row.get("commit"),
        }
        yield PublishedRun(path.parent / arm / f"seed-{seed}", figures, path)


def _rows(path: Location) -> Iterator[tuple[str, int, dict[str, dict], Mapping[str, str]]]:
    try:
        reader = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
        rows = [(reader.line_num, row) for row in reader]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a CSV file in UTF-8: {error}") from None
    header = dict.fromkeys(reader.fieldnames or ())
    names = [name for name in header if all(name + end in header for end in _PARTS.values())]
    if not (rows and names and {"arm", "seed"} <= header.keys()):
        raise InputError(f"{path} is not a table of runs from `rmdc compare --table=runs`")
    for line, row in rows:
        where = f"{path}, line {line}"
        if None in row or None in row.values():
            raise InputError(f"{where}: expected {len(header)} cells, as in the header")
        metrics: dict[str, dict] = collections.defaultdict(dict)
        for name in names:
            if any(row[name + end] for end in _PARTS.values()):
                evaluator, _, metric = name.partition(".")
                parts = {part: _number(float, row, name + e, where) for part, e in _PARTS.items()}
                metrics[evaluator][metric] = parts
        arm = re.sub(r"^'(?=\s*[=+\-@])", "", row["arm"])  # That kept it from being a formula.
        yield arm, _number(int, row, "seed", where), dict(metrics), row


def _number(kind: type, row: Mapping[str, str], column: str, where: str) -> Any:
    try:
        return kind(row[column])
    except ValueError:
        raise InputError(f"{where}: {column} must be a number, got {row[column]!r}") from None
