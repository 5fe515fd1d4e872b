"""What happened on each example of an evaluation, kept for paired tests and for drawing."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from rmdc.errors import InputError
from rmdc.evidence import documents
from rmdc.evidence.report import Evaluation

FORMAT_VERSION = 1
FILE_NAME = "outcomes.safetensors"


class Outcomes(NamedTuple):
    values: dict[str, np.ndarray]  # Under "EVALUATOR.METRIC".
    failures: dict[str, list[str]]  # Each evaluator's drawings, as SVG.


def of(evaluations: Mapping[str, Evaluation]) -> Outcomes:
    values = {
        f"{name}.{metric}": np.asarray(array, order="C")
        for name, evaluation in evaluations.items()
        for metric, array in evaluation.outcomes.items()
    }
    return Outcomes(values, {name: list(each.failures) for name, each in evaluations.items()})


def to_bytes(evaluations: Mapping[str, Evaluation]) -> bytes:
    values, failures = of(evaluations)
    about = {"format_version": FORMAT_VERSION, "failures": failures}
    return safetensors.numpy.save(values, {"rmdc": json.dumps(about)})


def read(path: Path) -> Outcomes:
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            about = json.loads((stored.metadata() or {}).get("rmdc", "null"))
            about = documents.require_version(about, FORMAT_VERSION, path)
            values = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a readable safetensors file: {error}") from None
    return Outcomes(values, about["failures"])
