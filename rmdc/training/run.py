"""A whole run: from a config to weights, a report and a seal."""

import contextlib
import logging
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
from ml_collections import ConfigDict

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import checksums, documents, outcomes, report
from rmdc.settings import VERSION_FIELD, version_of
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import extension, flops, hosts, overlap, weights
from rmdc.training import task as tasks
from rmdc.training import workdir as workdirs
from rmdc.training.workdir import Workdir

if TYPE_CHECKING:
    from rmdc.training.loop import Trained

Evaluations = Mapping[str, report.Evaluation]

_log = logging.getLogger(__name__)


def train(
    config: str | Path | ConfigDict,
    workdir: str | Location,
    overrides: Mapping[str, Any] | None = None,
) -> report.Report:
    """Does what `rmdc train` does, and returns the run's report.

    Args:
      config: A config, or what `--config` takes, such as "sudoku:smoke".
      workdir: The folder for checkpoints, weights and report. It may be a gs:// or s3:// URL.
      overrides: Dotted fields to change, such as `{"model.width": 32}`.
    """
    config = configs.load(str(config)) if isinstance(config, str | Path) else config
    if not isinstance(config, ConfigDict):
        raise InputError(f"a config is a name, a file or a ConfigDict, got {config!r:.80}")
    return run(configs.overridden(config, configs.as_overrides(overrides)), workdir)


def run(
    config: ConfigDict,
    path: str | Location,
    on_record: Callable[[dict], None] = lambda _: None,
    profile: str | Path | None = None,
) -> report.Report:
    """Trains or resumes, then evaluates. A finished run is only checked.

    Args:
      config: The run's config.
      path: Its work directory.
      on_record: Is called with each record of the log, as it is written.
      profile: A folder for a profile of a few steps, which XProf opens.

    Returns:
      The content of the run's report.json.

    Raises:
      stopping.Stopped: After saving a checkpoint, on SIGTERM or Ctrl-C.
    """
    config = configs.overridden(config, {})
    stored, workdir = configs.plain(config), workdirs.at(path)
    hosts.compile_together()
    hosts.require_same("config", stored)
    config = checked(config, hosts.on_primary(workdirs.begun, workdir), path)
    task, place = tasks.build(config), workdir
    with contextlib.ExitStack() as stack:

        def claim() -> report.Report | None:
            nonlocal place
            stack.enter_context(workdirs.locked(workdir))
            extension.install(workdir)
            is_finished = workdirs.is_finished(workdir, stored)
            workdirs.require_compatible(workdir, stored)
            if is_finished:
                _log.info("This run has already finished.")
                return documents.read_versioned(workdir.report, report.FORMAT_VERSION)
            if jax.process_count() > 1:  # On a TPU pod, it need not be worker 0.
                _log.info("Process 0 writes the work directory, from %s.", socket.gethostname())
            if workdir.seal.exists():
                place = extension.begin(workdir, config.steps)
                _log.info("Extending the run in %s. Its result stays until then.", place.root)
            return None

        def finish(trained: "Trained") -> report.Report:
            result = _results(place, task, trained)
            if place == workdir:
                checksums.seal(workdir.root)
            else:
                extension.finish(workdir, place)
            return result

        if finished := hosts.on_primary(claim):
            return finished
        if not hosts.is_primary() and not workdir.root.exists() and jax.default_backend() == "tpu":
            _log.warning("%s is not shared, so the run is lost with process 0's disk.", path)
        from rmdc.training import loop  # Only now: Orbax and Optax are slow to import.

        trained = loop.train(task, config, place, on_record, Path(profile) if profile else None)
        return hosts.on_primary(finish, trained)


def checked(config: ConfigDict, begun: Mapping[str, Any] | None, path: object) -> ConfigDict:
    """Returns a sound config, with the defaults of the run that has `begun` at `path`, if any."""
    if begun:
        if config.get(VERSION_FIELD, version := version_of(begun)) != version:
            raise InputError(f"{path} began with {VERSION_FIELD}={version}; use another --workdir")
        config = configs.with_version(config, version)
    configs.check(config, configs.of_document(begun) if begun else None)
    return config


def evaluations_of(params: tasks.Params, evaluators: Mapping[str, tasks.Evaluator]) -> Evaluations:
    """Runs the evaluators in order."""
    evaluations = {}
    for name, evaluator in evaluators.items():
        _log.info("Evaluating on %s.", name)
        evaluations[name] = evaluator(params)
    return evaluations


def report_of(trained: weights.Weights, task: tasks.Task, results: Evaluations) -> report.Report:
    """Returns the report of some evaluations, with what they cost and what was trained on."""
    found = report.build(trained.document, trained.sha256, trained.count, results)
    if data := overlap.described(results, trained):
        found["data"] = data
    if task.forward is not None:
        found["flops"] = {"evaluation": (once := flops.count(task.forward, trained.params))}
        if (count := _evaluations_per_example(task, results)) is not None:
            found["flops"]["example"] = round(once * count)
    return found


def _evaluations_per_example(task: tasks.Task, results: Evaluations) -> Any:
    """The mean is that of `test`, or else of the last evaluator that measured it."""
    if not isinstance(name := task.evaluations, str):
        return name
    means = {key: each.metrics[name].value for key, each in results.items() if name in each.metrics}
    return means.get("test", next(reversed(means.values()), None))


def _results(workdir: Workdir, task: tasks.Task, trained: "Trained") -> report.Report:
    storage.write(workdir.weights, weights.to_bytes(trained.weights))
    evaluations, about = evaluations_of(trained.weights.params, task.evaluators), workdir.about()
    result = report_of(trained.weights, task, evaluations)
    overlap.warn(result)
    result["train_seconds"] = trained.seconds
    result["flops"] = result.get("flops", {}) | {"training": trained.flops}
    result |= {key: about[key] for key in ("started", "extended", "start_sha256") if key in about}
    result["data_sha256"]["train"] = about["data"]["train_sha256"]
    storage.write(workdir.outcomes, outcomes.to_bytes(evaluations))
    storage.write(workdir.report, documents.to_json(result))
    return result
