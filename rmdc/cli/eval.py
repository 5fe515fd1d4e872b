"""Measures models on their held-out puzzles, or on puzzle files. It changes no work directory.

Usage: rmdc eval [--workdir=DIR ...] [--weights=FILE ...] [--data=FILE ...]
                 [--config.FIELD=VALUE ...] [--vary=FIELD=A,B ...]

With neither --workdir nor --weights it measures the shipped weights. The config is the one stored
with the weights; fields under decoder and eval, and model.dtype and model.implementation, may be
overridden or varied.

One model gives its whole report. Several, or --vary, give one table with a row for each model,
setting and data set. Its finished cells are kept, so the same command only does what is missing.

  rmdc eval --data=hard.txt --data=harder.csv --output=report.json
  rmdc eval --workdir=runs/demo --config.decoder.name=one_pass --config.decoder.budget=64
  rmdc eval --workdir=runs/sweep --vary=decoder.name=one_pass,backtracking --output=decoders.csv
"""

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from absl import flags
from ml_collections import ConfigDict

from rmdc.cli.output import open_output
from rmdc.cli.tables import (
    chosen_format,
    define_output_flags,
    report_text,
    require_outside_evidence,
)
from rmdc.errors import InputError
from rmdc.evidence import comparison, documents, runs
from rmdc.evidence.cells import Cells
from rmdc.evidence.report import Report
from rmdc.evidence.tables import FOR_PAPERS, FORMATS, Cell, Figure, Table, is_share
from rmdc.training import config as configs
from rmdc.training import weights, workdir

if TYPE_CHECKING:
    from rmdc.training.task import Evaluator

TAKES_UNKNOWN_FLAGS = True
_OVERRIDABLE = ("decoder.", "eval.", "model.dtype", "model.implementation", "data.implementation")
_log = logging.getLogger(__name__)


class _Data(NamedTuple):
    """The files to score, and their rules. With no files, the task's held-out sets."""

    files: Sequence[str]
    rules: Mapping[str, Any]


def define_flags(flag_values: flags.FlagValues) -> None:
    def text(name: str, help: str) -> None:
        flags.DEFINE_string(name, None, help, flag_values=flag_values)

    def many(name: str, help: str) -> None:
        flags.DEFINE_multi_string(name, [], help, flag_values=flag_values)

    many("workdir", "A finished run, one of its checkpoints, or a folder of runs.")
    many("weights", "A .safetensors file.")
    flags.DEFINE_bool(
        "checkpoints", False, "Each run's kept checkpoints instead.", flag_values=flag_values
    )
    many("data", "A puzzle file to score, in place of held-out puzzles.")
    text("problem", "The files' rules, as in `rmdc solve`. Default: Sudoku, sized by the boards.")
    text("regions", "A jigsaw's regions, as in `rmdc solve`.")
    flags.DEFINE_integer("colours", None, "A DIMACS graph's colours.", flag_values=flag_values)
    many("vary", "FIELD=A,B: a row for each value. Several give every combination.")
    many("metric", "A column of the table; * matches any text. Default: the first metric.")
    text("cache", "A folder for the table's finished cells. Default: OUTPUT.cells, with --output.")
    define_output_flags(
        flag_values, "A file for the table, or for one model's report as JSON; - prints it."
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    options = flag_values
    overrides, rest = configs.parse_overrides(args)
    varied = _varied(options.vary, overrides)
    for field in (*overrides, *varied):
        if not field.startswith(_OVERRIDABLE):
            raise InputError(f"{field} was fixed in training; see `rmdc eval --help`")
    rules = {name: options[name].value for name in ("problem", "regions", "colours")}
    data = _Data([*dict.fromkeys([*options.data, *rest])], rules)
    if not data.files and any(value is not None for value in rules.values()):
        raise InputError("--problem, --regions and --colours describe --data files; give one")
    sources = _sources(options)
    require_outside_evidence(options.output)
    require_outside_evidence(options.cache)
    inputs = [*map(Path, data.files), *sources, *(p for each in sources for p in each.glob("*"))]

    is_batch = len(sources) > 1 or varied or options.checkpoints or options.cache
    is_for_tables = chosen_format(options) in map(FORMATS.get, FOR_PAPERS)
    if is_batch or is_for_tables or options.format or options.metric:
        with open_output(options.output, inputs) as stream:
            table = _table(options, sources, overrides, varied, data)
            stream.write(chosen_format(options).write(table).encode(errors="replace"))
        return 0
    trained = weights.read(sources[0])
    params, config = (
        trained.params,
        configs.overridden(configs.of_document(trained.document), overrides),
    )
    output = open_output(options.output, inputs) if options.output else contextlib.nullcontext()
    with output as sink:
        report = _evaluated(params, config, _evaluators(sources[0], config, data))
        if sink:
            sink.write(documents.to_json(report))
    if options.output != "-":
        print(report_text(report))
    return 0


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


def _sources(options: flags.FlagValues) -> list[Path]:
    folders = []
    for root in (Path(each).expanduser() for each in options.workdir):
        folders += runs.find(root) if root.is_dir() else [root]
    if options.checkpoints:
        kept = (
            sorted(f.glob("checkpoints/[0-9]*"), key=lambda p: p.name.zfill(12)) for f in folders
        )
        if not (folders := [*itertools.chain(*kept)]):
            raise InputError("--checkpoints needs a --workdir that has some")
    found = [*folders, *(Path(each).expanduser() for each in options.weights)]
    return list(dict.fromkeys(found)) or [weights.SHIPPED]


def _evaluators(source: Path, config: ConfigDict, data: _Data) -> Mapping[str, "Evaluator"]:
    from rmdc.training import task as tasks

    task = tasks.build(config)
    workdir.require_files(source if source.is_dir() else source.parent, task.files())
    if not data.files:
        return task.evaluators
    if task.file_evaluator is None:
        raise InputError(f"the task {config.task} reads no files")
    return {file: task.file_evaluator(file, **data.rules) for file in data.files}


def _evaluated(params: dict, config: ConfigDict, evaluators: Mapping[str, "Evaluator"]) -> Report:
    from rmdc.training import run

    return run.evaluate(weights.Weights(params, **configs.as_document(config)), evaluators)


def _table(
    options: flags.FlagValues,
    sources: Sequence[Path],
    overrides: Mapping[str, str],
    varied: Mapping[str, Sequence[str]],
    data: _Data,
) -> Table:
    is_file = options.output not in (None, "-") and not Path(options.output).is_char_device()
    folder = options.cache or (f"{options.output}.cells" if is_file else None)
    cells = Cells(Path(folder) if folder else None)
    settings = [
        dict(zip(varied, each, strict=True)) for each in itertools.product(*varied.values())
    ]
    for file in data.files:
        if not Path(file).is_file():
            raise InputError(f"{file} is not a file; a table reads its --data more than once")
    for source in sources:  # A typing error should not wait for the cells before it.
        stored = configs.of_document(weights.read(source).document)
        for setting in settings:
            configs.overridden(stored, {**overrides, **setting})

    found: list[tuple[list[Cell], dict]] = []
    for source, setting in itertools.product(sources, settings):
        for name, metrics in _measured(cells, source, {**overrides, **setting}, data):
            found.append(([str(source), *setting.values(), name], metrics))
    cells.tell_reuse()
    known = list(dict.fromkeys(metric for _, metrics in found for metric in metrics))
    shown = comparison.matching(known, options.metric, "this table") or known[:1]
    rows = [
        [*labels, *(cell for name in shown for cell in _cells(name, metrics.get(name)))]
        for labels, metrics in found
    ]
    header = ["model", *varied, "data", *(text for name in shown for text in (name, f"{name} n"))]
    if varied and any(labels[-1] == "test" for labels, _ in found):
        _log.warning("Choose among these settings on validation data, not on the rows of test.")
    return Table("Each model, with 95% intervals over the examples", header, rows)


def _measured(
    cells: Cells, source: Path, overrides: Mapping[str, str], data: _Data
) -> Iterator[tuple[str, dict]]:
    """Each data set's metrics. A file is a cell, and so are the held-out sets together."""
    trained = weights.read(source)
    config = configs.overridden(configs.of_document(trained.document), overrides)
    evaluators = functools.cache(lambda: _evaluators(source, config, data))

    def measure(file: str | None) -> Report:
        _log.info("Measuring %s.", ", ".join([str(source), *overrides.values()]))
        chosen = {file: evaluators()[file]} if file else evaluators()
        return _evaluated(trained.params, config, chosen)

    about = {"weights": trained.sha256, "config": configs.plain(config), "rules": data.rules}
    files: Sequence[str | None] = data.files or [None]
    for file in files:
        report = cells.get(about | {"file": file}, functools.partial(measure, file))
        yield from report["metrics"].items()


def _cells(metric: str, estimate: Mapping[str, Any] | None) -> list[Cell]:
    if estimate is None:
        return [None, None]
    return [Figure.of(estimate, is_share(metric)), estimate["n"]]
