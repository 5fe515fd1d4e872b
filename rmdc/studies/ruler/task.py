"""Joins trajectories, GRAM, its loss and the evaluators into a task for the trainer."""

import functools
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from rmdc.boards.denoisers import Params
from rmdc.data_gen import canonical, induction, reading, trajectories
from rmdc.data_gen.families import Examples
from rmdc.errors import InputError
from rmdc.evidence.report import Evaluation
from rmdc.kernels import host
from rmdc.studies.ruler import data, pool, sources
from rmdc.studies.ruler.evaluation import Examiner
from rmdc.studies.ruler.inference import Ruler
from rmdc.studies.ruler.network import Network
from rmdc.training import weights
from rmdc.training.task import Evaluator, Task

TASK = "rmdc.studies.ruler.task:build"
# Each evaluator's puzzles, and what it measures. Ways to consume are compared on validation data.
EVALUATORS = {
    **{name: (name, Examiner.overall) for name in data.SETS},
    "consumers": ("validation", Examiner.consumers),
    "adaptation": ("test", Examiner.adaptation),
}
_MAX_GUESSES = 1_000_000  # To show that a puzzle in a user's file has one solution.
_AT_LEAST = {
    0: "data.orders data.weak_clues data.target_climb train.kl train.pace decoder.budget "
    "eval.off_path eval.tolerance eval.adaptation.steps eval.adaptation.learning_rate",
    1: "data.train_size train.pool eval.size eval.searched eval.on_path eval.calibration_size "
    "eval.adaptation.transitions",
    1e-6: "eval.adaptation.prior_scale",
}
_SHARES = "data.off_path_share train.linger train.patience decoder.threshold decoder.miss_rate"
_log = logging.getLogger(__name__)


def build(config: ConfigDict) -> Task:
    source = data.Data(config.data, config.get("defaults_version", 2) > 1)
    _validate(config, source)
    network = Network(source.problem.cells, source.problem.values, **config.model)
    settings = dict(config.train)
    size = settings.pop("pool")

    def examiner(examples: Examples, searched: int | None, params: Params) -> Examiner:
        ruler = Ruler(network, params, source.known, config.eval.tolerance)
        calibration = functools.partial(
            source.held_out, "calibration", config.eval.calibration_size
        )
        first = Examples(examples.puzzles[:searched], examples.solutions[:searched])
        return Examiner(ruler, examples, first, source.problem, config, calibration)

    def evaluate(name: str, params: Params) -> Evaluation:
        puzzles, measure = EVALUATORS[name]
        examples = source.held_out(puzzles, config.eval.size)
        return measure(examiner(examples, config.eval.searched, params))

    def file_evaluator(path: str, **rules: Any) -> Evaluator:
        examples = _read(path, source, rules)
        return lambda params: examiner(examples, None, params).overall()

    return Task(
        init=lambda key: (network.init(key), pool.empty(network, size)),
        batch=lambda step: source.batch(config.seed, step, size),
        loss=lambda *args: pool.Loss(network, source.known.groups, **settings)(*args),
        evaluators={name: functools.partial(evaluate, name) for name in config.eval.parts},
        train_sha256=lambda: data.sha256(source.train_set),
        file_evaluator=file_evaluator,
    )


def load(path: str | Path) -> Ruler:
    """The ruler of a work directory or a weights file: a source for `solve_with`."""
    found = weights.read(path)
    params, stored = found.params, found.versioned_config
    if stored.get("task") != TASK:
        raise InputError(f"{path} holds weights of the task {stored.get('task')}, not a ruler's")
    config = ConfigDict(stored)
    config.model.implementation = "auto"  # The machine that trained it may have had another.
    known = data.Data(config.data, config.get("defaults_version", 2) > 1).known
    network = Network(known.cells, known.values, **config.model)
    return Ruler(network, params, known, config.eval.tolerance)


def require_within(config: ConfigDict, fields: str, least: float, most: float = math.inf) -> None:
    for field in fields.split():
        if not least <= config[field] <= most:
            bounds = f"at least {least}" if most == math.inf else f"from {least} to {most}"
            raise InputError(f"{field} must be {bounds}, got {config[field]}")


def _validate(config: ConfigDict, source: data.Data) -> None:
    """Now, rather than after the training."""
    for least, fields in _AT_LEAST.items():
        require_within(config, fields, least)
    require_within(config, _SHARES, 0, 1)
    require_within(config, "eval.off_path", 0, config.eval.on_path)
    if "weak" in config.eval.parts:
        require_within(config, "data.weak_clues", 0, source.problem.cells - 1)
    sources.require_consumer(config.decoder.name)
    trajectories.require_target(config.data.target)
    if unknown := [name for name in config.eval.parts if name not in EVALUATORS]:
        raise InputError(f"eval.parts may hold {', '.join(EVALUATORS)}; got {unknown[0]!r}")
    if config.train.kl and config.model.noise != "posterior":
        raise InputError(
            f"train.kl={config.train.kl} needs model.noise=posterior: with "
            f"{config.model.noise!r} there is no posterior to hold to the prior"
        )


def _read(path: str, source: data.Data, rules: Mapping[str, Any]) -> Examples:
    """A true digit is only defined where a puzzle has one solution."""
    problem = source.problem
    named = reading.chosen_problem(rules.get("problem"), rules.get("regions"), rules.get("colours"))
    if named is not None and not np.array_equal(induction.rivals(named), induction.rivals(problem)):
        raise InputError("a ruler is scored by the rules of its data.family, and these differ")
    batch = reading.read_all(path, problem, solutions=False)
    solved = host.solve(batch.boards, problem=problem, budget=_MAX_GUESSES)
    faults = {
        "has no blank": batch.boards.all(-1),
        "has no solution": solved.count == 0,
        "has several solutions": solved.count > 1,
        f"is undecided after {_MAX_GUESSES:,} guesses": solved.count < 0,
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise InputError(
                f"{path}, line {batch.lines[is_faulty.argmax()]}: the puzzle {fault} "
                f"({is_faulty.sum():,} such in all). The probe needs one solution to find."
            )
    trained = source.train_set.puzzles
    seen = canonical.overlap(batch.boards, [(trained, np.arange(1, len(trained) + 1))], problem)
    if count := np.count_nonzero(seen.lines):
        _log.warning("%d of the %d puzzles in %s were trained on.", count, len(batch.boards), path)
    return Examples(batch.boards, solved.solution)
