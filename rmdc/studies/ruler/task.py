"""Joins trajectories, GRAM, its loss and the evaluators into a task for the trainer."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rmdc.boards.denoisers import Params
from rmdc.data_gen import canonical, induction, reading
from rmdc.data_gen.families import Examples
from rmdc.errors import InputError
from rmdc.evidence.report import Evaluation
from rmdc.kernels import exact
from rmdc.kernels.contract import MAX_GUESSES
from rmdc.studies.ruler import data, pool
from rmdc.studies.ruler.evaluation import RulerEvaluator
from rmdc.studies.ruler.inference import Ruler
from rmdc.studies.ruler.network import Network, Transition
from rmdc.studies.ruler.settings import SETS, RulerSettings
from rmdc.training import weights
from rmdc.training.task import Evaluator, Task, configured

# Each evaluator's puzzles, and what it measures. Ways to consume are compared on validation data.
_EVALUATORS = {
    **{name: (name, RulerEvaluator.overall) for name in SETS},
    "consumers": ("validation", RulerEvaluator.consumers),
    "adaptation": ("test", RulerEvaluator.adaptation),
}


@configured(RulerSettings)
def build(settings: RulerSettings) -> Task:
    source, size = data.Data(settings.data), settings.train.pool
    if "weak" in settings.eval.parts:
        source.require_a_blank(settings.data.weak_clues, "data.weak_clues")
    network = Network(source.problem.cells, source.problem.values, settings.model)

    def evaluator(
        examples: Examples, searched: int | None, params: Params, own: RulerSettings = settings
    ) -> RulerEvaluator:
        ruler = Ruler(network, params, source.known, own.eval.tolerance)
        calibration = functools.partial(source.held_out, "calibration", own.eval.calibration_size)
        first = Examples(examples.puzzles[:searched], examples.solutions[:searched])
        return RulerEvaluator(ruler, examples, first, source.problem, own, calibration)

    def evaluate(name: str, params: Params) -> Evaluation:
        puzzles, measure = _EVALUATORS[name]
        examples = source.held_out(puzzles, settings.eval.size)
        found = measure(evaluator(examples, settings.eval.searched, params))
        return found._replace(origin=source.origin(examples))

    def validation(params: Params) -> Evaluation:
        count = min(settings.eval.size, data.VALIDATION_SIZE)
        few = settings.replace(eval=settings.eval.replace(on_path=count, off_path=0))
        return evaluator(source.held_out("validation", count), 0, params, few).on_path()

    def file_evaluator(path: str, **rules: Any) -> Evaluator:
        examples = _read(path, source, rules)
        origin = source.origin(examples, path)
        return lambda params: evaluator(examples, None, params).overall()._replace(origin=origin)

    def forward(params: Params) -> Transition:
        one = pool.empty(network, 1)
        boards, draw = one.examples.boards, one.latent.slow
        return network.infer(params, source.known.groups, boards, one.latent, draw)

    return Task(
        init=lambda key: (network.init(key), pool.empty(network, size)),
        batch=lambda step: source.batch(settings.seed, step, size),
        loss=lambda *args: pool.Loss(network, source.known.groups, settings.train)(*args),
        evaluators={name: functools.partial(evaluate, name) for name in settings.eval.parts},
        train_sha256=lambda: source.train_set.sha256,
        file_evaluator=file_evaluator,
        seen=lambda: canonical.fingerprints(source.train_set.puzzles, source.problem),
        validation=validation,
        forward=forward,
        evaluations="mean_transitions",
    )


def load(path: str | Path) -> Ruler:
    """Returns the ruler of a work directory or a weights file, as a source for `solve_with`."""
    found = weights.read(path)
    if "block" not in found.params or "posterior_layer" not in found.params.get("heads", {}):
        raise InputError(f"{path} holds weights of {found.config.get('task')}, not a ruler's")
    # Inference needs no optimiser, and a user's own may not be at hand.
    settings = RulerSettings.read(found.versioned_config | {"optimiser": {}})
    known = data.Data(settings.data).known
    model = settings.model.replace(implementation="auto")  # Another machine may have trained it.
    network = Network(known.cells, known.values, model)
    return Ruler(network, found.params, known, settings.eval.tolerance)


def _read(path: str, source: data.Data, rules: Mapping[str, Any]) -> Examples:
    """A true digit is only defined where a puzzle has one solution."""
    problem = source.problem
    named = reading.chosen_problem(rules.get("problem"), rules.get("regions"), rules.get("colours"))
    if named is not None and not np.array_equal(induction.rivals(named), induction.rivals(problem)):
        raise InputError("a ruler is scored by the rules of its data.family, and these differ")
    batch = reading.read_all(path, problem, solutions=False)
    solved = exact.solve(batch.boards, problem=problem)
    faults = {
        "has no blank": batch.boards.all(-1),
        "has no solution": solved.count == 0,
        "has several solutions": solved.count > 1,
        f"is undecided after {MAX_GUESSES:,} steps": solved.count < 0,
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise InputError(
                f"{path}, line {batch.lines[is_faulty.argmax()]}: the puzzle {fault} "
                f"({is_faulty.sum():,} such in all). The probe needs one solution to find."
            )
    return Examples(batch.boards, solved.solution)
