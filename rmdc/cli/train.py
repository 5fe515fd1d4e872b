"""Trains a model, then evaluates it. The same command again resumes an interrupted run.

Usage: rmdc train --config=FILE[:VARIANT] --workdir=DIR [--config.FIELD=VALUE ...]

  rmdc train --config=sudoku --workdir=runs/demo
  rmdc train --config=configs/problems.py:latin --workdir=runs/latin --config.steps=2000
"""

import logging
import sys
from typing import Any

from absl import flags

from rmdc.cli.progress import progress
from rmdc.cli.tables import report_text
from rmdc.errors import InputError
from rmdc.training import config as configs

TAKES_UNKNOWN_FLAGS = True


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "config", None, "A config file, or the name of a shipped one.", flag_values=flag_values
    )
    flags.DEFINE_string(
        "workdir", None, "The folder for checkpoints, weights and report.", flag_values=flag_values
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    overrides, rest = configs.parse_overrides(args)
    if rest:
        raise InputError(f"train takes flags only, got {rest[0]!r}. See `rmdc train --help`.")
    if not (flag_values.config and flag_values.workdir):
        raise InputError("train needs --config and --workdir. See `rmdc train --help`.")
    config = configs.overridden(configs.load(flag_values.config), overrides)

    from rmdc.training import run as runs

    shown = 0
    with progress("training", config.steps) as advance:

        def show(record: dict[str, Any]) -> None:
            nonlocal shown
            if 20 * record["step"] // config.steps > 20 * shown // config.steps:
                print(_line(record, config.steps), file=sys.stderr)  # Above the bar, if any.
            advance(record["step"] - shown)
            shown = record["step"]

        report = runs.run(config, flag_values.workdir, show)
    print(report_text(report))
    logging.getLogger(__name__).info("The weights and the report are in %s.", flag_values.workdir)
    return 0


def _line(record: dict[str, Any], steps: int) -> str:
    metrics = (f"{k} {v:.3f}" for k, v in record.items() if k not in ("step", "seconds"))
    return f"step {record['step']:,}/{steps:,}, {record['seconds']:.0f} s: {', '.join(metrics)}"
