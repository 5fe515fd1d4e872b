"""An arm: runs that differ only in their seed, and so may be pooled."""

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rmdc.errors import InputError
from rmdc.evidence import fields, intervals, published, runs
from rmdc.evidence.intervals import Sample
from rmdc.evidence.runs import Run
from rmdc.settings import hint
from rmdc.storage import Location


@dataclasses.dataclass(frozen=True)
class Arm:
    name: str
    runs: Sequence[Run]  # In the order of their seeds.

    @functools.cached_property
    def metrics(self) -> list[str]:
        """The names of the metrics that every run has."""
        first, *rest = self.runs
        return [name for name in first.estimates if all(name in run.estimates for run in rest)]

    @property
    def costs(self) -> list[str]:
        """The names of the costs that every run has."""
        return [name for name in runs.COSTS if all(name in run.costs for run in self.runs)]

    @property
    def config(self) -> dict[str, Any] | None:
        """The first run's config, or None for a published arm that no ledger describes."""
        config = self.runs[0].config
        return config if config.keys() - {"seed"} else None

    @property
    def is_published(self) -> bool:
        return isinstance(self.runs[0], published.PublishedRun)

    def overlap(self, evaluator: str) -> str | None:
        """Says so if a report has the evaluator's examples as trained on, or as not checked."""
        records = [each for run in self.runs if (each := run.report.get("data", {}).get(evaluator))]
        if count := max((each["trained_on"] or 0 for each in records), default=0):
            return f"{count:,} of {records[0]['examples']:,} trained on"
        is_unchecked = any(each["trained_on"] is None for each in records)
        return "not checked against the training data" if is_unchecked else None

    def data_sha256(self, metric: str) -> str | None:
        hashes = self.runs[0].report["data_sha256"]
        return next((hashes[name] for name in hashes if metric.startswith(f"{name}.")), None)

    def sample(self, metric: str) -> Sample:
        """`metric` is "EVALUATOR.METRIC", or one of `runs.COSTS`."""
        seeds = tuple(run.seed for run in self.runs)
        if metric in runs.COSTS:
            if lacking := [run.folder for run in self.runs if metric not in run.costs]:
                raise InputError(f"the report of {lacking[0]} does not record {metric}")
            return Sample(seeds, np.array([[run.costs[metric]] * 3 for run in self.runs], float))
        for run in self.runs:
            require_metric(metric, run.estimates, str(run.folder))
        estimates = [
            [run.estimates[metric][part] for part in ("value", "low", "high")] for run in self.runs
        ]
        each = [run.outcomes.values[metric] for run in self.runs if metric in run.outcomes.values]
        is_whole = len(each) == len(seeds) and len({values.shape for values in each}) == 1
        outcomes = np.stack(each).reshape(len(seeds), -1) if is_whole else None
        return Sample(seeds, np.array(estimates, float), outcomes, self.data_sha256(metric))


def samples(arms: Iterable[Arm], metric: str) -> dict[str, Sample]:
    """Returns a metric of each arm that has it, with the seeds' variance pooled over them."""
    found = {arm.name: arm.sample(metric) for arm in arms if metric in arm.metrics}
    return dict(zip(found, intervals.pooled(list(found.values())), strict=True))


def require_metric(metric: str, known: Iterable[str], owner: str) -> None:
    if metric not in known:
        meant = hint(metric, list(known), cutoff=0.5)
        raise InputError(f"{owner} has no metric {metric!r}.{meant}")


def of_seeds(name: str, members: Iterable[Run]) -> Arm:
    """Returns the arm of these runs, which must differ in the seed alone."""
    ordered = sorted(members, key=lambda run: run.seed)
    first = ordered[0]
    for before, run in itertools.pairwise(ordered):
        changes = fields.differences(_setting(first), _setting(run))
        if changes or run.seed == before.seed:
            other = first if changes else before
            reason = f"differ in {fields.described(changes)}" if changes else "have the same seed"
            raise InputError(
                f"cannot pool {other.folder} with {run.folder}: they {reason}. The runs in one "
                "folder must differ in the seed alone; to set runs side by side, name each one."
            )
    return Arm(name, ordered)


def _setting(run: Run) -> dict:
    """Training data may follow from the seed, but the examples that are scored may not."""
    scored = {name: run.report["data_sha256"][name] for name in run.report["metrics"]}
    counted = {"parameters": run.costs.get("parameters"), "data_sha256": scored}
    return run.config | {"seed": None, "defaults_version": run.defaults_version} | counted


def gathered(paths: Sequence[Location]) -> tuple[list[Arm], list[Location]]:
    """Returns the arms under `paths`, and the unfinished runs that they leave out.

    A run that is named itself is an arm. Elsewhere, the runs in one folder are. A path that holds
    no run is read as published figures.
    """
    groups, unfinished, seen = collections.defaultdict(list), [], set()
    for path in paths:
        for place, run in _placed(path):
            if (key := run.folder.resolve()) in seen:
                raise InputError(f"{run.folder} is given twice")
            seen.add(key)
            if isinstance(run, published.PublishedRun) or runs.is_finished(run.folder):
                groups[_whole_name(place)].append(run)
            else:
                unfinished.append(run.folder)
    if not groups:
        raise InputError(f"no run has finished: {unfinished[0]} has no SHA256SUMS")
    common = os.path.commonpath([os.path.dirname(place) for place in groups])  # noqa: PTH120
    arms = [of_seeds(os.path.relpath(place, common), members) for place, members in groups.items()]
    return arms, unfinished


def _whole_name(place: Location) -> str:
    """Returns an absolute path, in which a bucket is a top folder."""
    return os.path.abspath(place if isinstance(place, os.PathLike) else f"/{place}")  # noqa: PTH100


def _placed(path: Location) -> Sequence[tuple[Location, Run]]:
    """Returns each run under a path, after the path that names its arm."""
    folders = [] if path.is_file() else runs.find(path, may_be_empty=True)
    placed = [(each if each == path else each.parent, Run(each)) for each in folders]
    if not (found := placed or list(published.find(path))):
        raise InputError(f"{path} holds no runs, no reports and no {published.TABLE}")
    return found
