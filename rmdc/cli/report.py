"""Writes one self-contained HTML page for a run or a sweep, or its charts as files.

Usage: rmdc report DIR ... [--output=report.html] [--tables=FOLDER] [--charts=FOLDER]
       rmdc report DIR ... --output=FILE.pdf [--chart=NAME | --against=METRIC_OR_FIELD]

DIR is as in `rmdc compare`. The page has the gates' verdicts, the comparison, accuracy against
compute and against the fields that vary, learning curves, and some failures drawn. An --output
that ends in .pdf, .svg or .png gets one chart in place of the page.
"""

import logging
from pathlib import Path

from absl import flags

from rmdc import storage
from rmdc.cli.compare import compared, define_comparison_flags
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, require_writable
from rmdc.errors import InputError
from rmdc.evidence import ledger, tables, verdicts
from rmdc.evidence.comparison import Comparison

_PAGES = ("", "html", "htm")
_PICTURES = ("pdf", "svg", "png")


def define_flags(define: Flags) -> None:
    define_comparison_flags(define)
    define.text(
        "output", "The page's file, a chart's file, or - for standard output.", "report.html"
    )
    define.text("tables", "A folder that gets each table as Markdown, LaTeX and CSV too.")
    define.text("title", "The page's title. Default: the folders' names.")
    define.text("chart", "The chart that --output gets, as in loss-by-step. Default: the first.")
    define.text("charts", "A folder that gets every chart as a file too.")
    define.choice("chart_format", "The format for --charts.", _PICTURES, "pdf")
    define.texts("against", "Chart the first metric against this metric, cost or config field too.")


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    if not args:
        raise InputError("report needs a work directory. See `rmdc report --help`.")
    paths, output = [storage.at(arg) for arg in args], flag_values.output
    form = Path(output).suffix.lower().removeprefix(".")
    if form not in _PAGES + _PICTURES:
        raise InputError(f"--output must end in .html, .pdf, .svg or .png, got {output!r}")
    if flag_values.chart and form not in _PICTURES:
        raise InputError("--chart needs an --output that ends in .pdf, .svg or .png")
    require_writable(output)
    require_writable(flag_values.tables)
    require_writable(flag_values.charts)
    comparison = compared(flag_values, paths)
    standings = _standings(comparison)

    from rmdc.evidence import charts, page

    drawn = charts.of(comparison, flag_values.against)
    if form in _PICTURES:
        chart = drawn.named.get(flag_values.chart) if flag_values.chart else drawn.lead
        if chart is None:
            asked = f" named {flag_values.chart!r}" if flag_values.chart else ""
            raise InputError(
                f"there is no chart{asked}; the charts: {', '.join(drawn.named) or 'none'}"
            )
        content, what = chart.render(form), f"The chart {chart.name}"
    else:
        names = ", ".join(path.resolve().name for path in paths[:3]) + ", ..." * (len(paths) > 3)
        html = page.render(flag_values.title or names, comparison, standings, drawn)
        content, what = html.encode(errors="replace"), "The report"
    files = {}
    if flag_values.tables:
        named = {f"gate-{number}": each.table for number, each in enumerate(standings, 1)}
        for name, table in (comparison.tables | named).items():
            for suffix, write in (tables.FORMATS[each] for each in tables.FOR_PAPERS):
                text = write(table).encode(errors="replace")
                files[Path(flag_values.tables, name + suffix)] = text
    if flag_values.charts:
        suffix = flag_values.chart_format
        for name, each in drawn.named.items():
            files[Path(flag_values.charts, f"{name}.{suffix}")] = each.render(suffix)
    for path in files:  # A refusal comes before anything is written.
        require_writable(path, comparison.sources)
    for folder in {path.parent for path in files}:
        folder.mkdir(parents=True, exist_ok=True)
    for path, data in [*files.items(), (output, content)]:
        with open_output(path, comparison.sources) as stream:
            stream.write(data)
    if output != "-":
        logging.getLogger(__name__).info("%s is in %s.", what, output)
    return 0


def _standings(comparison: Comparison) -> list[verdicts.Standing]:
    """A run's ledger is in its sweep's folder, above that of its arm."""
    roots = (run.folder.absolute().parent.parent for arm in comparison.arms for run in arm.runs)
    books = map(ledger.Ledger, dict.fromkeys(roots))
    return [standing for book in books for standing in verdicts.standings(book)]
