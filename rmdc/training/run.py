"""A whole run: from a config to weights, a report and a seal."""

import contextlib
import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from ml_collections import ConfigDict

from rmdc.evidence import custody, documents, outcomes, report
from rmdc.settings import VERSION_FIELD
from rmdc.training import config as configs
from rmdc.training import hosts, weights
from rmdc.training import task as tasks
from rmdc.training import workdir as workdirs
from rmdc.training.workdir import Workdir

_log = logging.getLogger(__name__)


def run(
    config: ConfigDict, path: str | Path, on_record: Callable[[dict], None] = lambda _: None
) -> report.Report:
    """Trains, or resumes, then evaluates. A finished run is checked, and gives its report.

    Raises:
      stopping.Stopped: After saving a checkpoint, on SIGTERM or Ctrl-C.
    """
    config = configs.overridden(config, {})
    stored, workdir = configs.plain(config), workdirs.at(path)
    hosts.require_same("config", stored)
    begun = hosts.on_primary(workdirs.begun, workdir)
    config = configs.with_version(config, begun.get(VERSION_FIELD, 1)) if begun else config
    configs.check(config, begun and configs.of_document(begun))
    task = tasks.build(config)
    with contextlib.ExitStack() as stack:

        def claim() -> report.Report | None:
            stack.enter_context(workdirs.locked(workdir))
            is_finished = workdirs.is_finished(workdir, stored)
            workdirs.require_compatible(workdir, stored)
            if not is_finished:
                return None
            _log.info("This run has already finished.")
            return documents.read_versioned(workdir.report, report.FORMAT_VERSION)

        if finished := hosts.on_primary(claim):
            return finished
        from rmdc.training import loop  # Only now: Orbax and Optax are slow to import.

        params, seconds = loop.train(task, config, workdir, on_record)
        trained = weights.Weights(params, **configs.as_document(config))
        return hosts.on_primary(_finish, workdir, task, trained, seconds)


def evaluate(trained: weights.Weights, evaluators: Mapping[str, tasks.Evaluator]) -> report.Report:
    return _report(trained, _evaluations(trained, evaluators))


def _finish(
    workdir: Workdir, task: tasks.Task, trained: weights.Weights, seconds: float
) -> report.Report:
    documents.write_atomically(workdir.weights, weights.to_bytes(trained))
    evaluations, about = _evaluations(trained, task.evaluators), workdir.about()
    result = _report(trained, evaluations)
    result["train_seconds"] = seconds
    result |= {field: about[field] for field in ("started", "extended") if field in about}
    result["data_sha256"]["train"] = about["data"]["train_sha256"]
    documents.write_atomically(workdir.outcomes, outcomes.to_bytes(evaluations))
    documents.write_atomically(workdir.report, documents.to_json(result))
    custody.seal(workdir.root)
    return result


def _evaluations(
    trained: weights.Weights, evaluators: Mapping[str, tasks.Evaluator]
) -> dict[str, report.Evaluation]:
    evaluations = {}
    for name, evaluator in evaluators.items():
        _log.info("Evaluating on %s.", name)
        evaluations[name] = evaluator(trained.params)
    return evaluations


def _report(trained: weights.Weights, results: Mapping[str, report.Evaluation]) -> report.Report:
    return report.build(trained.document, trained.sha256, trained.count, results)
