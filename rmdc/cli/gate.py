"""Fixes a hypothesis and its thresholds before a sweep runs, and judges them afterwards.

Usage: rmdc gate register --config=FILE[:VARIANT] --workdir=ROOT [--config.FIELD=VALUE ...]
       rmdc gate judge    --config=FILE[:VARIANT] --workdir=ROOT [--config.FIELD=VALUE ...]
       rmdc gate show     --workdir=ROOT

The config file defines the gates in get_gates(), and their arms and seeds in get_sweep(). Between
register and judge, give the same flags to `rmdc launch`. Both add to ROOT/ledger.jsonl.
A gate with no verdict yet says how large an effect it can detect, if seeds vary by --spread.

judge exits with 0 for PASS, 1 for AMBIGUOUS or FAIL, and 2 when it refuses to judge.
"""

from collections.abc import Iterable

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_output
from rmdc.errors import InputError
from rmdc.evidence import conditions, tables
from rmdc.evidence.verdicts import Standing
from rmdc.experiments import gates
from rmdc.training import config as configs

TAKES_UNKNOWN_FLAGS = True


def define_flags(define: Flags) -> None:
    define.text("config", "A config file, or the name of a shipped one.")
    define.text("workdir", "The sweep's folder.")
    define.texts("gate", "A gate's name. Default: all.")
    define.amount(
        "spread", "The standard deviation between seeds that a gate's power assumes.", 0.03
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    overrides, rest = configs.parse_overrides(args)
    if rest not in (["register"], ["judge"], ["show"]):
        raise InputError("gate takes one of register, judge and show. See `rmdc gate --help`.")
    action, spec = rest[0], flag_values.config
    if not flag_values.workdir or not (spec or action == "show"):
        needed = "--workdir" if action == "show" else "--config and --workdir"
        raise InputError(f"gate {action} needs {needed}. See `rmdc gate --help`.")
    root, names = storage.at(flag_values.workdir), flag_values.gate
    if action == "show":
        _print(gates.standings(root, names, flag_values.spread))
    elif action == "register":
        _print(gates.register(spec, root, overrides, names, flag_values.spread))
    else:
        standings, refusals = gates.judge(spec, root, overrides, names)
        _print(standings)
        if refusals:
            raise InputError("\n".join(refusals))
        return int(any(standing.status != conditions.PASS for standing in standings))
    return 0


def _print(standings: Iterable[Standing]) -> None:
    text = "\n".join(tables.as_text(standing.table) for standing in standings)
    with open_output(None) as stream:
        stream.write(text.encode(errors="replace"))
