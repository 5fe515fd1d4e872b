"""Sets trained models beside what is known exactly of each family, as a table and as a plot."""

import re
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rmdc.data_gen import graph_families
from rmdc.errors import InputError
from rmdc.evidence import charts, comparison, tables
from rmdc.evidence.arms import Arm
from rmdc.studies.graph_generation.settings import FAMILIES

_MEASURED = {
    "one pass": "curves.{}_one_pass_validity",
    "validity": "test.{}_validity",
    "coverage": "test.{}_coverage",
    "distance": "test.{}_distance",
}


def table(arms: Sequence[Arm]) -> tables.Table:
    """A row for each family of each arm. With no arms, the exact columns alone."""
    header = ["family", "members", "TC (bits)", "true marginals", "mean marginal"]
    if not arms:
        return tables.Table("Graph families", header, [_exact(family) for family in FAMILIES])
    rows = [
        [arm.name, *_exact(family), *(_measured(arm, m.format(family)) for m in _MEASURED.values())]
        for arm in arms
        for family in _families(arm)
    ]
    return tables.Table("Graph families", ["arm", *header, *_MEASURED], rows)


def plot(arms: Sequence[Arm]) -> Figure:
    """Draws one-pass validity, and validity by passes, against total correlation."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    one_pass, by_passes = figure.subplots(1, 2, sharex=True)
    names = sorted({name for arm in arms for name in _families(arm)} or FAMILIES, key=_correlation)
    truth = [graph_families.exact(name).marginal_validity for name in names]
    for axes in (one_pass, by_passes):
        style = dict(color="black", mfc="none", ms=9, label="true marginals, one pass")
        axes.plot([*map(_correlation, names)], truth, "o", **style)
        axes.set(xlabel="total correlation (bits)", ylabel="valid samples")
    for number, arm in enumerate(arms):
        families = sorted(_families(arm), key=_correlation)
        own, shape = f"curves.{families[0]}_", "xs^vD<>"[number % 7]
        ends = [m.removeprefix(own) for m in arm.metrics if m.startswith(own)]
        series = [end for end in ends if re.fullmatch(r"one_pass_validity|validity_at_\d+", end)]
        for shade, end in enumerate(sorted(series, key=lambda end: (end[0], len(end), end))):
            values = [arm.sample(f"curves.{f}_{end}").estimates[:, 0].mean() for f in families]
            passes = end.rpartition("_at_")[2]
            axes, label = (
                (by_passes, f"{passes} passes") if passes.isdigit() else (one_pass, "one pass")
            )
            style = dict(color=charts.colour(shade), ms=5, label=f"{arm.name}, {label}")
            axes.plot([*map(_correlation, families)], values, shape, **style)
    one_pass.set_yscale("log")
    by_passes.yaxis.set_major_formatter(PercentFormatter(1))
    with matplotlib.rc_context(charts.PLAIN_STYLE):
        one_pass.legend(fontsize=8)
        by_passes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _families(arm: Arm) -> list[str]:
    if not (families := arm.runs[0].config.get("data", {}).get("families")):
        raise InputError(f"{arm.runs[0].folder} is not a run of configs/graph_families.py")
    return families


def _correlation(family: str) -> float:
    return graph_families.exact(family).total_correlation


def _exact(family: str) -> list[tables.Cell]:
    exact = graph_families.exact(family)
    shares = (tables.Figure(x, x, x, True) for x in (exact.marginal_validity, exact.blind_validity))
    return [family, exact.size, exact.total_correlation, *shares]


def _measured(arm: Arm, metric: str) -> tables.Cell:
    return comparison.estimate(metric, arm.sample(metric)) if metric in arm.metrics else None
