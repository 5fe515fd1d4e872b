"""Grades another system's predictions by the rules, so that any valid solution counts.

Usage: rmdc score PREDICTIONS [--puzzles=FILE] [--train=FILE]

PREDICTIONS is a table (CSV, JSON or Parquet) with a `puzzle` and a `prediction` in each row. A
prediction is a board, a language model's reply, or a list of samples, which gives pass@k. One that
is missing or holds no board counts as wrong. If it is not plain which column holds the predictions,
score asks for --column. A rules file with a `prediction` for each problem is read too, and so are a
SAT solver's s and v lines.

  rmdc score answers.csv --train=train.csv --rows=graded.csv
  rmdc score outputs.jsonl --puzzles=test.csv --column=completion
  rmdc score answers.csv --puzzles=killer.jsonl
"""

from pathlib import Path

import numpy as np
from absl import flags

from rmdc import storage
from rmdc.boards import predictions, scoring
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_if_given, open_output
from rmdc.cli.tables import define_output_flags, formatted
from rmdc.data_gen import reading
from rmdc.errors import InputError
from rmdc.evidence import runs, tables


def define_flags(define: Flags) -> None:
    define.text(
        "column", "The predictions' column: its name, its dotted path, or its number from 1."
    )
    define.text(
        "puzzles",
        "The whole test set, which may be a rules file, a formula or a folder. Predictions are "
        "matched to it by their puzzle, name and file, or in order if they have none, and a puzzle "
        "without a prediction counts as wrong.",
    )
    define.text(
        "train",
        "The system's training puzzles, to count the overlap up to symmetry. For a model of "
        "rmdc's, its work directory, its weights file or the name of shipped weights.",
    )
    define.text("problem", "The rules, as in `rmdc solve`. Default: Sudoku, sized by the boards.")
    define.text("regions", "A jigsaw's regions, as in `rmdc solve`.")
    define.number("colours", "A DIMACS graph's colours.")
    define.text("rows", "A CSV file that gets each puzzle's grade.")
    define_output_flags(define, "A file for the table, in place of standard output.")


def run(options: flags.FlagValues, args: list[str]) -> int:
    if len(args) != 1:
        raise InputError("score takes one file of predictions. See `rmdc score --help`.")
    if options.rows and options.rows == (options.output or "-"):
        raise InputError("--rows and the table cannot go to the same place; set --output")
    problem = reading.chosen_problem(options.problem, options.regions, options.colours)
    with open_output(options.output) as stream, open_if_given(options.rows) as row_stream:
        puzzles = None
        if options.puzzles:
            puzzles = list(
                reading.read_puzzles(
                    options.puzzles, problem, colours=options.colours, solutions=False
                )
            )
        grades = scoring.graded(predictions.read(args[0], problem, options.column, puzzles))
        if options.train and _is_model(options.train):
            grades = grades.with_seen(_seen_by(options.train))
        elif options.train:
            # A rules file or a formula brings its own rules, and other files take the test set's.
            own = None if reading.states_rules(options.train) else grades.given.problems[0]
            grades = grades.with_overlap(reading.read_puzzles(options.train, own, solutions=False))
        stream.write(formatted(options, scoring.summary(grades)))
        if row_stream:
            row_stream.write(tables.as_csv(scoring.by_puzzle(grades)).encode())
    return 0


def _is_model(source: str) -> bool:
    from rmdc.training import weights

    is_shipped = source in weights.named() and not Path(source).exists()
    is_run = (place := storage.at(source)).is_dir() and runs.is_run(place)
    return is_shipped or source.endswith(".safetensors") or is_run


def _seen_by(source: str) -> np.ndarray:
    from rmdc.training import overlap, weights

    if (seen := overlap.seen_by(source, weights.read(source))) is None:
        raise InputError(f"it is not known what {source} was trained on; give --train its puzzles")
    return seen
