"""Generates puzzles and their solutions. The same flags give the same bytes on any machine.

Usage: rmdc generate FAMILY [FLAGS]

FAMILY is sudoku, sudoku4, sudoku6, sudoku16, sudoku25, diagonal, jigsaw, latin, latin12, colouring,
another size (diagonal16, colouring:nodes=60,colours=3,edges=135), or your own as module:attribute.
These are written as CSV with the columns puzzle,solution. A graph is written as DIMACS.

FAMILY may also be killer, kakuro, kenken, futoshiki, queens or sat, with a size or a range of sizes
if you like (queens:side=20, kenken:side=4-6, sat:variables=50). Each of those puzzles brings its
own rules, so they are written as a rules file, with a line of JSON for each.

  rmdc generate sudoku --count=1000 --seed=7 --split=test --output=test.csv
  rmdc generate sudoku --count=100 --climb=100
  rmdc generate colouring --count=20 --output=graphs/
  rmdc generate killer --count=100 --output=killer.jsonl
  rmdc generate sat:variables=50 --count=20 --format=cnf --output=formulas/
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from absl import flags

from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, require_writable
from rmdc.data_gen import problems, stated
from rmdc.data_gen.instances import Instance, of_boards
from rmdc.data_gen.reading import chosen_problem, symbols
from rmdc.data_gen.reading.formulas import as_cnf
from rmdc.data_gen.reading.stated import as_json
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem
from rmdc.progress import progress

if TYPE_CHECKING:
    from rmdc.data_gen.families import Examples

_DIMACS = {"cnf": "formula", "col": "graph"}  # What one file of each format holds.
_FORMATS = ("csv", "jsonl", *_DIMACS)


def define_flags(define: Flags) -> None:
    define.number("count", "How many puzzles.", 1, least=0)
    define.number("seed", "Each seed has its own sequence of puzzles. Default: 0.", 0, least=0)
    define.number(
        "start", "The number of the first puzzle, to continue or share out a sequence.", 0, least=0
    )
    define.choice(
        "split",
        "Splits are disjoint, whatever their seeds.",
        ["train", "validation", "test"],
        "train",
    )
    define.number(
        "min_guesses",
        "Keep only puzzles on which singles and MRV search guess this often.",
        0,
        least=0,
    )
    define.number("climb", "Rounds of hill climbing towards harder puzzles.", 0, least=0)
    define.text(
        "regions",
        "For jigsaw, your own regions: a label for each cell, in a file or in the flag itself.",
    )
    define.choice(
        "format",
        "CSV, a rules file, DIMACS CNF or a DIMACS graph. Default: by the ending of --output, or"
        " else the family's own.",
        _FORMATS,
    )
    define.text(
        "output",
        "The file to write, in place of standard output. For several DIMACS files, a folder.",
    )


def run(options: flags.FlagValues, args: list[str]) -> int:
    if len(args) != 1:
        raise InputError(f"generate takes one family, such as sudoku; got {len(args)} arguments")
    (name,) = args
    if family := stated.family_named(name):
        if flag := next((f for f in ("min_guesses", "climb", "regions") if options[f].value), None):
            raise InputError(f"{family.kind} takes no --{flag}")
        form = _format(name, options, possible=("jsonl", "cnf"))
        made = stated.instances(family, options.seed, options.split, options.count, options.start)
        _write_instances(made, form, options)
        return 0
    problem = problems.problem_named(name)
    if options.regions is not None:
        problem = chosen_problem(name, options.regions) or problem
    usual = "col" if problems.graphs_named(name) else "csv"
    form = _format(name, options, possible=(usual, "jsonl", "cnf"))

    from rmdc.data_gen import families, generate

    has_regions = options.regions is not None
    chunks = generate.stream(
        families.square_family(name, problem) if has_regions else families.family(name),
        seed=options.seed,
        split=options.split,
        count=options.count,
        start=options.start,
        min_guesses=options.min_guesses,
        climb=options.climb,
    )
    if form == "csv":
        _write_csv(chunks, name, options)
    else:
        _write_instances(_instances(chunks, problem), form, options)
    return 0


def _format(name: str, options: flags.FlagValues, possible: Sequence[str]) -> str:
    """Returns the format to write. The first of those `possible` is the family's own."""
    ending = Path(options.output or "").suffix.lower().removeprefix(".")
    form = options.format or (ending if ending in _FORMATS else possible[0])
    if form not in possible:
        raise InputError(f"{name} cannot be written as {form}: choose from {', '.join(possible)}")
    if form in _DIMACS and options.count > 1 and options.output in (None, "-"):
        raise InputError(
            f"a DIMACS file holds one {_DIMACS[form]}: name a folder for them with --output"
        )
    return form


def _write_csv(chunks: Iterable["Examples"], name: str, options: flags.FlagValues) -> None:
    with (
        open_output(options.output) as stream,
        progress("generating", options.count, shown=not stream.isatty()) as advance,
    ):
        header = b"puzzle,solution\n"  # Held back, so that refused settings write nothing.
        for chunk in chunks:
            if chunk.groups is not None:
                raise InputError(
                    f"CSV cannot hold the groups that each example of {name} has:"
                    " use --format=jsonl"
                )
            stream.write(header + _csv_rows(chunk))
            stream.flush()
            header = b""
            advance(len(chunk.puzzles))


def _csv_rows(chunk: "Examples") -> bytes:
    comma, newline = (np.full((len(chunk.puzzles), 1), ord(mark), np.uint8) for mark in ",\n")
    puzzles, solutions = map(symbols.encode_array, chunk[:2])
    return np.hstack([puzzles, comma, solutions, newline]).tobytes()


def _instances(chunks: Iterable["Examples"], problem: Problem) -> Iterator[Instance]:
    for puzzles, solutions, groups in chunks:
        yield from of_boards(puzzles, problem.with_groups(groups), solutions)


def _write_instances(instances: Iterable[Instance], form: str, options: flags.FlagValues) -> None:
    if form in _DIMACS:
        return _write_dimacs(instances, form, options)
    with (
        open_output(options.output) as stream,
        progress("generating", options.count, shown=not stream.isatty()) as advance,
    ):
        for instance in instances:
            stream.write(f"{as_json(instance)}\n".encode())
            stream.flush()
            advance(1)


def _write_dimacs(instances: Iterable[Instance], form: str, options: flags.FlagValues) -> None:
    output = options.output or "-"
    is_folder = output != "-" and (options.count > 1 or output[-1] == "/" or Path(output).is_dir())
    require_writable(output)
    if is_folder and Path(output).is_file():
        raise InputError(f"{output} is a file, but these {_DIMACS[form]}s need a folder")
    as_text = as_cnf if form == "cnf" else _as_graph
    with progress("generating", options.count, shown=is_folder) as advance:
        for index, instance in enumerate(instances, start=options.start):
            if is_folder:
                Path(output).mkdir(parents=True, exist_ok=True)
            file = Path(output, f"{options.split}-{options.seed}-{index:06}.{form}")
            with open_output(file if is_folder else output) as stream:
                stream.write(as_text(instance).encode())
            advance(1)


def _as_graph(instance: Instance) -> str:
    problem, clues, solution, _ = instance
    lines = [f"c colours {problem.values}"]
    if solution is not None:
        lines.append(f"c solution {symbols.to_text(solution)}")
    if clues.any():
        lines.append(f"c clues {symbols.to_text(clues)}")
    lines.append(f"p edge {problem.cells} {len(problem.groups)}")
    lines += [f"e {low + 1} {high + 1}" for low, high in sorted(problem.groups.tolist())]
    return "\n".join(lines) + "\n"
