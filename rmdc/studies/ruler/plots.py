"""The calibration plot, from a report. This needs no JAX."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rmdc.errors import InputError
from rmdc.evidence import charts
from rmdc.evidence.tables import printable
from rmdc.studies.ruler.probe import BINS, bin_name


def calibration(metrics: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Draws how often each score was right, and below that how often it was given."""
    figure = Figure(figsize=(5.5, 5.5), layout="constrained")
    shares, counts = figure.subplots(2, sharex=True, height_ratios=(5, 2))
    binned = {
        name: [((n + 0.5) / BINS, own[bin_name(n)]) for n in range(BINS) if bin_name(n) in own]
        for name, own in metrics.items()
    }
    if not (binned := {name: points for name, points in binned.items() if points}):
        raise InputError("the report has no calibration metrics; give that of a ruler")
    shares.stairs(
        np.arange(1, BINS + 1) / BINS,
        np.linspace(0, 1, BINS + 1),
        baseline=np.arange(BINS) / BINS,
        fill=True,
        color="0.88",
        label="calibrated",
    )
    for index, (name, points) in enumerate(binned.items()):
        scores = np.array([centre for centre, _ in points]) + (index - len(binned) / 2 + 0.5) / 80
        value, low, high, n = (
            np.array([each[part] for _, each in points]) for part in ("value", "low", "high", "n")
        )
        style: dict[str, Any] = dict(color=charts.colour(index), marker="o", ms=4, ls="")
        shares.errorbar(scores, value, (value - low, high - value), label=printable(name), **style)
        counts.plot(scores, n, **style)
    shares.set(ylabel="share that is legal, with 95% interval")
    counts.set(xlabel="the ruler's score, in tenths", ylabel="bits", yscale="log", xlim=(0, 1))
    for text in shares.legend(loc="upper left").get_texts():
        text.set_parse_math(False)
    return figure
