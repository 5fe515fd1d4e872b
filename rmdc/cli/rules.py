"""Learns from solved boards which groups of cells must all differ, and writes a rules file.

Usage: rmdc rules SOLUTIONS [FLAGS]

SOLUTIONS is a file of full boards, a table with a column of solutions, or - for standard input.
Nothing else is told: the numbers of cells and of values come from the boards, and a few boards may
be wrong. With too few boards to be sure of every pair of cells, it says so, writes the likeliest
rules, and has the exit code 1.

  rmdc rules solved.csv --output=rules.json
  rmdc solve puzzles.csv --problem=rules.json
"""

import collections
import logging

import numpy as np
from absl import flags

from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading.stated import as_json
from rmdc.errors import InputError

TOO_FEW = 1
_MOST_NAMED = 10
log = logging.getLogger(__name__)


def define_flags(define: Flags) -> None:
    define.number("cells", "How many cells a board has, if the file leaves that unclear.", least=2)
    define.number("values", "How many values a cell may take, if the highest is rare.", least=2)
    define.switch("strict", "Take every board to be right, and learn only rules that all obey.")
    define.text("output", "The rules file to write, in place of standard output.")


def run(options: flags.FlagValues, args: list[str]) -> int:
    if len(args) != 1:
        raise InputError(f"rules takes one file of solved boards; got {len(args)} arguments")

    from rmdc.data_gen.induction import learn_rules

    with open_output(options.output) as stream:
        learned = learn_rules(
            args[0], cells=options.cells, values=options["values"].value, strict=options.strict
        )
        problem, outliers = learned.problem, learned.outliers
        boards = (
            f"{_counted(learned.examples, 'different board')} of {problem.cells} cells and "
            f"{problem.values} values"
        )
        sizes = collections.Counter(int(size) for size in (problem.groups >= 0).sum(1) if size)
        if not sizes:
            cause = "too few to tell" if learned.undecided else "every two cells sometimes agree"
            raise InputError(f"no all-different rule was found in {boards}: {cause}")
        stream.write(as_json(Instance(problem, np.zeros(problem.cells, np.uint8))).encode() + b"\n")
    groups = ", ".join(f"{_counted(n, 'group')} of {size} cells" for size, n in sizes.items())
    log.info("Learned %s from %s.", groups, boards)
    if outliers:
        named = ", ".join(map(str, outliers[:_MOST_NAMED])) + ", ..." * bool(outliers[_MOST_NAMED:])
        log.warning("Left out %s as wrong, on line %s.", _counted(len(outliers), "board"), named)
    if learned.is_trusted:
        return 0
    log.warning(
        "These are too few boards to trust the rules: for %s of cells, it is not yet clear "
        "whether they may hold the same value.",
        _counted(learned.undecided, "pair"),
    )
    return TOO_FEW


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
