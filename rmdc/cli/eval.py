"""Measures a model on its held-out puzzles, or on puzzle files. It changes no work directory.

Usage: rmdc eval [--workdir=DIR | --weights=FILE] [--data=FILE ...] [--config.FIELD=VALUE ...]

With neither --workdir nor --weights it measures the shipped weights. The config is the one stored
with the weights; fields under decoder and eval, and model.dtype and model.implementation, may be
overridden.

  rmdc eval --data=hard.txt --data=harder.csv --output=report.json
  rmdc eval --workdir=runs/demo --config.decoder.name=one_pass --config.decoder.budget=64
"""

import contextlib
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict

from rmdc.cli.output import open_output
from rmdc.cli.tables import report_text
from rmdc.errors import InputError
from rmdc.evidence import documents
from rmdc.training import config as configs
from rmdc.training import weights

TAKES_UNKNOWN_FLAGS = True
_OVERRIDABLE = ("decoder.", "eval.", "model.dtype", "model.implementation", "data.implementation")


def define_flags(flag_values: flags.FlagValues) -> None:
    def text(name: str, help: str) -> None:
        flags.DEFINE_string(name, None, help, flag_values=flag_values)

    text("workdir", "A finished run.")
    text("weights", "A .safetensors file.")
    flags.DEFINE_multi_string(
        "data", [], "A puzzle file to score, in place of held-out puzzles.", flag_values=flag_values
    )
    text("problem", "The files' rules, as in `rmdc solve`. Default: Sudoku, sized by the boards.")
    text("regions", "A jigsaw's regions, as in `rmdc solve`.")
    flags.DEFINE_integer("colours", None, "A DIMACS graph's colours.", flag_values=flag_values)
    text("output", "A file for the report as JSON, or - to print that in place of the table.")


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    options = flag_values
    overrides, rest = configs.parse_overrides(args)
    files = [*options.data, *rest]
    if options.workdir and options.weights:
        raise InputError("give --workdir or --weights, not both")
    for field in overrides:
        if not field.startswith(_OVERRIDABLE):
            raise InputError(f"{field} was fixed in training; see `rmdc eval --help`")
    rules = {name: options[name].value for name in ("problem", "regions", "colours")}
    if not files and any(value is not None for value in rules.values()):
        raise InputError("--problem, --regions and --colours describe --data files; give one")
    source = Path(options.workdir or options.weights or weights.SHIPPED)
    params, stored = weights.read(source)
    config = configs.overridden(ConfigDict(stored), overrides)

    from rmdc.training import run as runs
    from rmdc.training import task as tasks

    task = tasks.build(config)
    evaluators = task.evaluators
    if files:
        if task.file_evaluator is None:
            raise InputError(f"the task {config.task} reads no files")
        evaluators = {file: task.file_evaluator(file, **rules) for file in files}
    inputs = [*files, source, *(source.glob("*") if source.is_dir() else ())]
    output = open_output(options.output, inputs) if options.output else contextlib.nullcontext()
    with output as stream:
        report = runs.evaluate(weights.Weights(params, configs.plain(config)), evaluators)
        if stream:
            stream.write(documents.to_json(report))
    if options.output != "-":
        print(report_text(report))
    return 0
