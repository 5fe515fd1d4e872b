"""Shows which cells each head of a Sudoku transformer looks at, though it was told no groups.

Usage: rmdc attention [--weights=NAME|DIR|FILE] [--plot=FILE]

The table gives the share of each head's attention that goes to a cell's own row, column and box,
over generated validation puzzles. The plot draws that attention from three cells.

  rmdc attention --plot=attention.png
"""

from absl import flags

from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, picture_form, require_writable
from rmdc.cli.tables import define_output_flags, formatted
from rmdc.errors import InputError
from rmdc.training import weights


def define_flags(define: Flags) -> None:
    define.text("weights", "A work directory, a weights file or a shipped name.", "transformer")
    define.number("steps", "The recurrences to average over.", 16, least=1, most=1024)
    define.text("plot", "A PNG, SVG or PDF file for the picture.")
    define_output_flags(define, "A file for the table, in place of standard output.")


def run(options: flags.FlagValues, args: list[str]) -> int:
    if args:
        raise InputError(
            f"attention takes flags only, got {args[0]!r}. See `rmdc attention --help`."
        )
    form = options.plot and picture_form("plot", options.plot)
    inputs = [weights.located(options.weights)]
    require_writable(options.output)

    from rmdc.boards import model
    from rmdc.evidence import charts
    from rmdc.studies.sudoku import attention

    found = attention.mean_weights(model.load(options.weights), options.steps)
    with open_output(options.output, inputs) as stream:
        stream.write(formatted(options, attention.table(found)))
    if form:
        with open_output(options.plot, inputs) as stream:
            stream.write(charts.saved(attention.plot(found), form))
    return 0
