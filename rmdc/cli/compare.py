"""Sets runs side by side, pooled over seeds, with paired tests on the same examples.

Usage: rmdc compare DIR ...

Each DIR is a run, a folder of runs that differ only in their seed, or a sweep's folder of those.

  rmdc compare runs/sweep --metric='test.board_accuracy*' --output=results.tex
  rmdc compare runs/wide runs/narrow --reference=narrow
"""

import logging
from pathlib import Path

from absl import flags

from rmdc.cli.output import open_output, require_writable
from rmdc.cli.tables import chosen_format, define_output_flags
from rmdc.errors import InputError
from rmdc.evidence import comparison


def define_comparison_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "metric",
        [],
        "A metric, as in test.board_accuracy; * matches any text. Default: the first metric of "
        "test, and those with per-example outcomes.",
        flag_values=flag_values,
    )
    flags.DEFINE_string(
        "reference",
        None,
        "The arm that the others are set against. Default: control, or else the first.",
        flag_values=flag_values,
    )


def define_flags(flag_values: flags.FlagValues) -> None:
    define_comparison_flags(flag_values)
    flags.DEFINE_enum(
        "table",
        None,
        comparison.NAMES,
        "Only this table. Default: all but runs; as CSV or JSON, results.",
        flag_values=flag_values,
    )
    define_output_flags(flag_values, "A file for the tables, in place of standard output.")


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    if not args:
        raise InputError("compare needs work directories. See `rmdc compare --help`.")
    paths, form = [Path(arg).expanduser() for arg in args], chosen_format(flag_values)
    require_writable(flag_values.output)
    tables = comparison.compared(paths, flag_values.reference, flag_values.metric).tables
    holds_one = form.suffix in (".csv", ".json")
    names = [flag_values.table or "results"]
    if not (flag_values.table or holds_one):
        names += ["costs", *["differences"] * bool(tables["differences"].rows)]
    with open_output(flag_values.output) as stream:
        stream.write("\n".join(form.write(tables[name]) for name in names).encode(errors="replace"))
    for note in tables["results"].notes if holds_one or "results" not in names else ():
        logging.getLogger(__name__).warning("%s", note)
    return 0
