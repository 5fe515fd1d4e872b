"""The report of a run or an evaluation: every figure, with what is needed to replay it."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from rmdc.evidence import provenance
from rmdc.evidence.statistics import Estimate

FORMAT_VERSION = 1
Report = dict[str, Any]


class Evaluation(NamedTuple):
    metrics: dict[str, Estimate]
    data_sha256: str  # Of the examples that were scored.
    # Per-example values under the name of the metric that is their mean, for paired tests.
    outcomes: Mapping[str, np.ndarray] = MappingProxyType({})
    failures: Sequence[str] = ()  # A few examples that went wrong, each drawn as an SVG document.
    hashes: Mapping[str, str] = MappingProxyType({})  # Of whatever else the figures rest on.


def build(
    document: Mapping[str, Any],
    weights_sha256: str,
    parameters: int,
    evaluations: Mapping[str, Evaluation],
) -> Report:
    """`document` holds the config and the version of its defaults."""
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
