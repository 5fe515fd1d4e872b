"""Registers the gates of a config file before its sweep runs, and judges them afterwards."""

import logging
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import arms, gates, ledger, power, protection, runs, verdicts
from rmdc.evidence.gates import Gate
from rmdc.evidence.report import Evaluation
from rmdc.evidence.verdicts import Standing
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import sweep as sweeps

_NO_OVERRIDES: Mapping[str, str] = MappingProxyType({})
_log = logging.getLogger(__name__)


class Judgement(NamedTuple):
    """The gates that have a verdict, and a sentence for each one that could not be judged."""

    standings: list[Standing]
    refusals: list[str]


def load(spec: str, overrides: Mapping[str, str] = _NO_OVERRIDES) -> dict[str, Gate]:
    """Returns a config file's gates by name, each checked against the file's sweep.

    Args:
      spec: "FILE[:VARIANT]", or the name of a shipped config.
      overrides: Config fields that are replaced in every arm.
    """
    sweep, definitions = sweeps.load(spec, overrides), _definitions(spec)
    return {gate.name: gate for gate in _defined(spec, definitions, definitions, sweep)}


def register(
    spec: str,
    root: str | Location,
    overrides: Mapping[str, str] = _NO_OVERRIDES,
    names: Sequence[str] = (),
    spread: float | None = None,
) -> list[Standing]:
    """Adds gates to a sweep's ledger, unless they are there already, and returns their standing.

    Args:
      spec: "FILE[:VARIANT]", or the name of a shipped config.
      root: The sweep's folder. No run that a new gate names may have begun.
      overrides: Config fields that are replaced in every arm.
      names: The gates to register. By default, all that the file defines.
      spread: A standard deviation between seeds. Each gate then says how large an effect it can
        detect.
    """
    power.require_spread(spread or 0)
    protection.require_unsealed(storage.at(root))
    sweep = sweeps.continued(sweeps.load(spec, overrides), storage.at(root))
    definitions = _definitions(spec)
    chosen = _defined(spec, _chosen(definitions, names, spec), definitions, sweep)
    with ledger.locked(storage.at(root)) as book:
        new = [gate for gate in chosen if gates.registration(book, gate) is None]
        for gate in new:
            gates.require_unstarted(book.root, gate)
        data: dict[str, dict[str, str | None]] = {}
        examples: dict[str, int] = {}
        for arm in dict.fromkeys(run.arm for gate in new for run in gate.plan):
            metrics = {metric for gate in new for metric in gate.metrics(arm)} - {*runs.COSTS}
            _log.info("Hashing the data of %s.", arm)
            trials = _trials(arm, sweep[arm][0], metrics)
            data |= _data_hashes(arm, sweep[arm], metrics, trials, checks_seeds=not data)
            examples |= _counts_of_shares(trials)
        for gate in new:
            gates.require_same_examples(gate, data)
        for gate in new:
            gates.register(book, gate, data, examples)
    return standings(root, [gate.name for gate in chosen], spread)


def judge(
    spec: str,
    root: str | Location,
    overrides: Mapping[str, str] = _NO_OVERRIDES,
    names: Sequence[str] = (),
) -> Judgement:
    """Adds a verdict to the ledger for each gate that can be judged and has none yet.

    Args:
      spec: The config that was registered.
      root: The sweep's folder.
      overrides: The overrides that were registered.
      names: The gates to judge. By default, all that are registered.
    """
    registered = _registered(ledger.Ledger(storage.at(root)))
    sweep, definitions = sweeps.load(spec, overrides), _definitions(spec)
    chosen = _defined(spec, _chosen(registered, names, spec), definitions, sweep)
    judged, refusals = [], []
    with ledger.locked(storage.at(root)) as book:
        for gate in chosen:
            try:
                judged.append(gates.judge(book, gate)["gate"])
            except InputError as error:  # One gate's missing run does not hold up the others.
                refusals.append(str(error))
    return Judgement(standings(root, judged) if judged else [], refusals)


def standings(
    root: str | Location, names: Sequence[str] = (), spread: float | None = None
) -> list[Standing]:
    """Returns where the gates in a sweep's folder stand, or in a folder of published results.

    Args:
      root: The folder that holds the ledger.
      names: The gates to return. By default, all that are registered.
      spread: As in `register`.
    """
    power.require_spread(spread or 0)
    book = ledger.Ledger(storage.at(root))
    chosen = _chosen(_registered(book), names, str(root))
    return [standing for standing in verdicts.standings(book, spread) if standing.gate in chosen]


def _registered(book: ledger.Ledger) -> list[str]:
    if not (names := [entry["gate"] for entry in book.find(ledger.REGISTRATION)]):
        raise InputError(f"no gate is registered in {book.root}")
    return names


def _chosen(known: Collection[str], asked: Sequence[str], where: str) -> list[str]:
    for name in asked:
        if name not in known:
            raise InputError(f"no gate {name!r} for {where}, only {', '.join(known)}")
    return list(dict.fromkeys(asked or known))


def _definitions(spec: str) -> Mapping[str, object]:
    found = configs.call(spec, "get_gates")
    if found == {}:
        raise InputError(f"{spec} has no gates")
    is_named = isinstance(found, Mapping) and all(isinstance(name, str) for name in found)
    if not is_named or "hypothesis" in found:
        raise InputError(
            f"{spec}: get_gates() must return a dict from each gate's name to the gate"
        )
    return found


def _defined(
    spec: str, names: Collection[str], definitions: Mapping[str, object], sweep: sweeps.Sweep
) -> list[Gate]:
    plan = [
        gates.Planned(arm, _folder(arm, config), **configs.as_document(config))
        for arm, members in sweep.items()
        for config in members
    ]
    defined = []
    for name in names:
        if name not in definitions:
            raise InputError(f"gate {name!r} is registered, but {spec} no longer defines it")
        try:
            defined.append(gates.defined(name, definitions[name], plan))
        except InputError as error:
            raise InputError(f"{spec}, gate {name!r}: {error}") from None
    return defined


def _folder(arm: str, config: ConfigDict) -> str:
    return sweeps.run_name(arm, config.seed)


def _data_hashes(
    arm: str,
    members: Sequence[ConfigDict],
    metrics: set[str],
    trials: Mapping[str, Evaluation],
    checks_seeds: bool,
) -> dict[str, dict[str, str | None]]:
    """Returns what each run's report will say of its data."""
    from rmdc.training import task as tasks

    held_out = {name: trial.data_sha256 for name, trial in trials.items()}
    again = _trials(arm, members[1], metrics) if checks_seeds and len(members) > 1 else trials
    if {name: trial.data_sha256 for name, trial in again.items()} != held_out:
        raise InputError(
            f"the held-out data of {arm!r} changes with the seed; a gate needs one set"
        )
    return {
        _folder(arm, config): held_out | {"train": tasks.build(config).train_sha256()}
        for config in members
    }


def _counts_of_shares(trials: Mapping[str, Evaluation]) -> dict[str, int]:
    return {
        f"{name}.{metric}": len(outcomes)
        for name, trial in trials.items()
        for metric, outcomes in trial.outcomes.items()
        if np.asarray(outcomes).dtype == bool
    }


def _trials(arm: str, config: ConfigDict, metrics: set[str]) -> dict[str, Evaluation]:
    """Evaluates untrained weights for the hashes, which also shows that the metrics exist."""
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
    evaluators = {name: getattr(each, "rehearse", each) for name, each in task.evaluators.items()}
    trials = {name: evaluators[name](jax.device_get(params)) for name in sorted(needed)}
    known = [f"{name}.{metric}" for name, trial in trials.items() for metric in trial.metrics]
    for metric in sorted(metrics):
        arms.require_metric(metric, known, f"arm {arm!r}")
    return trials
