"""Generates puzzles and their solutions. The same flags give the same bytes on any machine.

Usage: rmdc generate FAMILY [FLAGS]

FAMILY is sudoku, sudoku4, sudoku6, sudoku16, sudoku25, diagonal, jigsaw, latin, latin12, colouring,
another size (diagonal16, colouring:nodes=60,colours=3,edges=135), or your own as module:attribute.
Writes CSV with the columns puzzle,solution. A graph is written as DIMACS, one to a file.

  rmdc generate sudoku --count=1000 --seed=7 --split=test --output=test.csv
  rmdc generate sudoku --count=100 --climb=100
  rmdc generate colouring --count=20 --output=graphs/
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from absl import flags

from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, require_writable
from rmdc.data_gen import problems
from rmdc.data_gen.reading import chosen_problem, symbols
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem
from rmdc.progress import progress

if TYPE_CHECKING:
    from rmdc.data_gen.families import Examples


def define_flags(define: Flags) -> None:
    define.number("count", "How many puzzles.", 1, least=0)
    define.number("seed", "Each seed has its own sequence of puzzles. Default: 0.", 0, least=0)
    define.number(
        "start", "The number of the first puzzle, to continue or share out a sequence.", 0, least=0
    )
    define.choice(
        "split",
        "No solution occurs in two splits, whatever their seeds.",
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
    define.text(
        "output", "The file to write, in place of standard output. For several graphs, a folder."
    )


def run(options: flags.FlagValues, args: list[str]) -> int:
    if len(args) != 1:
        raise InputError(f"generate takes one family, such as sudoku; got {len(args)} arguments")
    (name,) = args
    problem = problems.problem_named(name)
    if options.regions is not None:
        problem = chosen_problem(name, options.regions) or problem
    if problems.graphs_named(name) and options.count > 1 and options.output in (None, "-"):
        raise InputError("a DIMACS file holds one graph: name a folder for them with --output")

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
    if problems.graphs_named(name):
        _write_graphs(chunks, problem, options)
        return 0
    with (
        open_output(options.output) as stream,
        progress("generating", options.count, shown=not stream.isatty()) as advance,
    ):
        header = b"puzzle,solution\n"  # Held back, so that refused settings write nothing.
        for chunk in chunks:
            if chunk.groups is not None:
                raise InputError(f"CSV cannot hold the groups that each example of {name} has")
            stream.write(header + _csv_rows(chunk))
            stream.flush()
            header = b""
            advance(len(chunk.puzzles))
    return 0


def _csv_rows(chunk: "Examples") -> bytes:
    comma, newline = (np.full((len(chunk.puzzles), 1), ord(mark), np.uint8) for mark in ",\n")
    puzzles, solutions = map(symbols.encode_array, chunk[:2])
    return np.hstack([puzzles, comma, solutions, newline]).tobytes()


def _write_graphs(
    chunks: Iterable["Examples"], problem: Problem, options: flags.FlagValues
) -> None:
    output = options.output or "-"
    is_folder = output != "-" and (options.count > 1 or output[-1] == "/" or Path(output).is_dir())
    require_writable(output)
    graphs = (graph for chunk in chunks for graph in zip(*chunk, strict=True))
    with progress("generating", options.count, shown=is_folder) as advance:
        for index, graph in enumerate(graphs, start=options.start):
            if is_folder:
                Path(output).mkdir(parents=True, exist_ok=True)
            file = Path(output, f"{options.split}-{options.seed}-{index:06}.col")
            with open_output(file if is_folder else output) as stream:
                stream.write(_dimacs(problem, *graph).encode())
            advance(1)


def _dimacs(problem: Problem, clues: np.ndarray, solution: np.ndarray, edges: np.ndarray) -> str:
    lines = [f"c colours {problem.values}", f"c solution {symbols.to_text(solution)}"]
    if clues.any():
        lines.append(f"c clues {symbols.to_text(clues)}")
    lines.append(f"p edge {problem.cells} {len(edges)}")
    lines += [f"e {low + 1} {high + 1}" for low, high in sorted(edges.tolist())]
    return "\n".join(lines) + "\n"
