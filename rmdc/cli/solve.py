"""Solves puzzles with the model, with exact search, or with both.

Usage: rmdc solve FILE|-|PUZZLE ... [FLAGS]

Reads one puzzle a line, tables, grids, JSON, rules files, and DIMACS graphs and formulas, from
files, folders, standard input (-) or the argument itself. A blank is . or 0. An argument may also
name a CPMpy model, as module:attribute. Writes a row per puzzle, in input order.

  rmdc solve puzzles.csv --output=answers.csv
  rmdc solve 1..4.4..2..3..1. --trace=thinking.html
  rmdc solve graph.col --colours=5 --solver=exact
  rmdc solve formula.cnf --format=dimacs
"""

import itertools
import logging
import os
import time
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from absl import flags

from rmdc import imports
from rmdc.boards import solver as solving
from rmdc.boards.solver import SOLVERS, STATUSES, Solver
from rmdc.cli.flags import Flags
from rmdc.cli.formats import FORMATS, Format, format_named
from rmdc.cli.output import open_output
from rmdc.data_gen import problems
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import Batch, chosen_problem, read_puzzles
from rmdc.data_gen.reading.source import is_typed
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem
from rmdc.progress import progress


def define_flags(define: Flags) -> None:
    define.choice(
        "solver",
        "model is the network alone, exact is search and clause learning, guided is exact search "
        "in the network's order, and auto counts by exact search, and asks the model too if its "
        "weights were trained for the problem.",
        SOLVERS,
        "auto",
    )
    define.choice(
        "format",
        "Default: json for an --output that ends in .json, grid for one puzzle on a terminal, "
        "and else csv. dimacs is a SAT solver's s and v lines.",
        FORMATS,
    )
    define.text("output", "The file to write, in place of standard output.")
    define.text(
        "weights",
        "A .safetensors file, a work directory, or shipped weights: sudoku, rules or transformer. "
        "Default: sudoku where each group holds every value, and else rules.",
    )
    define.text(
        "problem",
        "The rules: sudoku, sudoku4, sudoku6, sudoku16, sudoku25, diagonal, jigsaw, latin, "
        "latin12, GRAPH.col, RULES.json or module:attribute. Default: Sudoku, sized by the "
        "boards.",
    )
    define.text(
        "regions", "A jigsaw's regions: a label for each cell, in a file or in the flag itself."
    )
    define.text(
        "colours", "How many colours DIMACS graphs get: one number, or one for each file: 4,7."
    )
    define.alias("colors", "colours")
    define.number(
        "budget",
        "Network evaluations a puzzle, for model and auto. Default: the model's own, "
        f"and for auto at most {solving.AUTO_BUDGET} on 9x9.",
    )
    define.number(
        "max_guesses",
        "Guesses and conflicts a puzzle, after which exact search answers out_of_budget. Default: "
        f"{solving.MAX_GUESSES}, or {solving.MAX_GUIDED_GUESSES} for guided. Unless it is given, "
        "a dear proof of uniqueness is cut short, and the status is solved.",
    )
    define.number("samples", "Draw this many different solutions of each puzzle, a row for each.")
    define.number("seed", "The seed of those draws. Default: 0.")
    define.text(
        "trace", "An HTML page to write, which steps through the model's work on one puzzle."
    )


def run(options: flags.FlagValues, args: list[str]) -> int:
    named: str | None = options.problem
    if not args and named and _is_own(named):
        args, named = [named], None
    if not args:
        raise InputError("solve needs a file, a puzzle, or - for standard input")
    if options.trace is not None and options.solver not in ("auto", "model"):
        raise InputError(f"--trace shows the model at work, not --solver={options.solver}")
    if options.trace == "-" and options.output in (None, "-"):
        raise InputError("--trace and --output need a file each")
    if options.trace is not None and (options.samples, options.seed) != (None, None):
        raise InputError("--trace shows the model's own choices: it takes no --samples or --seed")
    limits = {name: options[name].value for name in ("budget", "max_guesses", "samples", "seed")}
    solver = Solver(options.solver, options.weights, **limits)
    colours = _colours(options.colours, len(args))
    if named and named.lower().endswith(".col") and len(set(colours)) > 1:
        raise InputError("--problem names one graph, so --colours takes one number")
    problem = chosen_problem(named, options.regions, colours[0])
    batches: Iterable[Batch] = (
        batch
        for source, count in zip(args, colours, strict=True)
        for batch in _read(source, problem, count)
    )

    started = time.perf_counter()
    with open_output(options.output) as stream:
        first = list(itertools.islice(batches, 1))
        is_single = len(args) == 1 and len(first[0].boards) == 1
        if is_single and (options.trace is not None or stream.isatty()):
            first += itertools.islice(batches, 1)  # A problem with its own rules is a batch.
            is_single = len(first) == 1
        if options.trace is not None:
            if not is_single:
                raise InputError("--trace takes one puzzle, and the input has more")
            _write_trace(first[0], solver, options.trace)
        chosen = options.format or _default_format(options.output, is_single and stream.isatty())
        form = format_named(chosen, _more_columns(first[0], args))
        tally = _answer(itertools.chain(first, batches), solver, form, stream)
    logging.getLogger(__name__).info(_summary(tally, solver, time.perf_counter() - started))
    return 0


def _is_own(name: str) -> bool:
    return problems.is_file(name) or _names_code(name)


def _names_code(argument: str) -> bool:
    is_other = os.path.lexists(argument) or is_typed(argument)
    return not is_other and imports.is_path(argument)


def _read(source: str, problem: Problem | None, colours: int | None) -> Iterable[Batch]:
    """A problem in Python is one puzzle without clues."""
    if not _names_code(source):
        return read_puzzles(source, problem, colours=colours, solutions=False)
    if problem is not None:
        raise InputError(f"{source} states its rules, so it takes no --problem or --regions")
    own = problems.problem_named(source)
    return [Batch.of(Instance(own, np.zeros(own.cells, np.uint8)))]


def _more_columns(first: Batch, args: list[str]) -> tuple[str, ...]:
    """Where the puzzles are all blanks, only a file or a name tells whose answer a row is."""
    is_filed = any(a.lower().endswith((".col", ".cnf")) or os.path.isdir(a) for a in args)  # noqa: PTH112
    has = {"file": first.file or is_filed, "name": first.name, "variables": first.problem.variables}
    return tuple(column for column in has if has[column])


def _colours(flag: str | None, files: int) -> list[int | None]:
    """The number of colours for each file."""
    counts = [] if flag is None else [count.strip() for count in flag.split(",")]
    if len(counts) not in (0, 1, files) or not all(c.isdecimal() and len(c) < 9 for c in counts):
        raise InputError(f"--colours takes a whole number, or one for each file; got {flag!r}")
    return [int(counts[at % len(counts)]) if counts else None for at in range(files)]


def _default_format(output: str | None, is_for_reading: bool) -> str:
    if output and output.lower().endswith(".json"):
        return "json"
    return "grid" if is_for_reading else "csv"


def _write_trace(batch: Batch, solver: Solver, path: str) -> None:
    with open_output(path) as stream:
        page = solver.model_for(batch.problem).trace_html(
            batch.boards[0], problem=batch.problem, budget=solver.budget, title=batch.name
        )
        stream.write(page.encode())


def _answer(batches: Iterable[Batch], solver: Solver, form: Format, stream: BinaryIO) -> np.ndarray:
    """Solves and writes every batch, and counts the answers by [solver, status]."""
    tally = np.zeros((len(SOLVERS), len(STATUSES)), np.int64)
    prefix = form.opening
    # Once it has freed a block this large, glibc keeps each batch's memory for the next one.
    np.empty(1 << 24, np.uint8)
    with progress("solving", shown=not stream.isatty()) as advance:
        for batch, verdicts in solver.stream(batches):
            stream.write(prefix)
            stream.write(form.rows(batch, verdicts))
            stream.flush()
            prefix = form.between
            tally += verdicts.tally()
            advance(len(batch.boards))
    stream.write(form.closing)
    return tally


def _summary(tally: np.ndarray, solver: Solver, seconds: float) -> str:
    total = int(tally.sum())
    counts = dict(zip(STATUSES, tally.sum(axis=0).tolist(), strict=True))
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    noun = "puzzle" if solver.samples is None else "row"
    summary = f"{total:,} {noun}{'s' * (total != 1)} in {seconds:.2f} s: {statuses}."
    if solver.unasked:
        summary += (
            f" Exact search alone had {solver.unasked:,}; --solver=model gives them to the model."
        )
    alone = int(tally[SOLVERS.index("model")].sum()) - counts["unsolved"]
    if solver.name in ("auto", "model") and (alone or not solver.unasked):
        share = alone * 10_000 // total / 100  # Rounded down: 100% means every one.
        summary += f" The model solved {alone:,} alone ({share:g}%)."
    if counts["solved"] and solver.name != "model":
        summary += (
            " solved has a board that may not be the only one; set --max_guesses to find out."
        )
    if counts["out_of_budget"]:
        summary += f" Raise --max_guesses from {solver.max_guesses} to search further."
    return summary
