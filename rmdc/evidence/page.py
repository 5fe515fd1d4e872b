"""A run or a sweep as one HTML page, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from importlib import resources

import jinja2

from rmdc.evidence import charts, documents, tables
from rmdc.evidence.arms import Arm
from rmdc.evidence.comparison import Comparison, estimate
from rmdc.evidence.tables import Table
from rmdc.evidence.verdicts import Standing


def render(
    title: str, comparison: Comparison, standings: Sequence[Standing], drawn: charts.Charts
) -> str:
    """Returns the page of a comparison, with its gates and its charts."""
    arms, base, metrics = comparison.arms, comparison.reference, comparison.metrics
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["data_url"] = _data_url
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    evaluator = metrics[0].partition(".")[0] if metrics else "test"
    shown = arms[: len(charts.COLOURS)]
    return environment.from_string(template).render(
        title=title,
        run_count=sum(len(arm.runs) for arm in arms),
        arm_count=len(arms),
        legend=charts.legend([arm.name for arm in arms]),
        shown_count=len(shown),
        standings=standings,
        tables=comparison.tables,
        all_metrics=_all_metrics(shown),
        downloads={name: tables.FORMATS[name] for name in tables.FOR_PAPERS},
        drawn=drawn,
        failures=[each for arm in shown if (each := _failures(arm, evaluator))[1]],
        reference=base.name,
        config=documents.to_json(base.runs[0].config).decode(),
    )


def _all_metrics(arms: Sequence[Arm]) -> Table:
    columns = [{m: estimate(m, arm.sample(m)) for m in arm.metrics} for arm in arms]
    names = dict.fromkeys(metric for column in columns for metric in column)
    rows = [[name, *(column.get(name) for column in columns)] for name in names]
    return Table("Means, with 95% intervals", ["metric", *(arm.name for arm in arms)], rows)


def _failures(arm: Arm, evaluator: str) -> tuple[str, list[str]]:
    """Those of the arm's first run that has any."""
    for run in arm.runs:
        if drawings := run.outcomes.failures.get(evaluator):
            return f"{arm.name}, seed {run.seed}, on {evaluator}", drawings
    return arm.name, []


def _data_url(content: str | bytes, kind: str) -> str:
    """As an image, an SVG can run no script and fetch nothing, whoever drew it."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
