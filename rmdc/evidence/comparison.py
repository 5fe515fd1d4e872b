"""The tables that set arms side by side, each against one reference arm."""

import fnmatch
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rmdc.errors import InputError
from rmdc.evidence import custody, fields, intervals
from rmdc.evidence.arms import Arm, gathered, require_metric, samples
from rmdc.evidence.intervals import Sample
from rmdc.evidence.tables import Cell, Figure, Table, is_share

NAMES = ("results", "costs", "differences", "runs")


class Comparison(NamedTuple):
    arms: Sequence[Arm]
    reference: Arm
    metrics: Sequence[str]
    tables: dict[str, Table]  # Under `NAMES`.


def compared(
    paths: Sequence[Path], reference: str | None = None, patterns: Sequence[str] = ()
) -> Comparison:
    """By default, the reference is the arm named control, or else the first."""
    arms, unfinished = gathered(paths)
    named = {arm.name: arm for arm in arms}
    if reference is not None and reference not in named:
        raise InputError(f"no arm is named {reference!r}; the arms: {', '.join(list(named)[:20])}")
    base, metrics = named.get(reference or "control", arms[0]), _chosen_metrics(arms, patterns)
    notes = [f"Left out, as it has no {custody.FILE_NAME}: {folder}" for folder in unfinished]
    tables = {
        "results": _results(arms, base, metrics, [*notes, *_cautions(arms)]),
        "costs": _costs(arms),
        "differences": _differences(arms, base),
        "runs": _runs(arms, metrics),
    }
    return Comparison(arms, base, metrics, tables)


def _chosen_metrics(arms: Sequence[Arm], patterns: Sequence[str]) -> list[str]:
    """By default, the first metric of `test` and those that have per-example outcomes."""
    known = list(dict.fromkeys(metric for arm in arms for metric in arm.metrics))
    if patterns:
        return matching(known, patterns, "this comparison")
    held_out = [metric for metric in known if metric.startswith("test.")] or known
    paired = {metric for arm in arms for metric in arm.runs[0].outcomes.values}
    return [metric for metric in held_out if metric == held_out[0] or metric in paired]


def matching(known: Sequence[str], patterns: Sequence[str], owner: str) -> list[str]:
    """A pattern may have wildcards, and may leave out the evaluator."""
    chosen = []
    for pattern in patterns:
        found = fnmatch.filter(known, pattern) or fnmatch.filter(known, f"*.{pattern}")
        if not found:
            require_metric(pattern, known, owner)
        chosen += found
    return list(dict.fromkeys(chosen))


def estimate(metric: str, sample: Sample) -> Figure:
    """Of one run, as its report has it."""
    if len(sample.seeds) == 1:
        value, low, high = sample.estimates[0].tolist()
        return Figure(value, low, high, is_share(metric))
    value, low, high = intervals.interval([(1, sample)])
    is_bounded = is_share(metric) and 0 <= sample.estimates.min() <= sample.estimates.max() <= 1
    if is_bounded:
        low, high = max(low, 0.0), min(high, 1.0)
    return Figure(value, low, high, is_share(metric))


def _results(arms: Sequence[Arm], base: Arm, metrics: Sequence[str], notes: list[str]) -> Table:
    rows: list[list[Cell]] = []
    for metric in metrics:
        found = samples(arms, metric)
        against = found.get(base.name)
        for arm in arms:
            if arm.name not in found:
                notes.append(f"Not every run of {arm.name} has {metric}.")
                continue
            sample, contrast = found[arm.name], []
            if against and sample.data_sha256 != against.data_sha256:
                notes.append(f"No difference in {metric} for {arm.name}: its examples are others.")
            elif against and arm is not base:
                contrast = _contrast(metric, [(1, sample), (-1, against)])
            rows.append([metric, arm.name, len(arm.runs), estimate(metric, sample), *contrast])
    header = ["metric", "arm", "seeds", "mean"]
    title = "Means, with 95% intervals over seeds and examples"
    if len(arms) > 1:
        header += ["difference", "higher on", "lower on", "p"]
        title += f", and paired differences from {base.name}"
    return Table(title, header, [row + [None] * (len(header) - len(row)) for row in rows], notes)


def _contrast(metric: str, terms: intervals.Terms) -> list[Cell]:
    difference = Figure(*intervals.interval(terms), is_share(metric))
    if not intervals.is_paired(terms):
        return [difference]
    return [difference, *intervals.wins_and_losses(terms), intervals.p_value(terms)]


def _cautions(arms: Sequence[Arm]) -> Iterable[str]:
    if any(len(arm.runs) == 1 for arm in arms):
        yield "With one seed, an interval speaks of that run, and not of training it again."
    reports = [run.report for arm in arms for run in arm.runs]
    for key, kinds in (("commit", "commits"), ("versions", "sets of library versions")):
        if (count := len({str(report[key]) for report in reports})) > 1:
            yield f"The runs come from {count} {kinds}."
    if any(report["modified"] for report in reports):
        yield "Some runs come from a checkout with uncommitted changes."
    for arm in arms:
        if len({run.report["data_sha256"].get("train") for run in arm.runs}) > 1:
            yield f"The seeds of {arm.name} were trained on different data."


def _costs(arms: Sequence[Arm]) -> Table:
    rows = []
    for arm in arms:
        first = arm.runs[0]
        seconds = statistics.fmean(run.report["train_seconds"] for run in arm.runs)
        machines = sorted({_machine(run.report["hardware"]) for run in arm.runs})
        counts = first.report["parameters"], first.config["steps"]
        rows.append([arm.name, *counts, seconds, "; ".join(machines)])
    header = ["arm", "parameters", "steps", "training seconds", "hardware"]
    return Table("Parameters and compute, for one seed", header, rows)


def _machine(hardware: Mapping) -> str:
    if hardware["device"] == "cpu":
        return f"{hardware['cpu']}, cores: {hardware['cores']}"
    return f"{hardware['devices']} x {hardware['device']}"


def _differences(arms: Sequence[Arm], base: Arm) -> Table:
    def setting(arm: Arm) -> dict:
        first = arm.runs[0]
        hashes = {name: sha and sha[:12] for name, sha in first.report["data_sha256"].items()}
        return first.config | {"seed": [run.seed for run in arm.runs], "data_sha256": hashes}

    standard = setting(base)
    rows = [
        [arm.name, field, *values]
        for arm in arms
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
