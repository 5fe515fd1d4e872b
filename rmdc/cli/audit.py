"""Checks that finished runs are whole and consistent, and replays their evaluations.

Usage: rmdc audit [DIR ...]

DIR is a work directory, or a folder of them, whose ledger is checked too. Every fault is printed
with the name of its file, and makes the exit code 1. Nothing is changed.

A replay imports the task that the run's config names. --noreplay runs no such code.

With no DIR, it checks this installation: its decoders, splits, round trips, back ends and metrics.
"""

from collections.abc import Iterator
from pathlib import Path

from absl import flags

from rmdc.errors import InputError
from rmdc.evidence import fields, gates, ledger, replay, runs
from rmdc.evidence.runs import Run
from rmdc.evidence.tables import printable
from rmdc.training import config as configs
from rmdc.training import weights, workdir


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_bool("replay", True, "Evaluate the stored weights again.", flag_values=flag_values)
    flags.DEFINE_float(
        "tolerance",
        1e-5,
        "How far a replayed metric may be from the reported one: absolute up to 1, then relative.",
        lower_bound=0,
        flag_values=flag_values,
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    if not args:
        if flag_values["replay"].present or flag_values["tolerance"].present:
            raise InputError("--replay and --tolerance need a work directory")
        return _audit_installation()
    tolerance = flag_values.tolerance if flag_values.replay else None
    passed = "whole, consistent and replayed" if flag_values.replay else "whole and consistent"
    is_sound = True
    for root in (Path(arg).expanduser() for arg in args):
        has_ledger = (root / ledger.FILE_NAME).exists()
        if has_ledger:
            is_sound &= _tell(root / ledger.FILE_NAME, list(_ledger_faults(root)), "whole")
        for folder in runs.find(root, may_be_empty=has_ledger):
            is_sound &= _tell(folder, _run_faults(Run(folder), tolerance), passed)
    return int(not is_sound)


def _audit_installation() -> int:
    from rmdc import invariants

    is_sound = True
    for status, text in map(invariants.finding, invariants.checks()):
        print(f"{status:<6} {printable(text)}", flush=True)
        is_sound &= status != "FAILED"
    return int(not is_sound)


def _tell(path: Path, faults: list[str], passed: str) -> bool:
    lines = [f"FAILED {fault}" for fault in faults] or [f"ok     {path}: {passed}"]
    print(*map(printable, lines), sep="\n", flush=True)
    return not faults


def _ledger_faults(root: Path) -> Iterator[str]:
    try:
        book = ledger.Ledger(root)
    except InputError as error:
        yield str(error)
        return
    for verdict in book.find(gates.VERDICT):
        yield from gates.changes_since(root, verdict)
    planned = (run["folder"] for entry in book.find(gates.REGISTRATION) for run in entry["runs"])
    for folder in dict.fromkeys(planned):
        if not runs.is_run(root / folder):
            yield f"{root / folder} is registered, and missing"


def _run_faults(run: Run, tolerance: float | None) -> list[str]:
    try:
        faults = run.faults() or list(_weights_faults(run))
        return faults if faults or tolerance is None else _replayed(run, tolerance)
    except InputError as error:
        return [f"{run.folder}: {error}"]


def _weights_faults(run: Run) -> Iterator[str]:
    stored = weights.read(run.folder)
    inconsistent = f"{run.folder / runs.WEIGHTS} is inconsistent with {runs.REPORT}"
    if (stored.sha256, stored.count) != (run.report["weights_sha256"], run.report["parameters"]):
        yield f"{inconsistent}: these are not the weights that were evaluated"
    if changes := fields.differences(stored.config, run.config):
        yield f"{inconsistent}: {fields.described(changes)}"


def _replayed(run: Run, tolerance: float) -> list[str]:
    from rmdc.training import task as tasks

    task, params = tasks.build(configs.of_document(run.report)), weights.read(run.folder).params
    workdir.require_files(run.folder, task.files())
    evaluations = {name: evaluator(params) for name, evaluator in task.evaluators.items()}
    return replay.faults(run, evaluations, task.train_sha256(), tolerance)
