"""Reads results/ through rmdc's own readers, and writes its figures as Markdown."""

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from rmdc.evidence import arms, comparison
from rmdc.evidence.arms import Arm
from rmdc.evidence.conditions import Condition
from rmdc.evidence.gates import terms
from rmdc.evidence.ledger import REGISTRATION, Ledger
from rmdc.evidence.tables import Figure
from rmdc.evidence.verdicts import Standing
from rmdc.experiments import gates

from .blocks import ROOT

RESULTS = ROOT / "results"

Writer = Callable[[Figure], str]


def document(path: str | Path) -> Any:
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

    def shares(self, arm: str, *metrics: str) -> list[str]:
        """Returns the means of some metrics as percentages."""
        return [percent(self.mean(arm, metric)) for metric in metrics]

    def verdict(self, gate: str) -> str:
        """Returns a gate's verdict, which is VOID if it does not follow from the runs."""
        return self.gates[gate].status

    def finding(self, gate: str, write: Writer, index: int = 0) -> tuple[str, str]:
        """Returns the estimate of one of a gate's conditions, and the gate's verdict.

        The interval is today's. If that would give the condition another verdict than the ledger
        has, the interval on which it was judged follows the verdict.
        """
        row = self.gates[gate].table.rows[index]
        figures = [cell for cell in row if isinstance(cell, Figure)]
        claims = Ledger(self.path).find(REGISTRATION, gate)[0]["claims"]
        condition, verdict = Condition(**claims["conditions"][str(index + 1)]), self.verdict(gate)
        if len(figures) > 1 and condition.judge(terms(condition, self.arms))["verdict"] != row[0]:
            verdict += f", as judged on [{write(figures[0]).partition('[')[2]}"
        return write(figures[-1]), verdict

    def gate(self, gate: str, claim: str, write: Writer | None = None, index: int = 0) -> list[str]:
        """Returns a row of `gate_table`, which has an estimate if `write` is given."""
        cells = self.finding(gate, write, index) if write else ("", self.verdict(gate))
        return [f"`{gate}`", claim, *cells]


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


def rounded(x: float, digits: int = 3) -> str:
    """Writes a number to so many significant digits."""
    return f"{float(f'{x:.{digits}g}'):,.10g}"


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


def gate_table(*rows: Sequence[str]) -> str:
    """Writes rows from `Sweep.gate` as a table."""
    return table(["gate", "claim", "estimate", "verdict"], rows, labels=4)


def quoted(*cells: str) -> list[str]:
    """Returns a row of a paper's own figures, in italics."""
    return [cell and f"*{cell}*" for cell in cells]
