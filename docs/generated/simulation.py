"""The tables of how often a gate is wrong, in docs/guide/experiments.md."""

from .blocks import block
from .figures import document, number, table


def _rates(group: str) -> str:
    rows = [
        [name, *(number(rate, 1, scale=100, unit="%") for rate in rates.values())]
        for name, rates in document("simulation.json")[group].items()
    ]
    return table(["arms", "3 seeds", "4 seeds", "5 seeds"], rows)


@block
def gains() -> str:
    return _rates("gains")


@block
def nulls() -> str:
    return _rates("nulls")


@block
def limits() -> str:
    return _rates("limits")
