"""The tables that set arms side by side, each against one reference arm."""

import collections
import fnmatch
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rmdc.errors import InputError
from rmdc.evidence import checksums, fields, grids, intervals
from rmdc.evidence.arms import Arm, gathered, require_metric, samples
from rmdc.evidence.grids import Criterion
from rmdc.evidence.intervals import Sample
from rmdc.evidence.published import PublishedRun
from rmdc.evidence.tables import Cell, Figure, Table, is_share
from rmdc.storage import Location

NAMES = ("results", "arms", "best", "costs", "differences", "runs")
_COST_COLUMNS = {
    "train_seconds": "training seconds",
    "flops.evaluation": "FLOPs an evaluation",
    "flops.example": "FLOPs an example",
    "flops.training": "FLOPs of training",
}


class Comparison(NamedTuple):
    arms: Sequence[Arm]
    reference: Arm
    metrics: Sequence[str]
    tables: dict[str, Table]  # Under `NAMES`. A table with nothing to show has no rows.
    varied: grids.Varied

    @property
    def sources(self) -> set[Location]:
        """The files of published figures that were read, which no seal protects."""
        members = (run for arm in self.arms for run in arm.runs)
        return {run.source for run in members if isinstance(run, PublishedRun)}


def compared(
    paths: Sequence[Location],
    reference: str | None = None,
    patterns: Sequence[str] = (),
    criterion: Criterion | None = None,
) -> Comparison:
    """Sets the arms under some paths side by side.

    Args:
      paths: Runs, folders of runs, or published figures.
      reference: The arm that the others are set against. By default, control or else the first.
      patterns: The metrics. By default, the first of `test` and those with per-example outcomes.
      criterion: What picks the best arm. By default, the first metric's twin on validation data.
    """
    arms, unfinished = gathered(paths)
    named = {arm.name: arm for arm in arms}
    if reference is not None and reference not in named:
        raise InputError(f"no arm is named {reference!r}; the arms: {', '.join(list(named)[:20])}")
    base, metrics = named.get(reference or "control", arms[0]), _chosen_metrics(arms, patterns)
    notes = [f"Left out, as it has no {checksums.FILE_NAME}: {folder}" for folder in unfinished]
    notes += [*_overlaps(arms), *_cautions(arms)]
    varied, choice = grids.varied(arms), None
    if criterion:
        choice = grids.chosen(arms, criterion)
    elif metrics and (usual := grids.usual_criterion(arms, metrics[0])):
        try:
            choice = grids.chosen(arms, usual)
        except InputError as error:
            notes.append(f"No arm is picked: {error}.")
    results = _results(arms, base, metrics, notes)
    tables = {
        "results": _with_fields(results, varied) if len(varied) <= grids.MOST_FIELDS else results,
        "arms": _with_fields(_ranking(arms, choice), varied, place=1),
        "best": _best(arms, base, metrics, choice),
        "costs": _costs(arms),
        "differences": _differences(arms, base),
        "runs": _runs(arms, metrics),
    }
    return Comparison(arms, base, metrics, tables, varied)


def _chosen_metrics(arms: Sequence[Arm], patterns: Sequence[str]) -> list[str]:
    known = list(dict.fromkeys(metric for arm in arms for metric in arm.metrics))
    if patterns:
        return matching(known, patterns, "this comparison")
    tested = [metric for metric in known if metric.startswith(f"{grids.TEST}.")] or known
    paired = {metric for arm in arms for metric in arm.runs[0].outcomes.values}
    return [metric for metric in tested if metric == tested[0] or metric in paired]


def matching(known: Sequence[str], patterns: Sequence[str], owner: str) -> list[str]:
    """Returns the names that match. A pattern may have wildcards, and may omit the evaluator."""
    chosen = []
    for pattern in patterns:
        found = fnmatch.filter(known, pattern) or fnmatch.filter(known, f"*.{pattern}")
        if not found:
            require_metric(pattern, known, owner)
        chosen += found
    return list(dict.fromkeys(chosen))


def estimate(metric: str, sample: Sample) -> Figure:
    """Returns an arm's mean and its interval, which for one run are those of its report."""
    if len(sample.seeds) == 1:
        value, low, high = sample.estimates[0].tolist()
        return Figure(value, low, high, is_share(metric))
    value, low, high = intervals.interval([(1, sample)])
    is_bounded = is_share(metric) and 0 <= sample.estimates.min() <= sample.estimates.max() <= 1
    if is_bounded:
        low, high = max(low, 0.0), min(high, 1.0)
    return Figure(value, low, high, is_share(metric))


def _results(
    arms: Sequence[Arm],
    base: Arm,
    metrics: Sequence[str],
    notes: Sequence[str],
    only: Arm | None = None,
) -> Table:
    """All the arms are pooled, even if `only` one of them gets rows."""
    header, notes = ["metric", "arm", "seeds", "mean"], list(notes)
    title = "Means, with 95% intervals over seeds and examples"
    if len(arms) > 1:
        header += ["difference", "higher on", "lower on", "p"]
        title += f", and paired differences from {base.name}"
    rows: list[list[Cell]] = []
    overlaps, lacking = [], collections.defaultdict(list)
    for metric in metrics:
        found = samples(arms, metric)
        against = found.get(base.name)
        for arm in [only] if only else arms:
            if arm.name not in found:
                lacking[arm.name].append(metric)
                continue
            sample, contrast = found[arm.name], []
            if against and sample.data_sha256 != against.data_sha256:
                notes.append(f"No difference in {metric} for {arm.name}: its examples are others.")
            elif against and arm is not base:
                contrast = _contrast(metric, [(1, sample), (-1, against)])
            row = [metric, arm.name, len(arm.runs), estimate(metric, sample), *contrast]
            rows.append(row + [None] * (len(header) - len(row)))
            overlaps.append(arm.overlap(metric.partition(".")[0]))
    for name, (first, *others) in lacking.items():
        more = f", or {len(others)} more of the metrics" if others else ""
        notes.append(f"Not every run of {name} has {first}{more}.")
    if any(overlaps):
        header.append("examples")
        rows = [[*row, overlap] for row, overlap in zip(rows, overlaps, strict=True)]
    return Table(title, header, rows, notes)


def _with_fields(table: Table, varied: grids.Varied, place: int | None = None) -> Table:
    """Adds a column for each varied field, at the end unless a place is given."""
    at, arm = place or len(table.header), table.header.index("arm")

    def cells(name: Cell) -> list[Cell]:
        return [grids.shown(each[name]) if name in each else None for each in varied.values()]

    names = [f"config.{field}" if field in table.header else field for field in varied]
    return table._replace(
        header=[*table.header[:at], *names, *table.header[at:]],
        rows=[[*row[:at], *cells(row[arm]), *row[at:]] for row in table.rows],
    )


def _ranking(arms: Sequence[Arm], choice: grids.Choice | None) -> Table:
    if choice is None:
        return Table("The fields that vary", ["arm"], [[arm.name] for arm in arms])
    metric = choice.criterion.metric
    rows: list[list[Cell]] = [
        [
            arm.name,
            estimate(metric, arm.sample(metric)) if metric in arm.metrics else None,
            "best" if arm is choice.best[0] else None,
        ]
        for arm in arms
    ]
    return Table(f"The fields that vary, and {metric}", ["arm", metric, "choice"], rows)


def _best(
    arms: Sequence[Arm], base: Arm, metrics: Sequence[str], choice: grids.Choice | None
) -> Table:
    if choice is None:
        note = "No arm is picked. That needs a metric on validation data, and its direction."
        return Table("The best arm", ["metric", "arm"], [], [note])
    (metric, is_highest), (arm, *tied) = choice
    tested = [name for name in metrics if name.startswith(f"{grids.TEST}.")]
    tested = tested or [n for n in _chosen_metrics([arm], ()) if n.startswith(f"{grids.TEST}.")]
    notes = [] if tested else [f"{arm.name} was not evaluated on test data."]
    if tied:
        notes.append(f"It ties with {', '.join(each.name for each in tied)}, and comes first.")
    if overlap := arm.overlap(metric.partition(".")[0]):
        notes.append(f"The examples that it was picked on: {overlap}.")
    title = f"Test figures of {arm.name}, the {'highest' if is_highest else 'lowest'} in {metric}"
    if arm is not base:
        title += f", and paired differences from {base.name}"
    return _results(arms, base, tested, notes, only=arm)._replace(title=title)


def _contrast(metric: str, terms: intervals.Terms) -> list[Cell]:
    difference = Figure(*intervals.interval(terms), is_share(metric))
    if not intervals.is_paired(terms):
        return [difference]
    return [difference, *intervals.wins_and_losses(terms), intervals.p_value(terms)]


def _overlaps(arms: Sequence[Arm]) -> Iterable[str]:
    found = collections.defaultdict(list)
    for arm in arms:
        for evaluator in arm.runs[0].report["metrics"]:
            if overlap := arm.overlap(evaluator):
                found[evaluator, overlap].append(arm.name)
    for (evaluator, overlap), names in found.items():
        whose = "every arm" if len(names) == len(arms) > 1 else ", ".join(names)
        yield f"The {evaluator} examples of {whose}: {overlap}."


def _cautions(arms: Sequence[Arm]) -> Iterable[str]:
    if any(arm.is_published for arm in arms):
        yield (
            "Published figures have no seal or weights, so they are taken as they stand; "
            "`rmdc gate show` checks a table against its ledger."
        )
        yield "They have no per-example outcomes, so a difference has no p and a wider interval."
    if unknown := [arm.name for arm in arms if not arm.config]:
        yield f"Not checked, as no ledger has them: the config and data of {', '.join(unknown)}."
    if any(len(arm.runs) == 1 for arm in arms):
        yield "With one seed, an interval speaks of that run, and not of training it again."
    reports = [run.report for arm in arms for run in arm.runs]
    for key, kinds in (("commit", "commits"), ("versions", "sets of library versions")):
        if (count := len({str(report[key]) for report in reports if key in report})) > 1:
            yield f"The runs come from {count} {kinds}."
    if any(report.get("modified") for report in reports):
        yield "Some runs come from a checkout with uncommitted changes."
    for arm in arms:
        if len({run.report["data_sha256"].get("train") for run in arm.runs}) > 1:
            yield f"The seeds of {arm.name} were trained on different data."


def _costs(arms: Sequence[Arm]) -> Table:
    costed = [arm for arm in arms if arm.costs]
    names = [name for name in _COST_COLUMNS if any(name in arm.costs for arm in costed)]
    rows = []
    for arm in costed:
        first = arm.runs[0]
        means = {name: statistics.fmean(run.costs[name] for run in arm.runs) for name in arm.costs}
        machines = sorted({_machine(run.report["hardware"]) for run in arm.runs})
        counts = first.costs.get("parameters"), first.config["steps"]
        rows.append([arm.name, *counts, *map(means.get, names), "; ".join(machines)])
    header = ["arm", "parameters", "steps", *(_COST_COLUMNS[name] for name in names), "hardware"]
    return Table("Parameters and compute, for one seed", header, rows)


def _machine(hardware: Mapping) -> str:
    if hardware["device"] == "cpu":
        return f"{hardware['cpu']}, cores: {hardware['cores']}"
    return f"{hardware['devices']} x {hardware['device']}"


def _differences(arms: Sequence[Arm], base: Arm) -> Table:
    def setting(arm: Arm) -> dict:
        first = arm.runs[0]
        hashes = {name: sha and sha[:12] for name, sha in first.report["data_sha256"].items()}
        own = {"seed": [run.seed for run in arm.runs], "defaults_version": first.defaults_version}
        return first.config | own | {"data_sha256": hashes}

    standard = setting(base)
    rows = [
        [arm.name, field, *values]
        for arm in arms
        if arm.config and base.config
        for field, values in fields.differences(setting(arm), standard).items()
    ]
    header = ["arm", "field", "value", "reference"]
    return Table(f"Every field that differs from {base.name}", header, rows)


def _runs(arms: Sequence[Arm], metrics: Sequence[str]) -> Table:
    rows = []
    for arm in arms:
        for run in arm.runs:
            found = ((metric, run.estimates.get(metric)) for metric in metrics)
            figures = [Figure.of(e, is_share(metric)) if e else None for metric, e in found]
            weights, commit = run.report["weights_sha256"], run.report["commit"] or ""
            rows.append([arm.name, run.seed, *figures, weights[:12], commit[:12]])
    return Table("Each run", ["arm", "seed", *metrics, "weights", "commit"], rows)
