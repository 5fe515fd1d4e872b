"""Writes one self-contained HTML page for a run or a sweep.

Usage: rmdc report DIR ... [--output=report.html] [--tables=FOLDER] [--against=METRIC ...]

DIR is as in `rmdc compare`. The page has the gates' verdicts, the comparison, accuracy against
compute, learning curves, and some failures drawn.
"""

import logging
from pathlib import Path

from absl import flags

from rmdc.cli.compare import define_comparison_flags
from rmdc.cli.output import open_output, require_writable
from rmdc.errors import InputError
from rmdc.evidence import comparison, ledger, runs, tables, verdicts


def define_flags(flag_values: flags.FlagValues) -> None:
    def text(name: str, default: str | None, help: str) -> None:
        flags.DEFINE_string(name, default, help, flag_values=flag_values)

    define_comparison_flags(flag_values)
    text("output", "report.html", "The page's file, or - for standard output.")
    text("tables", None, "A folder that gets each table as Markdown, LaTeX and CSV too.")
    text("title", None, "The page's title. Default: the folders' names.")
    flags.DEFINE_multi_string(
        "against", [], "Chart the first metric against this one too.", flag_values=flag_values
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    if not args:
        raise InputError("report needs a work directory. See `rmdc report --help`.")
    paths = [Path(arg).expanduser() for arg in args]
    require_writable(flag_values.output)
    require_writable(flag_values.tables)
    compared = comparison.compared(paths, flag_values.reference, flag_values.metric)
    charted = [arm for arm in compared.arms if set(compared.metrics[:1]) <= set(arm.metrics)]
    known = list(dict.fromkeys(name for arm in charted for name in (*arm.metrics, *runs.COSTS)))
    against = comparison.matching(known, flag_values.against, "this report")
    # A run's ledger is in its sweep's folder, above that of its arm.
    roots = (run.folder.absolute().parent.parent for arm in compared.arms for run in arm.runs)
    books = map(ledger.Ledger, dict.fromkeys(roots))
    standings = [standing for book in books for standing in verdicts.standings(book)]
    names = ", ".join(path.resolve().name for path in paths[:3]) + ", ..." * (len(paths) > 3)

    from rmdc.evidence import page

    if flag_values.tables:
        named = {f"gate-{number}": each.table for number, each in enumerate(standings, 1)}
        _write_tables(Path(flag_values.tables), compared.tables | named)
    with open_output(flag_values.output) as stream:
        html = page.render(flag_values.title or names, compared, standings, against)
        stream.write(html.encode(errors="replace"))
    if flag_values.output != "-":
        logging.getLogger(__name__).info("The report is in %s.", flag_values.output)
    return 0


def _write_tables(folder: Path, named: dict[str, tables.Table]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in named.items():
        for suffix, write in (tables.FORMATS[form] for form in tables.FOR_PAPERS):
            with open_output(folder / (name + suffix)) as stream:
                stream.write(write(table).encode(errors="replace"))
