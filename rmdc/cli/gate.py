"""Fixes a hypothesis and its thresholds before a sweep runs, and judges them afterwards.

Usage: rmdc gate register --config=FILE[:VARIANT] --workdir=ROOT [--config.FIELD=VALUE ...]
       rmdc gate judge    --config=FILE[:VARIANT] --workdir=ROOT [--config.FIELD=VALUE ...]
       rmdc gate show     --workdir=ROOT

The config file defines the gates in get_gates(), and their arms and seeds in get_sweep(). Between
register and judge, give the same flags to `rmdc launch`. Both add to ROOT/ledger.jsonl.

judge exits with 0 for PASS, 1 for AMBIGUOUS or FAIL, and 2 when it refuses to judge.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence import arms, conditions, gates, ledger, runs, tables, verdicts
from rmdc.evidence.gates import Gate
from rmdc.training import config as configs
from rmdc.training import sweep as sweeps

TAKES_UNKNOWN_FLAGS = True
_log = logging.getLogger(__name__)


def define_flags(flag_values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "config", None, "A config file, or the name of a shipped one.", flag_values=flag_values
    )
    flags.DEFINE_string("workdir", None, "The sweep's folder.", flag_values=flag_values)
    flags.DEFINE_multi_string("gate", [], "A gate's name. Default: all.", flag_values=flag_values)


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    overrides, rest = configs.parse_overrides(args)
    if rest not in (["register"], ["judge"], ["show"]):
        raise InputError("gate takes one of register, judge and show. See `rmdc gate --help`.")
    action, spec = rest[0], flag_values.config
    if not flag_values.workdir or not (spec or action == "show"):
        needed = "--workdir" if action == "show" else "--config and --workdir"
        raise InputError(f"gate {action} needs {needed}. See `rmdc gate --help`.")
    root = Path(flag_values.workdir).expanduser()
    registered = [entry["gate"] for entry in ledger.Ledger(root).find(gates.REGISTRATION)]
    if action != "register" and not registered:
        raise InputError(f"no gate is registered in {root}")
    if action == "show":
        _show(root, _chosen(registered, flag_values.gate, str(root)))
        return 0

    sweep, definitions = sweeps.load(spec, overrides), _definitions(spec)
    # A gate that was registered is judged even if the file has since dropped it.
    names = _chosen(registered if action == "judge" else definitions, flag_values.gate, spec)
    chosen = [_gate(spec, name, definitions, sweep) for name in names]
    return _judge(root, chosen) if action == "judge" else _register(root, chosen, sweep)


def _chosen(known: Collection[str], asked: list[str], where: str) -> list[str]:
    for name in asked:
        if name not in known:
            raise InputError(f"no gate {name!r} for {where}, only {', '.join(known)}")
    return list(dict.fromkeys(asked or known))


def _definitions(spec: str) -> Mapping[str, object]:
    found = configs.call(spec, "get_gates")
    is_named = isinstance(found, Mapping) and all(isinstance(name, str) for name in found)
    if not is_named or not found or "hypothesis" in found:
        raise InputError(
            f"{spec}: get_gates() must return a dict from each gate's name to the gate"
        )
    return found


def _gate(spec: str, name: str, definitions: Mapping[str, object], sweep: sweeps.Sweep) -> Gate:
    if name not in definitions:
        raise InputError(f"gate {name!r} is registered, but {spec} no longer defines it")
    plan = [
        gates.Planned(arm, _folder(arm, config), configs.plain(config))
        for arm, members in sweep.items()
        for config in members
    ]
    try:
        return gates.defined(name, definitions[name], plan)
    except InputError as error:
        raise InputError(f"{spec}, gate {name!r}: {error}") from None


def _folder(arm: str, config: ConfigDict) -> str:
    return sweeps.folder(Path(), arm, config.seed).as_posix()


def _register(root: Path, chosen: Sequence[Gate], sweep: sweeps.Sweep) -> int:
    with ledger.locked(root) as book:
        new = [gate for gate in chosen if gates.registration(book, gate) is None]
        for gate in new:
            gates.require_unstarted(root, gate)
        data: dict[str, dict[str, str | None]] = {}
        for arm in dict.fromkeys(run.arm for gate in new for run in gate.plan):
            metrics = {metric for gate in new for metric in gate.metrics(arm)} - {*runs.COSTS}
            data |= _data_hashes(arm, sweep[arm], metrics, checks_seeds=not data)
        for gate in new:
            gates.require_same_examples(gate, data)
        for gate in new:
            gates.register(book, gate, data)
    _show(root, [gate.name for gate in chosen])
    return 0


def _data_hashes(
    arm: str, members: Sequence[ConfigDict], metrics: set[str], checks_seeds: bool
) -> dict[str, dict[str, str | None]]:
    """What each run's report will say of its data."""
    _log.info("Hashing the data of %s.", arm)
    from rmdc.training import task as tasks

    held_out = _held_out_hashes(arm, members[0], metrics)
    if checks_seeds and len(members) > 1 and _held_out_hashes(arm, members[1], metrics) != held_out:
        raise InputError(
            f"the held-out data of {arm!r} changes with the seed; a gate needs one set"
        )
    return {
        _folder(arm, config): held_out | {"train": tasks.build(config).train_sha256()}
        for config in members
    }


def _held_out_hashes(arm: str, config: ConfigDict, metrics: set[str]) -> dict[str, str | None]:
    """From a trial on untrained weights, which also shows that the metrics exist."""
    import jax

    from rmdc.training import task as tasks

    task = tasks.build(config)
    params, _ = task.init(jax.random.key(config.seed))
    needed = {metric.partition(".")[0] for metric in metrics}
    if absent := sorted(needed - {*task.evaluators}):
        raise InputError(
            f"arm {arm!r} has no evaluator {absent[0]!r}, only {', '.join(task.evaluators)}. "
            "A metric is named EVALUATOR.METRIC."
        )
    trials = {name: task.evaluators[name](jax.device_get(params)) for name in sorted(needed)}
    known = [f"{name}.{metric}" for name, trial in trials.items() for metric in trial.metrics]
    for metric in sorted(metrics):
        arms.require_metric(metric, known, f"arm {arm!r}")
    return {name: trial.data_sha256 for name, trial in trials.items()}


def _judge(root: Path, chosen: Sequence[Gate]) -> int:
    found, refusals = {}, []
    with ledger.locked(root) as book:
        for gate in chosen:
            try:
                found[gate.name] = gates.judge(book, gate)["verdict"]
            except InputError as error:  # One gate's missing run does not hold up the others.
                refusals.append(str(error))
    _show(root, found)
    if refusals:
        raise InputError("\n".join(refusals))
    return int(conditions.overall(found.values()) != conditions.PASS)


def _show(root: Path, names: Collection[str]) -> None:
    standings = verdicts.standings(ledger.Ledger(root))
    print("\n".join(tables.as_text(each.table) for each in standings if each.gate in names), end="")
