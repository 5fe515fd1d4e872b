"""Sets runs side by side, pooled over seeds, with paired tests on the same examples.

Usage: rmdc compare DIR ...

Each DIR is a run, a folder of runs that differ only in their seed, or a sweep's folder of those. It
may also be published figures: a report, or a folder with reports or a runs.csv.

  rmdc compare runs/sweep --metric='test.board_accuracy*' --output=results.tex
  rmdc compare runs/wide runs/narrow --reference=narrow
  rmdc compare runs/grid --minimise=validation.loss
  rmdc compare results/paper/transformer --reference=full
"""

import logging

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, require_writable
from rmdc.cli.tables import chosen_format, define_output_flags, formatted
from rmdc.errors import InputError
from rmdc.evidence import comparison
from rmdc.evidence.grids import Criterion
from rmdc.storage import Location


def define_comparison_flags(define: Flags) -> None:
    define.texts(
        "metric",
        "A metric, as in test.board_accuracy; * matches any text. Default: the first metric of "
        "test, and those with per-example outcomes.",
    )
    define.text(
        "reference", "The arm that the others are set against. Default: control, or else the first."
    )
    for name, end in (("maximise", "highest"), ("minimise", "lowest")):
        define.text(
            name,
            f"Pick the arm with the {end} mean of this validation metric, and show its test "
            "figures. Default: the first metric on validation data, if it is an accuracy.",
        )


def compared(flag_values: flags.FlagValues, paths: list[Location]) -> comparison.Comparison:
    """Returns the comparison that the flags of `define_comparison_flags` ask for."""
    highest, lowest = flag_values.maximise, flag_values.minimise
    if highest and lowest:
        raise InputError("give one of --maximise and --minimise, not both")
    criterion = Criterion(highest or lowest, is_highest=not lowest) if highest or lowest else None
    return comparison.compared(paths, flag_values.reference, flag_values.metric, criterion)


def define_flags(define: Flags) -> None:
    define_comparison_flags(define)
    define.choice(
        "table",
        "Only this table. Default: those that apply, except runs; as CSV or JSON, results.",
        comparison.NAMES,
    )
    define_output_flags(define, "A file for the tables, in place of standard output.")


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    if not args:
        raise InputError("compare needs work directories. See `rmdc compare --help`.")
    paths, form = [storage.at(arg) for arg in args], chosen_format(flag_values)
    require_writable(flag_values.output)
    found = compared(flag_values, paths)
    tables = found.tables
    holds_one = form.suffix in (".csv", ".json")
    names = [flag_values.table or "results"]
    if not (flag_values.table or holds_one):
        is_picked = "choice" in tables["arms"].header
        names += ["arms", "best"] * is_picked
        names += [name for name in ("costs", "differences") if tables[name].rows]
    with open_output(flag_values.output, found.sources) as stream:
        stream.write(formatted(flag_values, *(tables[name] for name in names)))
    unseen = dict.fromkeys(["results", *names]) if holds_one else {"results"} - {*names}
    for note in (note for name in unseen for note in tables[name].notes):
        logging.getLogger(__name__).warning("%s", note)
    return 0
