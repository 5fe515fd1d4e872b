"""Reads the runs of a learned ruler, and of the students that it taught.

Usage: rmdc ruler calibration DIR|REPORT.json [--output=calibration.png]
       rmdc ruler recovery ROOT [--metric=test.board_accuracy]

calibration plots how often a value is legal against the ruler's score for it, on each set.

recovery takes a sweep with the arms learned, hand and none, and gives the ratio
(learned - none) / (hand - none) with a 95% interval over seeds and puzzles. It is undefined when
the hand rule does not clearly beat none. ROOT may be a folder of published results.
"""

from pathlib import Path

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output, picture_form
from rmdc.cli.tables import define_output_flags, formatted
from rmdc.errors import InputError
from rmdc.evidence import arms, comparison, documents, published, report, runs
from rmdc.evidence.tables import Cell, Figure, Table
from rmdc.storage import Location

_ARMS = ("learned", "hand", "none")


def define_flags(define: Flags) -> None:
    define.text("metric", "What the ratio is of.", "test.board_accuracy")
    define_output_flags(define, "A file for the table, or a PNG, SVG or PDF for the plot.")


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    if len(args) != 2 or args[0] not in ("calibration", "recovery"):
        raise InputError(
            "ruler takes calibration or recovery, and a path. See `rmdc ruler --help`."
        )
    path = storage.at(args[1])
    if args[0] == "calibration":
        _plot(path, flag_values.output or "calibration.png")
        return 0
    with open_output(flag_values.output, [path / published.TABLE]) as stream:
        stream.write(formatted(flag_values, _recovery(path, flag_values.metric)))
    return 0


def _plot(path: Location, output: str) -> None:
    form = picture_form("output", output)
    file = path / runs.REPORT if path.is_dir() else path
    metrics = documents.read_versioned(file, report.FORMAT_VERSION).get("metrics", {})

    from rmdc.evidence import charts
    from rmdc.studies.ruler import plots

    with open_output(output, [file]) as stream:
        stream.write(charts.saved(plots.calibration(metrics), form))


def _recovery(root: Location, metric: str) -> Table:
    found, unfinished = arms.gathered([root])
    if unfinished:
        raise InputError(f"{unfinished[0]} has not finished")
    samples = {Path(arm.name).name: arm.sample(metric) for arm in found}
    if missing := [name for name in _ARMS if name not in samples]:
        raise InputError(f"{root} has no arm {missing[0]!r}, only {', '.join(samples)}")
    if len(samples) < len(found):
        raise InputError(f"{root} holds several sweeps; give one")
    if len({samples[name].data_sha256 for name in _ARMS}) > 1:
        raise InputError(f"the arms {', '.join(_ARMS)} were scored on different puzzles")

    from rmdc.studies.ruler import recovery

    rows: list[list[Cell]] = [
        [name, len(each.seeds), comparison.estimate(metric, each)] for name, each in samples.items()
    ]
    ratio = recovery.ratio(*(samples[name] for name in _ARMS))
    rows.append(["recovery ratio", None, ratio and Figure(*ratio)])
    notes = [] if ratio else ["The recovery ratio is undefined: the hand rule does not beat none."]
    if any(arm.is_published for arm in found):
        notes.append(
            "These are published figures, so no seal was checked. They have no per-puzzle "
            "outcomes, so the intervals are wider than those from the runs."
        )
    return Table("Teachers, with 95% intervals", ["teacher", "seeds", metric], rows, notes)
