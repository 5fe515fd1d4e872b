"""An arm: runs that differ only in their seed, and so may be pooled."""

import collections
import dataclasses
import difflib
import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rmdc.errors import InputError
from rmdc.evidence import fields, intervals, runs
from rmdc.evidence.intervals import Sample
from rmdc.evidence.runs import Run


@dataclasses.dataclass(frozen=True)
class Arm:
    name: str
    runs: Sequence[Run]  # In the order of their seeds.

    @functools.cached_property
    def metrics(self) -> list[str]:
        """The names of the metrics that every run has."""
        first, *rest = self.runs
        return [name for name in first.estimates if all(name in run.estimates for run in rest)]

    def data_sha256(self, metric: str) -> str | None:
        hashes = self.runs[0].report["data_sha256"]
        return next((hashes[name] for name in hashes if metric.startswith(f"{name}.")), None)

    def sample(self, metric: str) -> Sample:
        """`metric` is "EVALUATOR.METRIC", or one of `runs.COSTS`."""
        seeds = tuple(run.seed for run in self.runs)
        if metric in runs.COSTS:
            return Sample(seeds, np.array([[run.report[metric]] * 3 for run in self.runs], float))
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
        close = difflib.get_close_matches(metric, list(known), n=1, cutoff=0.5)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"{owner} has no metric {metric!r}.{hint}")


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
    """Training data may follow from the seed. Held-out data may not."""
    held_out = {name: run.report["data_sha256"][name] for name in run.report["metrics"]}
    counted = {"parameters": run.report["parameters"], "data_sha256": held_out}
    return run.config | {"seed": None} | counted


def gathered(paths: Sequence[Path]) -> tuple[list[Arm], list[Path]]:
    """The arms under `paths`, and the unfinished runs that they leave out.

    A run that is named itself is an arm. Elsewhere, the runs in one folder are.
    """
    groups, unfinished, seen = collections.defaultdict(list), [], set()
    for path in paths:
        for folder in runs.find(path):
            if folder.resolve() in seen:
                raise InputError(f"{folder} is given twice")
            seen.add(folder.resolve())
            if runs.is_finished(folder):
                place = folder if folder == path else folder.parent
                groups[os.path.abspath(place)].append(Run(folder))  # noqa: PTH100
            else:
                unfinished.append(folder)
    if not groups:
        raise InputError(f"no run has finished: {unfinished[0]} has no SHA256SUMS")
    common = os.path.commonpath([Path(place).parent for place in groups])
    arms = [of_seeds(os.path.relpath(place, common), members) for place, members in groups.items()]
    return arms, unfinished
