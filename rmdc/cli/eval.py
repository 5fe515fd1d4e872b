"""Measures models on their held-out puzzles, or on puzzle files. It changes no work directory.

Usage: rmdc eval [--workdir=DIR ...] [--weights=FILE ...] [--data=FILE ...]
                 [--config.FIELD=VALUE ...] [--vary=FIELD=A,B ...]

With neither --workdir nor --weights it measures the shipped weights that suit the data. The config
is the one stored with the weights; fields under decoder and eval, and model.dtype and
model.implementation, may be overridden or varied.

One model gives its whole report. Several, or --vary, give one table with a row for each model,
setting and data set. Finished evaluations are kept, so the same command only does what is missing,
unless the weights, the data, the rules or the code have changed.

  rmdc eval --data=hard.txt --data=harder.csv --output=report.json
  rmdc eval --workdir=runs/demo --config.decoder.name=one_pass --config.decoder.budget=64
  rmdc eval --workdir=runs/sweep --vary=decoder.name=one_pass,backtracking --output=decoders.csv
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_if_given, open_output, require_writable
from rmdc.cli.tables import chosen_format, define_output_flags, formatted, report_text
from rmdc.errors import InputError
from rmdc.evidence import documents, fields, runs
from rmdc.evidence.tables import FOR_PAPERS, FORMATS
from rmdc.experiments import evaluation
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import overlap, weights
from rmdc.training.workdir import Workdir

TAKES_UNKNOWN_FLAGS = True


def define_flags(define: Flags) -> None:
    define.texts("workdir", "A finished run, one of its checkpoints, or a folder of runs.")
    define.texts(
        "weights", "A .safetensors file, or shipped weights: sudoku, rules or transformer."
    )
    define.switch("checkpoints", "Each run's kept checkpoints instead.")
    define.texts(
        "data", "A puzzle file or a folder of them to score, in place of held-out puzzles."
    )
    define.text(
        "problem", "The files' rules, as in `rmdc solve`. Default: Sudoku, sized by the boards."
    )
    define.text("regions", "A jigsaw's regions, as in `rmdc solve`.")
    define.number("colours", "A DIMACS graph's colours.")
    define.texts("vary", "FIELD=A,B: a row for each value. Several give every combination.")
    define.texts("metric", "A column of the table; * matches any text. Default: the first metric.")
    define.text("cache", "A folder for finished evaluations. Default: OUTPUT.cells, with --output.")
    define_output_flags(
        define, "A file for the table, or for one model's report as JSON; - prints it."
    )


def run(options: flags.FlagValues, args: list[str]) -> int:
    overrides, rest = configs.parse_overrides(args)
    varied = _varied(options.vary, overrides)
    rules = {name: options[name].value for name in evaluation.RULES}
    files = [*dict.fromkeys([*options.data, *rest])]
    if not files and any(value is not None for value in rules.values()):
        raise InputError("--problem, --regions and --colours describe --data files; give one")
    sources = _sources(options)
    inputs = _named_by(sources or [*weights.named().values()]) if options.output else []

    is_batch = len(sources) > 1 or varied or options.checkpoints or options.cache
    is_for_tables = chosen_format(options) in map(FORMATS.get, FOR_PAPERS)
    if is_batch or is_for_tables or options.format or options.metric:
        is_file = options.output not in (None, "-") and not Path(options.output).is_char_device()
        cache = options.cache or (f"{options.output}.cells" if is_file else None)
        with open_output(options.output, inputs) as stream:
            require_writable(cache)
            sources = sources or [evaluation.shipped_for(files, rules)]
            table = evaluation.table(
                sources, overrides, varied, files, rules, options.metric, cache
            )
            stream.write(formatted(options, table))
        return 0
    with open_if_given(options.output, inputs) as sink:
        report = evaluation.evaluate(next(iter(sources), None), overrides, files, rules)
        overlap.warn(report)
        if sink:
            sink.write(documents.to_json(report))
    if options.output != "-":
        print(report_text(report))
    return 0


def _named_by(sources: Sequence[Location]) -> list[str | Location]:
    """Returns the files beside the weights, and every text of their configs that may name one."""
    stored = (fields.flattened(weights.read(source).config) for source in sources)
    texts = [text for config in stored for text in config.values() if isinstance(text, str)]
    return [*(path for source in sources for path in source.glob("*")), *texts]


def _varied(specs: Sequence[str], overrides: Mapping[str, str]) -> dict[str, list[str]]:
    varied = {}
    for spec in specs:
        field, _, listed = spec.removeprefix("config.").partition("=")
        values = [value.strip() for value in listed.split(",")]
        if not all(values):
            raise InputError(f"--vary takes FIELD=A,B as in decoder.budget=16,64; got {spec!r}")
        if field in varied or field in overrides:
            raise InputError(f"{field} is set twice")
        varied[field] = list(dict.fromkeys(values))
    return varied


def _sources(options: flags.FlagValues) -> list[Location]:
    folders = []
    for root in map(storage.at, options.workdir):
        folders += runs.find(root) if root.is_dir() else [root]
    if options.checkpoints:
        places = map(Workdir, folders)
        folders = [place.checkpoint(step) for place in places for step in place.saved_steps()]
        if not folders:
            raise InputError("--checkpoints needs a --workdir that has some")
    found = [*folders, *map(weights.located, options.weights)]
    return list(dict.fromkeys(found))
