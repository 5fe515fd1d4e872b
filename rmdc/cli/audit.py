"""Checks that finished runs are whole and consistent, and replays their evaluations.

Usage: rmdc audit [DIR ...]
       rmdc audit --config=FILE[:VARIANT] [--config.FIELD=VALUE ...]

DIR is a work directory, or a folder of them, whose ledger is checked too. Every fault is printed
with the name of its file, and makes the exit code 1. Nothing is changed.

A replay imports the task that the run's config names. --noreplay runs no such code.

With no DIR, it checks this installation: its decoders, splits, round trips, back ends and metrics.

With --config, it holds the network, the decoders, the objective and the task that the config names
to their contracts, which takes one step of training.

  rmdc audit --config=sudoku:smoke --config.model.name=mine:Net
"""

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.errors import InputError
from rmdc.evidence import ledger, runs
from rmdc.evidence.tables import printable
from rmdc.experiments import audit
from rmdc.storage import Location
from rmdc.training import config as configs

TAKES_UNKNOWN_FLAGS = True


def define_flags(define: Flags) -> None:
    define.switch("replay", "Evaluate the stored weights again.", True)
    define.text("config", "A config, as in `rmdc train`.")
    define.switch("evaluators", "With --config, run the task's evaluators too.")
    define.amount(
        "tolerance",
        "How far a replayed metric may be from the reported one: absolute up to 1, then relative.",
        1e-5,
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    overrides, args = configs.parse_overrides(args)
    if flag_values.config is None and (overrides or flag_values.evaluators):
        raise InputError("--config.FIELD and --evaluators need a --config")
    if flag_values.config is not None and args:
        raise InputError("audit takes either --config or work directories")
    if not args:
        if flag_values["replay"].present or flag_values["tolerance"].present:
            raise InputError("--replay and --tolerance need a work directory")
        if flag_values.config is None:
            return _audit_installation()
        return _audit_config(flag_values.config, overrides, flag_values.evaluators)
    tolerance = flag_values.tolerance if flag_values.replay else None
    passed = "whole, consistent and replayed" if flag_values.replay else "whole and consistent"
    is_sound = True
    for root in (storage.at(arg) for arg in args):
        has_ledger = (root / ledger.FILE_NAME).exists()
        if has_ledger:
            is_sound &= _tell(root / ledger.FILE_NAME, list(audit.ledger_faults(root)), "whole")
        for folder in runs.find(root, may_be_empty=has_ledger):
            faults = audit.run_faults(folder, tolerance)
            is_rough = flag_values.replay and not faults and not audit.is_exact(folder)
            is_sound &= _tell(folder, faults, passed + " within its intervals" * is_rough)
    return int(not is_sound)


def _audit_installation() -> int:
    from rmdc import invariants

    is_sound = True
    for status, text in map(invariants.finding, invariants.checks()):
        print(f"{status:<6} {printable(text)}", flush=True)
        is_sound &= status != "FAILED"
    return int(not is_sound)


def _audit_config(spec: str, overrides: dict[str, str], evaluates: bool) -> int:
    configs.check(config := configs.overridden(configs.load(spec), overrides))

    from rmdc import contracts

    is_sound = True
    for part, check in contracts.of_config(config, evaluates).items():
        faults = []
        try:
            check()
        except AssertionError as error:
            faults.append(f"{part}: {error}")
        is_sound &= _tell(part, faults, "keeps its contract")
    return int(not is_sound)


def _tell(path: Location | str, faults: list[str], passed: str) -> bool:
    lines = [f"FAILED {fault}" for fault in faults] or [f"ok     {path}: {passed}"]
    print(*map(printable, lines), sep="\n", flush=True)
    return not faults
