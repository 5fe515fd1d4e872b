"""Checks that runs and ledgers are whole and consistent, and that a run's evaluation replays."""

from collections.abc import Iterator, Mapping

import numpy as np
from ml_collections import ConfigDict

from rmdc import storage
from rmdc.boards.settings import ModelSettings, automatic_dtype
from rmdc.errors import InputError
from rmdc.evidence import fields, gates, ledger, outcomes, provenance, runs
from rmdc.evidence.report import Evaluation
from rmdc.evidence.runs import Run
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import weights, workdir
from rmdc.training.settings import declared_for

TIMING = "seconds"  # A metric with this in its name cannot be replayed.
CPU = "cpu"  # As a report names its device.
_LISTED = 10


def run_faults(folder: str | Location, tolerance: float | None = 1e-5) -> list[str]:
    """Returns a sentence for each fault of a finished run.

    Args:
      folder: The run's work directory.
      tolerance: How far a replayed metric may be from the reported one: absolute up to 1, then
        relative. Unless the replay `is_exact`, it may also be as far as its interval is wide. With
        None there is no replay, and none of the code that the config names runs.
    """
    run = Run(storage.at(folder))
    try:
        faults = run.faults() or list(_weights_faults(run))
        return faults if faults or tolerance is None else _replay_faults(run, tolerance)
    except InputError as error:
        return [f"{run.folder}: {error}"]


def is_exact(folder: str | Location) -> bool:
    """Returns whether a replay must give every example's outcome: if it and the run use a CPU.

    An accelerator rounds differently, even between two of its own runs, and a search that meets
    another last bit may take another path.
    """
    return (
        Run(storage.at(folder)).report["hardware"]["device"]
        == provenance.hardware()["device"]
        == CPU
    )


def ledger_faults(root: Location) -> Iterator[str]:
    """Yields a sentence for each fault of a sweep's ledger, and each run that has changed since."""
    try:
        book = ledger.Ledger(root)
    except InputError as error:
        yield str(error)
        return
    for verdict in book.find(gates.VERDICT):
        yield from gates.changes_since(root, verdict)
    planned = (run["folder"] for entry in book.find(gates.REGISTRATION) for run in entry["runs"])
    for folder in dict.fromkeys(planned):
        if not runs.is_run(root / folder):
            yield f"{root / folder} is registered, and missing"


def _weights_faults(run: Run) -> Iterator[str]:
    stored = weights.read(run.folder)
    inconsistent = f"{run.folder / runs.WEIGHTS} is inconsistent with {runs.REPORT}"
    if (stored.sha256, stored.count) != (run.report["weights_sha256"], run.report["parameters"]):
        yield f"{inconsistent}: these are not the weights that were evaluated"
    if changes := fields.differences(stored.config, run.config):
        yield f"{inconsistent}: {fields.described(changes)}"


def _replay_faults(run: Run, tolerance: float) -> list[str]:
    from rmdc.training import overlap
    from rmdc.training import task as tasks

    task, trained = tasks.build(_as_evaluated(run)), weights.read(run.folder)
    workdir.require_files(run.folder, task.files())
    evaluations = {name: evaluator(trained.params) for name, evaluator in task.evaluators.items()}
    hashes = {name: each.data_sha256 for name, each in evaluations.items()}
    exactly = is_exact(run.folder)
    found = [
        *_other_data(run, hashes | {"train": task.train_sha256()}),
        *_other_hashes(run, evaluations),
        *_other_metrics(run, evaluations, tolerance, exactly),
        *_other_outcomes(run, evaluations, tolerance if exactly else None),
    ]
    for name, again in overlap.described(evaluations, trained).items():
        stated = run.report.get("data", {}).get(name, again)["trained_on"]
        if again["trained_on"] not in (stated, None):
            found.append(f"{run.folder / runs.REPORT} miscounts the {name} puzzles trained on")
    if not found:
        return []
    if len(found) > _LISTED:
        found[_LISTED:] = [f"{run.folder} differs from its replay in {len(found) - _LISTED} more"]
    now = {"hardware": provenance.hardware(), "versions": provenance.versions()} | provenance.code()
    changed = [key for key in ("hardware", "versions", "commit") if now[key] != run.report[key]]
    if changed:
        others = " and ".join(changed)
        found.append(f"{run.folder} was replayed with other {others} than it ran with")
    return found


def _as_evaluated(run: Run) -> ConfigDict:
    """Returns a run's config, with the precision that "auto" stood for on the run's device."""
    config = configs.of_document(run.report)
    model = getattr(declared_for(config.task).read(config), "model", None)
    if not isinstance(model, ModelSettings) or model.dtype != "auto":
        return config
    dtype = automatic_dtype(on_cpu=run.report["hardware"]["device"] == CPU)
    return configs.overridden(config, {"model.dtype": dtype})


def _other_data(run: Run, hashes: Mapping[str, str | None]) -> Iterator[str]:
    stated = run.report["data_sha256"]
    for name in {**stated, **hashes}:
        if stated.get(name) != hashes.get(name):
            yield f"{run.folder / runs.REPORT} names other {name} data than the replay had"


def _other_hashes(run: Run, evaluations: Mapping[str, Evaluation]) -> Iterator[str]:
    for evaluator, each in evaluations.items():
        stated = run.report.get("hashes", {}).get(evaluator, {})
        for name in {**stated, **each.hashes}:
            if stated.get(name) != each.hashes.get(name):
                yield f"{run.folder / runs.REPORT} names another {name} than the replay had"


def _other_metrics(
    run: Run, evaluations: Mapping[str, Evaluation], tolerance: float, exactly: bool
) -> Iterator[str]:
    path = run.folder / runs.REPORT
    replayed = {
        f"{evaluator}.{metric}": estimate
        for evaluator, each in evaluations.items()
        for metric, estimate in each.metrics.items()
    }
    for name in {**run.estimates, **replayed}:
        if name not in replayed or name not in run.estimates:
            yield f"{path}: only the {'replay' if name in replayed else 'report'} has {name}"
        elif TIMING not in name:
            # The width is the replay's, so that a report cannot widen its own allowance.
            width = 0 if exactly else replayed[name].high - replayed[name].low
            for part, again in replayed[name]._asdict().items():
                stated = run.estimates[name][part]
                # A mean over the examples that passed has as many as did.
                is_excused = not exactly and (part == "n" or abs(stated - again) <= width)
                if not is_excused and not runs.is_close(stated, again, tolerance):
                    yield f"{path}: {name} has {part} {stated:.8g}, and replays as {again:.8g}"
                    break


def _other_outcomes(
    run: Run, evaluations: Mapping[str, Evaluation], tolerance: float | None
) -> Iterator[str]:
    stored, replayed = run.outcomes.values, outcomes.of(evaluations).values
    for name in {**stored, **replayed}:
        old, new = (np.asarray(side.get(name, ()), float) for side in (stored, replayed))
        is_same = old.shape == new.shape and (
            TIMING in name
            or tolerance is None
            or np.array_equal(old, new, equal_nan=True)
            or np.abs(old - new).mean() <= tolerance * max(np.abs(old).mean(), 1)
        )
        if not is_same:
            yield f"{run.folder / outcomes.FILE_NAME}: the outcomes of {name} do not replay"
