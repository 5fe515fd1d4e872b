"""What happened on each example of an evaluation, kept for paired tests and for drawing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rmdc.evidence import arrays as array_files
from rmdc.evidence.report import Evaluation
from rmdc.storage import Location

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
    return array_files.to_bytes(values, about)


def read(path: Location) -> Outcomes:
    values, about = array_files.read(path, FORMAT_VERSION)
    return Outcomes(values, about["failures"])
