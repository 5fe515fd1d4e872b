"""Shows which cells each head of a Sudoku transformer looks at, though it was told no groups.

Usage: rmdc attention [--weights=NAME|DIR|FILE] [--plot=FILE]

The table gives the share of each head's attention that goes to a cell's own row, column and box,
over generated validation puzzles. The plot draws that attention from three cells.

  rmdc attention --plot=attention.png
"""

from pathlib import Path

from absl import flags

from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, require_writable
from rmdc.cli.tables import define_output_flags, formatted
from rmdc.errors import InputError
from rmdc.training import weights

_FORMS = ("png", "svg", "pdf")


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
    form = Path(options.plot or "").suffix.lower()[1:]
    if options.plot and form not in _FORMS:
        raise InputError(f"--plot must end in .{', .'.join(_FORMS)}, got {options.plot!r}")
    inputs = [weights.located(options.weights)]
    for path in (options.output, options.plot):
        require_writable(path)

    from rmdc.boards import model
    from rmdc.studies.sudoku import attention

    found = attention.mean_weights(model.load(options.weights), options.steps)
    with open_output(options.output, inputs) as stream:
        stream.write(formatted(options, attention.table(found)))
    if options.plot:
        with open_output(options.plot, inputs) as stream:
            stream.write(attention.plot(found, form))
    return 0
