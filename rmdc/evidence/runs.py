"""Finished runs as they lie on disk."""

import dataclasses
import functools
import json
import math
from collections.abc import Iterator
from typing import Any

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import checksums, documents, fields, outcomes, report
from rmdc.evidence.hashes import file_sha256
from rmdc.settings import version_of
from rmdc.storage import Location

CONFIG, REPORT, METRICS = "config.json", "report.json", "metrics.jsonl"
WEIGHTS, CHECKPOINTS = "weights.safetensors", "checkpoints"
REQUIRED = (CONFIG, REPORT, METRICS, WEIGHTS, outcomes.FILE_NAME)
# These are named like metrics, but are exact and of no evaluator.
COSTS = ("parameters", "train_seconds", "flops.evaluation", "flops.example", "flops.training")


@dataclasses.dataclass(frozen=True)
class Run:
    """Each file is read when it is first needed, and only if it matches the run's seal."""

    folder: Location

    @functools.cached_property
    def report(self) -> report.Report:
        checksums.require(self.folder, REPORT)
        return documents.read_versioned(self.folder / REPORT, report.FORMAT_VERSION)

    @functools.cached_property
    def outcomes(self) -> outcomes.Outcomes:
        checksums.require(self.folder, outcomes.FILE_NAME)
        return outcomes.read(self.folder / outcomes.FILE_NAME)

    @functools.cached_property
    def estimates(self) -> dict[str, dict[str, float]]:
        """Every metric, under "EVALUATOR.METRIC"."""
        return {
            f"{evaluator}.{metric}": estimate
            for evaluator, metrics in self.report["metrics"].items()
            for metric, estimate in metrics.items()
        }

    @functools.cached_property
    def costs(self) -> dict[str, float]:
        """Those of `COSTS` that the report holds."""
        flops = {f"flops.{name}": count for name, count in self.report.get("flops", {}).items()}
        found = self.report | flops
        return {name: found[name] for name in COSTS if found.get(name) is not None}

    @property
    def config(self) -> dict[str, Any]:
        return self.report["config"]

    @property
    def defaults_version(self) -> int:
        """The version of the defaults for the fields that the config lacks."""
        return version_of(self.report)

    @property
    def seed(self) -> int:
        return self.config["seed"]

    @property
    def report_sha256(self) -> str:
        return file_sha256(self.folder / REPORT)

    def log(self) -> list[dict[str, float]]:
        checksums.require(self.folder, METRICS)
        return [json.loads(line) for line in (self.folder / METRICS).read_bytes().splitlines()]

    def faults(self) -> list[str]:
        """What is missing, altered or inconsistent, as far as can be told without the model."""
        if found := checksums.faults(self.folder, REQUIRED):
            return found
        try:
            return list(self._inconsistencies())
        except InputError as error:
            return [str(error)]
        except (KeyError, TypeError, ValueError) as error:
            return [f"{self.folder} holds a malformed {CONFIG}, {REPORT} or {METRICS}: {error!r}"]

    def _inconsistencies(self) -> Iterator[str]:
        begun = json.loads((self.folder / CONFIG).read_bytes())
        ours = f"{self.folder / REPORT} is inconsistent with"
        if changes := fields.differences(self.config, begun["config"]):
            yield f"{ours} {CONFIG}: {fields.described(changes)}"
        if self.report["started"] != begun["started"]:
            yield f"{ours} {CONFIG} on when the run started"
        logged = max((record["step"] for record in self.log()), default=0)
        if logged != self.config["steps"]:
            yield f"{ours} {METRICS}, which ends at step {logged} of {self.config['steps']}"
        for name, values in self.outcomes.values.items():
            stated, mean = self.estimates[name]["value"], float(values.mean(dtype=float))
            if not is_close(stated, mean, 1e-5):
                yield f"{ours} {outcomes.FILE_NAME}: {name} is {stated:.6g} against {mean:.6g}"


def is_close(a: float, b: float, tolerance: float) -> bool:
    are_undefined = math.isnan(a) and math.isnan(b)
    return are_undefined or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)


def is_run(folder: Location) -> bool:
    """Finished or not, and even if it has lost a file."""
    return any(
        (folder / name).is_file() for name in (CONFIG, METRICS, WEIGHTS, checksums.FILE_NAME)
    )


def is_finished(folder: Location) -> bool:
    return (folder / checksums.FILE_NAME).exists()


def find(root: Location, *, may_be_empty: bool = False) -> list[Location]:
    """The run that `root` is, or all the runs under it."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give a work directory, or a folder of them")
    found = list(_walk(root, set()))
    if not found and not may_be_empty:
        raise InputError(f"{root} holds no runs")
    return found


def _walk(folder: Location, seen: set[Location]) -> Iterator[Location]:
    if (real := folder.resolve()) in seen:  # Links are followed, and may form a loop.
        return
    seen.add(real)
    if is_run(folder):
        yield folder
        return
    for child in storage.visible(folder):
        if child.is_dir():
            yield from _walk(child, seen)
