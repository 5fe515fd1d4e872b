"""Lists the graph families with their exact total correlation, and sets runs beside them.

Usage: rmdc families [DIR ...]

Each DIR is a run or a sweep of configs/graph_families.py.

  rmdc families runs/families --plot=families.svg
"""

import logging

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, picture_form, require_writable
from rmdc.cli.tables import define_output_flags, formatted
from rmdc.evidence import arms


def define_flags(define: Flags) -> None:
    define_output_flags(define, "A file for the table, in place of standard output.")
    define.text("plot", "A PNG, SVG or PDF file for validity against total correlation.")


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    form = flag_values.plot and picture_form("plot", flag_values.plot)
    require_writable(flag_values.output)
    paths = [storage.at(arg) for arg in args]
    found, unfinished = arms.gathered(paths) if paths else ([], [])
    for folder in unfinished:
        logging.getLogger(__name__).warning("%s has not finished, and is left out.", folder)
    from rmdc.evidence import charts
    from rmdc.studies.graph_generation import figures

    with open_output(flag_values.output) as stream:
        stream.write(formatted(flag_values, figures.table(found)))
    if form:
        with open_output(flag_values.plot) as stream:
            stream.write(charts.saved(figures.plot(found), form))
    return 0
