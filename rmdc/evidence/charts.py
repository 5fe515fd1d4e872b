"""A report's charts, for its page or as files of their own. An arm has one colour in all."""

import collections
import functools
import io
import re
import urllib.parse
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from rmdc.evidence import grids
from rmdc.evidence.arms import Arm
from rmdc.evidence.comparison import Comparison, estimate, matching
from rmdc.evidence.tables import is_share, printable

# Okabe and Ito's, which colour-blind readers can tell apart, then some of Tol's.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255")
OTHERS = "#999999"
MAX_POINTS = 200  # Of one curve. A longer log is averaged down to this.
MAX_LABELS = 16  # With more arms than this, dots go unnamed.
_BUDGETED = re.compile(r"(.+)_(?:within|at)_(\d+)")
# Text stays text, and the same figure gives the same bytes.
_FILE_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "rmdc",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}
PLAIN_STYLE: Any = {"text.parse_math": False}  # For making a text that holds a user's words.
_STYLE: Any = PLAIN_STYLE | {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_NO_DATES: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


class Chart(NamedTuple):
    """A chart that is drawn only when it is rendered."""

    name: str  # "Y-by-X", which is safe as a file's name.
    caption: str
    labels: tuple[str, str]  # Across, and up.
    draw: Callable[[Axes], None]
    legend: Sequence[tuple[str, str]]  # Names and colours.
    is_by_arm: bool = True  # A page has one legend for all of these.

    def render(self, form: str = "svg", *, is_alone: bool = True) -> bytes:
        """Returns the chart as "svg", "pdf" or "png". Alone, it always has its legend."""
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            if form == "svg":
                warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer has the fonts.
            figure = Figure(figsize=(4.6, 3))
            axes = figure.add_axes((0.17, 0.16, 0.79, 0.8))
            axes.set(xlabel=printable(self.labels[0]), ylabel=printable(self.labels[1]))
            axes.grid(alpha=0.25)
            if is_share(self.labels[1]):
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            self.draw(axes)
            axes.autoscale_view()
            if len(self.legend) > 1 and (is_alone or not self.is_by_arm):
                lines = [Line2D([], [], color=colour) for _, colour in self.legend]
                names = [printable(name) for name, _ in self.legend]
                axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
            box = "tight" if is_alone or not self.is_by_arm else None
            return saved(figure, form, dpi=300, bbox_inches=box)


def saved(figure: Figure, form: str, **options: Any) -> bytes:
    """Returns a figure's file, with no date in it. The options are those of `Figure.savefig`."""
    stream = io.BytesIO()
    with matplotlib.rc_context(_FILE_STYLE):
        figure.savefig(stream, format=form, metadata=_NO_DATES.get(form), **options)
    return stream.getvalue()


class Charts(NamedTuple):
    """The charts of a report, by the section of its page."""

    fields: list[Chart]
    compute: list[Chart]
    learning: list[Chart]
    lead: Chart | None  # The first that was asked for, or else the first of all.

    @property
    def named(self) -> dict[str, Chart]:
        return {chart.name: chart for chart in (*self.fields, *self.compute, *self.learning)}


def of(comparison: Comparison, against: Sequence[str] = ()) -> Charts:
    """Returns the learning curves, and the charts of the comparison's first metric.

    Args:
      comparison: The arms and their metrics.
      against: Patterns for further metrics, costs or varied fields to chart that metric against.
    """
    arms, varied = comparison.arms, comparison.varied
    learning = learning_curves(arms)
    if not comparison.metrics:
        return Charts([], [], learning, next(iter(learning), None))
    metric = comparison.metrics[0]
    scored = [arm for arm in arms if metric in arm.metrics]
    known = dict.fromkeys(name for arm in scored for name in (*arm.metrics, *arm.costs))
    asked = matching([*known, *varied], against, "this report")
    usual = [*varied] if len(varied) <= grids.MOST_FIELDS else []
    usual += ["train_seconds"] * ("train_seconds" in known)
    found = {
        other: against_metric(arms, metric, other)
        if other in known
        else against_field(scored, metric, other, varied)
        for other in dict.fromkeys([*usual, *asked])
    }
    fields = [chart for other, chart in found.items() if other not in known]
    compute = against_budget(arms, metric.partition(".")[0])
    compute += [chart for other, chart in found.items() if other in known]
    lead = found[asked[0]] if asked else next(iter(fields + compute + learning), None)
    return Charts(fields, compute, learning, lead)


def colour(index: int) -> str:
    return COLOURS[index] if index < len(COLOURS) else OTHERS


def legend(names: Sequence[str]) -> list[tuple[str, str]]:
    """Returns the names that get a colour, with it, and then a count of the grey ones."""
    rest = len(names) - len(COLOURS)
    return [*zip(names, COLOURS, strict=False), *[(f"{rest} more", OTHERS)] * (rest > 0)]


def learning_curves(arms: Sequence[Arm]) -> list[Chart]:
    """Returns a chart for each logged metric, even one that only some steps have."""
    curves = collections.defaultdict(list)
    for index, arm in reversed(list(enumerate(arms))):  # The coloured arms are drawn last.
        for run in arm.runs:
            series = collections.defaultdict(list)
            for record in run.log():
                for name, value in record.items():
                    series[name].append((record["step"], value))
            for name, points in series.items():
                if name not in ("step", "seconds"):
                    curves[name].append((_thinned(np.array(points, float)), colour(index)))

    def draw(lines: Sequence[tuple[np.ndarray, str]], axes: Axes) -> None:
        paths, colours = zip(*lines, strict=True)
        axes.add_collection(LineCollection(paths, colors=colours, linewidths=1.2, alpha=0.8))
        ends = np.array([path[-1] for path in paths])  # A log of one record has no line.
        axes.scatter(ends[:, 0], ends[:, 1], c=colours, s=6)

    return [
        Chart(
            name=_name(name, "step"),
            caption=f"{name} in training, a line for each run",
            labels=("step", name),
            draw=functools.partial(draw, lines),
            legend=legend([arm.name for arm in arms]),
        )
        for name, lines in curves.items()
    ]


def against_budget(arms: Sequence[Arm], evaluator: str) -> list[Chart]:
    """Returns a curve of NAME against N for the metrics named `NAME_within_N` or `NAME_at_N`."""
    curves: dict[str, dict[int, list]] = collections.defaultdict(dict)
    for index, arm in enumerate(arms):
        for metric in arm.metrics:
            if metric.startswith(f"{evaluator}.") and (match := _BUDGETED.fullmatch(metric)):
                curves[match[1]].setdefault(index, []).append((int(match[2]), metric))

    def draw(lines: Mapping[int, list], axes: Axes) -> None:
        for index in sorted(lines, reverse=True):
            budgets, metrics = zip(*sorted(lines[index]), strict=True)
            figures = [estimate(metric, arms[index].sample(metric))[:3] for metric in metrics]
            values, lows, highs = zip(*figures, strict=True)
            axes.plot(budgets, values, ".-", color=colour(index))
            if index < len(COLOURS):
                axes.fill_between(budgets, lows, highs, color=colour(index), alpha=0.15, lw=0)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(ScalarFormatter())

    return [
        Chart(
            name=_name(name, "budget"),
            caption=f"{name} against its budget, with 95% intervals",
            labels=("budget at test time", name),
            draw=functools.partial(draw, lines),
            legend=legend([arm.name for arm in arms]),
        )
        for name, lines in curves.items()
    ]


def against_metric(arms: Sequence[Arm], metric: str, other: str) -> Chart:
    """Returns a dot for each run. `other` is another metric, or one of `runs.COSTS`."""

    def draw(axes: Axes) -> None:
        dots = []
        for index, arm in reversed(list(enumerate(arms))):
            if {metric, other} <= {*arm.metrics, *arm.costs}:
                points = np.stack([arm.sample(each).values for each in (other, metric)], 1)
                dots += [(*point, colour(index)) for point in points]
                if len(arms) <= MAX_LABELS:
                    axes.annotate(printable(arm.name), tuple(points.mean(0)), fontsize=6)
        across, up, colours = zip(*dots, strict=True)
        axes.scatter(across, up, c=colours, s=24, alpha=0.8)

    described = "training time" if other == "train_seconds" else other
    return Chart(
        name=_name(metric, other),
        caption=f"{metric} against {described}, a dot for each run",
        labels=(other, metric),
        draw=draw,
        legend=legend([arm.name for arm in arms]),
    )


def against_field(arms: Sequence[Arm], metric: str, field: str, varied: grids.Varied) -> Chart:
    """Returns each arm's mean against a config field. A line joins arms that differ in no other."""
    values = {
        arm.name: grids.shown(varied[field][arm.name]) for arm in arms if arm.name in varied[field]
    }
    lines = collections.defaultdict(list)
    for arm in arms:
        if arm.name in values:
            others = (
                f"{name}={grids.shown(each[arm.name])}"
                for name, each in varied.items()
                if name != field and arm.name in each
            )
            lines[", ".join(others)].append(arm)
    # A line of one arm is named after it, which is shorter than a list of many fields.
    names = [label if len(line) > 1 else line[0].name for label, line in lines.items()]

    def draw(axes: Axes) -> None:
        ticks: list[Any] = list(dict.fromkeys(values.values()))
        is_numeric = not any(isinstance(tick, str) for tick in ticks)
        places = {tick: tick if is_numeric else place for place, tick in enumerate(ticks)}
        for index, line in reversed(list(enumerate(lines.values()))):
            points = sorted(
                (places[values[arm.name]], *estimate(metric, arm.sample(metric))[:3])
                for arm in line
            )
            across, means, lows, highs = zip(*points, strict=True)
            axes.plot(across, means, "o-", color=colour(index), markersize=4)
            axes.vlines(across, lows, highs, color=colour(index), alpha=0.4)
        if is_numeric and ticks and 0 < 8 * min(ticks) <= max(ticks):
            axes.set_xscale("log")
        if len(ticks) <= MAX_LABELS:
            labels = [printable(f"{t:.4g}" if isinstance(t, float) else str(t)) for t in ticks]
            axes.set_xticks(list(places.values()), labels, rotation=0 if is_numeric else 20)
            axes.minorticks_off()

    return Chart(
        name=_name(metric, field),
        caption=f"{metric} against {field}, with 95% intervals",
        labels=(field, metric),
        draw=draw,
        legend=legend(names),
        is_by_arm=False,
    )


def _name(up: str, across: str) -> str:
    return urllib.parse.quote(f"{up}-by-{across}", safe="")


def _thinned(points: np.ndarray) -> np.ndarray:
    starts = np.unique(np.linspace(0, len(points), MAX_POINTS, endpoint=False).astype(int))
    return np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
