"""Reads results/ through rmdc's own readers, and writes its figures as Markdown."""

import functools
import json
from collections.abc import Iterable, Sequence
from typing import Any

from rmdc.evidence import arms, comparison, intervals
from rmdc.evidence.arms import Arm
from rmdc.evidence.tables import Figure
from rmdc.evidence.verdicts import Standing
from rmdc.experiments import gates

from .blocks import ROOT

RESULTS = ROOT / "results"


def document(path: str) -> Any:
    """Returns the content of a JSON file under results/."""
    return json.loads((RESULTS / path).read_bytes())


class Sweep:
    """The published runs under a path in results/. A metric with no evaluator is of `test`."""

    def __init__(self, path: str) -> None:
        self.path = RESULTS / path

    @functools.cached_property
    def arms(self) -> dict[str, Arm]:
        return {arm.name: arm for arm in arms.gathered([self.path])[0]}

    @functools.cached_property
    def gates(self) -> dict[str, Standing]:
        return {standing.gate: standing for standing in gates.standings(self.path)}

    def values(self, arm: str, metric: str) -> list[float]:
        """Returns a metric of each seed."""
        return self.arms[arm].sample(_named(metric)).values.tolist()

    def mean(self, arm: str, metric: str) -> float:
        """Returns a metric's mean over the seeds."""
        return float(self.arms[arm].sample(_named(metric)).values.mean())

    def estimate(self, arm: str, metric: str) -> Figure:
        """Returns a metric's mean with its interval, as `rmdc compare` gives it."""
        return comparison.estimate(_named(metric), self.arms[arm].sample(_named(metric)))

    def difference(self, arm: str, other: str, metric: str) -> Figure:
        """Returns one arm's lead over another, as `rmdc compare` gives it."""
        pooled = arms.samples(self.arms.values(), _named(metric))
        return Figure(*intervals.interval([(1, pooled[arm]), (-1, pooled[other])]))

    def verdict(self, gate: str) -> str:
        """Returns a gate's verdict, which is VOID if it does not follow from the runs."""
        return self.gates[gate].status

    def judged(self, gate: str, condition: int = 0) -> Figure:
        """Returns the estimate and interval on which a condition's verdict was given."""
        return self._figures(gate, condition)[0]

    def current(self, gate: str, condition: int = 0) -> Figure:
        """Returns a condition's estimate, with the interval of today's method."""
        return self._figures(gate, condition)[-1]

    def _figures(self, gate: str, condition: int) -> list[Figure]:
        return [cell for cell in self.gates[gate].table.rows[condition] if isinstance(cell, Figure)]


def _named(metric: str) -> str:
    return metric if "." in metric else f"test.{metric}"


def number(x: float | Figure, digits: int = 0, scale: float = 1, unit: str = "") -> str:
    """Writes a number, or a figure with its interval.

    >>> number(Figure(1234.56, -0.01, 2000), digits=1)
    '1,234.6 [0.0, 2,000.0]'
    """
    if not isinstance(x, Figure):
        return f"{x * scale:z,.{digits}f}{unit}"
    value, low, high = (number(part, digits, scale) for part in x[:3])
    return f"{value}{unit}" if x.low == x.high else f"{value}{unit} [{low}, {high}]"


def percent(x: float | Figure, digits: int = 1) -> str:
    """Writes a share, with more digits if it would otherwise round to all or to none.

    >>> percent(Figure(0.894, 0.72, 0.964)), percent(0.9998), percent(1.0)
    ('89.4% [72.0, 96.4]', '99.98%', '100%')
    """
    value = x.value if isinstance(x, Figure) else x
    if value in (0, 1) and not isinstance(x, Figure):
        return f"{value:.0%}"
    while 0 < value < 1 and round(value, digits + 2) in (0, 1):
        digits += 1
    return number(x, digits, scale=100, unit="%")


def change(x: Figure, digits: int = 1, scale: float = 100) -> str:
    """Writes a difference with its sign, by default in percentage points.

    >>> change(Figure(0.027, -0.089, 0.143))
    '+2.7 [-8.9, 14.3]'
    """
    text = number(x, digits, scale)
    return text if text.startswith("-") else f"+{text}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """Writes cells of Markdown as a table. The first `labels` columns are aligned left."""
    rule = ["---" if column < labels else "--:" for column in range(len(header))]
    lines = [header, rule, *rows]
    if ragged := [line for line in lines if len(line) != len(header)]:
        raise ValueError(f"the row {ragged[0]} does not fit the header {header}")
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
