"""Lists the graph families with their exact total correlation, and sets runs beside them.

Usage: rmdc families [DIR ...]

Each DIR is a run or a sweep of configs/graph_families.py.

  rmdc families runs/families --plot=families.svg
"""

import logging
from pathlib import Path

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, require_writable
from rmdc.cli.tables import define_output_flags, formatted
from rmdc.errors import InputError
from rmdc.evidence import arms


def define_flags(define: Flags) -> None:
    define_output_flags(define, "A file for the table, in place of standard output.")
    define.text("plot", "An SVG file for validity against total correlation.")


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    plot = flag_values.plot
    if plot and Path(plot).suffix.lower() != ".svg":
        raise InputError(f"--plot names an .svg file, got {plot}")
    for path in (flag_values.output, plot):
        require_writable(path)
    paths = [storage.at(arg) for arg in args]
    found, unfinished = arms.gathered(paths) if paths else ([], [])
    for folder in unfinished:
        logging.getLogger(__name__).warning("%s has not finished, and is left out.", folder)
    from rmdc.studies.graph_generation import figures

    with open_output(flag_values.output) as stream:
        stream.write(formatted(flag_values, figures.table(found)))
    if plot:
        with open_output(plot) as stream:
            stream.write(figures.plot(found))
    return 0
