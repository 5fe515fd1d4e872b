"""A whole run: from a config to weights and a report."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from ml_collections import ConfigDict

from rmdc.evidence import documents, report
from rmdc.training import config as configs
from rmdc.training import loop, weights, workdir
from rmdc.training import task as tasks

_log = logging.getLogger(__name__)


def run(
    config: ConfigDict, path: str | Path, on_record: Callable[[loop.Record], None] = lambda _: None
) -> report.Report:
    """Trains, or resumes, then evaluates. A finished run just gives its report."""
    task, stored = tasks.build(config), configs.plain(config)
    with workdir.claimed(path, stored) as folder:
        if folder.report.exists() and folder.weights.exists():
            finished = documents.read_versioned(folder.report, report.FORMAT_VERSION)
            if finished.get("config") == stored:
                _log.info("This run has already finished.")
                return finished
        params, seconds = loop.train(task, config, folder, on_record)
        trained = weights.Weights(params, stored)
        documents.write_atomically(folder.weights, weights.to_bytes(trained))
        result = evaluate(trained, task.evaluators) | {"train_seconds": seconds}
        result["data_sha256"]["train"] = task.train_sha256()
        documents.write_atomically(folder.report, documents.to_json(result))
        return result


def evaluate(trained: weights.Weights, evaluators: Mapping[str, tasks.Evaluator]) -> report.Report:
    evaluations = {}
    for name, evaluator in evaluators.items():
        _log.info("Evaluating on %s.", name)
        evaluations[name] = evaluator(trained.params)
    return report.build(trained.config, trained.sha256, trained.count, evaluations)
