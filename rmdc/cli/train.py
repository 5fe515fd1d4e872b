"""Trains a model, then evaluates it. The same command again resumes an interrupted run.

Usage: rmdc train --config=FILE[:VARIANT] --workdir=DIR [--config.FIELD=VALUE ...]
       rmdc train --config=FILE[:VARIANT] --dry_run [--devices=N] [--config.FIELD=VALUE ...]

  rmdc train --config=sudoku --workdir=runs/demo
  rmdc train --config=configs/problems.py:latin --workdir=runs/latin --config.steps=2000
  rmdc train --config=ablations:paper --dry_run --devices=8

SIGTERM and Ctrl-C save a checkpoint first. To train on several hosts, run the command on each, with
--coordinator, --processes and its own --process.
"""

import logging
import math
import sys
from typing import Any

from absl import flags

from rmdc.cli.flags import Flags
from rmdc.cli.output import require_writable
from rmdc.cli.tables import report_text
from rmdc.errors import InputError
from rmdc.progress import progress
from rmdc.training import config as configs

TAKES_UNKNOWN_FLAGS = True


def define_flags(define: Flags) -> None:
    define.text("config", "A config file, the name of a shipped one, or a run's config.json.")
    define.text(
        "workdir", "The folder for checkpoints, weights and report, or its gs:// or s3:// URL."
    )
    define.text(
        "coordinator", "HOST:PORT where process 0 listens, or auto on a cluster that JAX knows."
    )
    define.text("profile", "A folder for a profile of a few steps, which XProf opens.")
    define.number("processes", "How many processes train.", least=1)
    define.number("process", "Which one this is, from 0.", least=0)
    define.switch("dry_run", "Only check the config, and print its parameters, FLOPs and memory.")
    define.number(
        "devices",
        "With --dry_run, how many devices to size for. Default: those here.",
        None,
        1,
        1024,
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    overrides, rest = configs.parse_overrides(args)
    if rest:
        raise InputError(f"train takes flags only, got {rest[0]!r}. See `rmdc train --help`.")
    if not (flag_values.config and (flag_values.workdir or flag_values.dry_run)):
        raise InputError("train needs --config and --workdir. See `rmdc train --help`.")
    peers = _peers(flag_values)
    if flag_values.dry_run:
        return _dry_run(flag_values, overrides)
    if flag_values.devices:
        raise InputError("--devices goes with --dry_run. A run uses all the devices that JAX sees.")
    config = configs.overridden(configs.load(flag_values.config), overrides)
    require_writable(flag_values.profile)

    from rmdc.training import hosts, stopping
    from rmdc.training import run as runs

    if flag_values.coordinator:
        hosts.connect(*peers)
    log, shown = logging.getLogger(__name__), 0
    has_bar = hosts.is_primary() and sys.stderr.isatty()
    with progress("training", config.steps, shown=has_bar) as advance:

        def show(record: dict[str, Any]) -> None:
            nonlocal shown
            is_due = 20 * record["step"] // config.steps > 20 * shown // config.steps
            if is_due or any(name.startswith("validation.") for name in record):
                print(_line(record, config.steps), file=sys.stderr)  # Above the bar, if any.
            advance(record["step"] - shown)
            shown = record["step"]

        try:
            report = runs.run(config, flag_values.workdir, show, flag_values.profile)
        except stopping.Stopped as stopped:
            log.info("Saved step %d and stopped. The same command resumes.", stopped.step)
            return stopped.exit_code
    if hosts.is_primary():
        print(report_text(report))
        log.info("The weights and the report are in %s.", flag_values.workdir)
    return 0


def _dry_run(options: flags.FlagValues, overrides: dict[str, str]) -> int:
    if options.coordinator:
        raise InputError("a dry run is one process; give --devices=N in place of --coordinator")

    from rmdc.training import sizing

    if options.devices:  # First, since importing a user's config or task may start JAX.
        sizing.pretend_devices(options.devices)
    config = configs.overridden(configs.load(options.config), overrides)
    size = sizing.of(config, options.workdir or None)
    parts = ", ".join(f"{name} {_bytes(each)}" for name, each in size.memory._asdict().items())
    rows = {
        "parameters": f"{size.parameters:,}",
        "steps": f"{config.steps:,}"
        + f", of which {size.saved_step:,} saved" * (size.saved_step > 0),
        "FLOPs": f"{size.step_flops:.3g} a step, {size.training_flops:.3g} in all",
        "devices": f"{size.devices} ({size.device_kind})",
        "memory": f"{_bytes(sum(size.memory))} on each device: {parts}",
    }
    print(*(f"{name:<12}{text}" for name, text in rows.items()), sep="\n")
    if size.device_kind == "cpu":
        logging.getLogger(__name__).info(
            "The memory is that of a step compiled for CPUs. An accelerator's will differ."
        )
    return 0


def _bytes(count: int) -> str:
    power = min(max(count.bit_length() - 1, 10) // 10, 4)
    return f"{count / 1024**power:,.1f} {'KMGT'[power - 1]}iB"


def _peers(options: flags.FlagValues) -> tuple[str, int | None, int | None]:
    coordinator, processes, process = options.coordinator, options.processes, options.process
    if coordinator in (None, "auto"):
        if (processes, process) != (None, None):
            raise InputError("--processes and --process go with --coordinator=HOST:PORT")
        return coordinator, None, None
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"--coordinator is HOST:PORT or auto, got {coordinator!r}")
    if processes is None or process is None or process >= processes:
        raise InputError("--coordinator needs --processes=N, and --process from 0 to N - 1")
    return coordinator, processes, process


def _line(record: dict[str, Any], steps: int) -> str:
    means = {name: mean for name, mean in record.items() if name not in ("step", "seconds")}
    metrics = (f"{name} {math.nan if mean is None else mean:.3f}" for name, mean in means.items())
    return f"step {record['step']:,}/{steps:,}, {record['seconds']:.0f} s: {', '.join(metrics)}"
