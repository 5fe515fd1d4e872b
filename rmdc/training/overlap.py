"""Says how many scored examples were trained on, by the fingerprints stored with the weights."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import weights
from rmdc.training.workdir import Workdir

_log = logging.getLogger(__name__)


def seen_by(source: str | Location | None, trained: weights.Weights) -> np.ndarray | None:
    """Returns the fingerprints of what the weights at `source` were trained on, if that is known.

    A file of format 1 has none. Its training set is made or read again, and is believed only if it
    has the hash that the run recorded.
    """
    if trained.format_version > 1:
        return trained.seen
    from rmdc.training import task as tasks

    try:
        about = Workdir(weights.located(source).parent).about()
        task = tasks.build(configs.of_document(trained.document))
        is_same = about["config"] == trained.config
        is_same = is_same and task.train_sha256() == about["data"]["train_sha256"]
        return task.seen() if is_same else None
    except (InputError, OSError, KeyError):
        return None


def described(
    evaluations: Mapping[str, Evaluation], trained: weights.Weights
) -> dict[str, dict[str, Any]]:
    """Returns a report's `data`: each evaluator's source, and how much of it was trained on."""
    found: dict[str, dict[str, Any]] = {}
    for name, evaluation in evaluations.items():
        if (origin := evaluation.origin) is None:
            continue
        about = found[name] = {"source": origin.source, "examples": len(origin.fingerprints)}
        if trained.seen is None:
            # A user's task may score a built-in split, and train on anything.
            is_built_in = str(trained.config.get("task")).startswith("rmdc.")
            is_new = origin.is_split_off and is_built_in and not trained.config.get("start_from")
            about["trained_on"] = 0 if is_new else None
            continue
        is_seen = np.isin(origin.fingerprints, trained.seen).any(-1)
        about["trained_on"] = int(is_seen.sum())
        if is_seen.any() and not is_seen.all():
            own = [(k, v) for k, v in evaluation.outcomes.items() if len(v) == is_seen.size]
            others = statistics.of_outcomes({metric: values[~is_seen] for metric, values in own})
            about["others"] = {metric: estimate._asdict() for metric, estimate in others.items()}
    return found


def warn(report: Mapping[str, Any]) -> None:
    """Logs each set of a report that is not known to be held out."""
    for name, about in report.get("data", {}).items():
        if about["trained_on"] is None:
            _log.warning("Could not check %s against the training puzzles.", name)
        elif about["trained_on"]:
            counts = about["trained_on"], about["examples"]
            _log.warning("%d of the %d puzzles in %s were trained on.", *counts, name)
