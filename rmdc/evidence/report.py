"""The report of a run or an evaluation: every figure, with what is needed to replay it."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from rmdc.evidence import provenance
from rmdc.evidence.statistics import Estimates

FORMAT_VERSION = 1
Report = dict[str, Any]


class Origin(NamedTuple):
    """Where scored examples came from, so that a report can say how many were trained on."""

    source: str  # A file's name, or "generated".
    fingerprints: np.ndarray  # uint64[example, view]. It is trained on if any view of it was.
    is_split_off: bool = False  # Whether the generator keeps them out of this run's training.


class Evaluation(NamedTuple):
    """What an evaluator returns."""

    metrics: Estimates
    data_sha256: str  # Of the examples that were scored.
    # Per-example values under the name of the metric that is their mean, for paired tests.
    outcomes: Mapping[str, np.ndarray] = MappingProxyType({})
    failures: Sequence[str] = ()  # A few examples that went wrong, each drawn as an SVG document.
    hashes: Mapping[str, str] = MappingProxyType({})  # Of whatever else the figures rest on.
    origin: Origin | None = None


def build(
    document: Mapping[str, Any],
    weights_sha256: str,
    parameters: int,
    evaluations: Mapping[str, Evaluation],
) -> Report:
    """Returns a report. `document` holds the config and the version of its defaults."""
    hashes = {name: dict(result.hashes) for name, result in evaluations.items() if result.hashes}
    return {
        "format_version": FORMAT_VERSION,
        "weights_sha256": weights_sha256,
        "parameters": parameters,
        **document,
        **provenance.code(),
        "versions": provenance.versions(),
        "hardware": provenance.hardware(),
        "data_sha256": {name: result.data_sha256 for name, result in evaluations.items()},
        **({"hashes": hashes} if hashes else {}),
        "metrics": {
            name: {metric: estimate._asdict() for metric, estimate in result.metrics.items()}
            for name, result in evaluations.items()
        },
    }
