"""Scores a model on a set of puzzles. A board counts if it obeys the rules and the clues."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from rmdc.boards import controls, drawing, guided, scoring
from rmdc.boards.decoding import Decoded
from rmdc.boards.denoisers import Params
from rmdc.boards.model import Model
from rmdc.boards.solver import MAX_GUIDED_GUESSES
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.evidence.statistics import Estimates
from rmdc.kernels import buckets, host
from rmdc.kernels.links import EXACTLY_ONE, links_of
from rmdc.kernels.problem import Problem
from rmdc.studies.sudoku.data import Puzzles
from rmdc.studies.sudoku.settings import Config
from rmdc.studies.sudoku.stated import Stated


class Evaluator:
    """Scores any weights of one config, and compiles its decoder once for all of them.

    A rehearsal gives the same metrics on the same puzzles, but decodes for a single window.
    """

    def __init__(self, config: Config, is_rehearsal: bool = False) -> None:
        self._config, decoder = config, config.decoder
        self._decoder = decoder.replace(budget=decoder.window) if is_rehearsal else decoder
        self._model = Model({}, {"model": config.model, "decoder": self._decoder})
        self._other_decoders = {
            name: Model({}, {"model": config.model, "decoder": self._decoder.replace(name=name)})
            for name in config.eval.decoders
        }
        self.pads = self._model.pads

    def quick(self, puzzles: Puzzles | Stated, params: Params) -> Evaluation:
        """Measures the model alone, on a small budget, for a curve of validation accuracy."""
        decoder = self._config.decoder
        budget = min(decoder.budget, max(self._config.eval.quick_budget, decoder.window))
        decoded = _decoded(self._model.with_params(params), puzzles, budget=budget)
        outcomes = _outcomes(decoded, puzzles)
        if isinstance(puzzles, Stated):
            metrics = _by_family(statistics.of_outcomes, outcomes, puzzles)
            return Evaluation(metrics, puzzles.sha256, outcomes)
        metrics = statistics.of_outcomes(outcomes)
        solved = outcomes["board_accuracy"]
        metrics |= scoring.cell_accuracy(decoded.boards, solved, puzzles.boards, puzzles.solutions)
        return Evaluation(metrics, puzzles.sha256, outcomes)

    def whole(self, puzzles: Puzzles | Stated, params: Params) -> Evaluation:
        """Measures the model and its controls."""
        settings, model = self._config.eval, self._model.with_params(params)
        if isinstance(puzzles, Stated):
            return self._whole_of_stated(puzzles, model)
        boards, problem = puzzles.boards, puzzles.problem
        hand_rule, untrained = controls.hand_rule(problem, self._decoder), None
        # On a small set, compiling the controls would take longer than all else, so it overlaps.
        with ThreadPoolExecutor() as pool:
            if settings.hand_rule:
                pool.submit(hand_rule, boards[:1], budget=self._config.decoder.window)
            if settings.untrained_size:
                key = jax.random.key(self._config.seed)
                # Optimising takes seconds. Only a long search could notice its other rounding.
                options = {"xla_backend_optimization_level": 0} if settings.untrained_budget else {}
                init = jax.jit(model.denoiser(problem).init, compiler_options=options)
                untrained = pool.submit(init, key)
            decoded = model.decode(boards, problem)
        outcomes = _outcomes(decoded, puzzles)
        solved = outcomes["board_accuracy"]
        metrics = {"board_accuracy": statistics.share(solved)}
        metrics |= scoring.cell_accuracy(decoded.boards, solved, boards, puzzles.solutions)
        metrics |= self._curves(outcomes)
        clues = (boards > 0).sum(-1)
        for count in np.unique(clues):
            metrics[f"board_accuracy_with_{count}_clues"] = statistics.share(solved[clues == count])

        greedy = np.asarray(controls.greedy_solves(boards, problem))
        metrics["greedy_board_accuracy"] = statistics.share(greedy)
        others = {"hand_rule_": hand_rule(boards)} if settings.hand_rule else {}
        for prefix, result in (others | self._by_other_decoders(puzzles, params)).items():
            own = _outcomes(result, puzzles)
            metrics |= _named(prefix, self._curves(own))
            outcomes |= _named(prefix, own)
        if untrained:
            control = model.with_params(untrained.result())
            metrics |= _named("untrained_", self._untrained(control, puzzles))
        if settings.guided_size:
            metrics |= _search_costs(model, puzzles.sample(settings.guided_size))
        failures = drawing.failures(boards, decoded.boards, solved, problem)
        return Evaluation(metrics, puzzles.sha256, outcomes, failures, origin=puzzles.origin)

    def _whole_of_stated(self, puzzles: Stated, model: Model) -> Evaluation:
        settings, found = self._config.eval, puzzles.instances
        decoded = {"": model.decode_each(found)}
        if settings.hand_rule:
            decoded["hand_rule_"] = controls.hand_rule_on_each(found, self._decoder)
        if settings.hand_rule and any(_has_sets(each.problem) for each in found):
            decoded["set_rule_"] = controls.hand_rule_on_each(found, self._decoder, True)
        decoded |= self._by_other_decoders(puzzles, model.params)

        def figures(own: dict[str, np.ndarray]) -> Estimates:
            median = statistics.median(own["mean_evaluations"])
            return self._curves(own) | {"median_evaluations": median}

        metrics: Estimates = {}
        outcomes: dict[str, np.ndarray] = {}
        for prefix, result in decoded.items():
            own = _outcomes(result, puzzles)
            metrics |= _named(prefix, _by_family(figures, own, puzzles))
            outcomes |= _named(prefix, own)
        if settings.untrained_size:
            template = buckets.bucket_of([found[0].problem]).template()
            control = model.with_params(
                model.denoiser(template).init(jax.random.key(self._config.seed))
            )
            metrics |= _named("untrained_", self._untrained(control, puzzles))
        failures = drawing.failures_of(found, decoded[""].boards, outcomes["board_accuracy"])
        return Evaluation(metrics, puzzles.sha256, outcomes, failures, origin=puzzles.origin)

    def _by_other_decoders(self, puzzles: Puzzles | Stated, params: Params) -> dict[str, Decoded]:
        return {
            re.sub(r"\W", "_", name) + "_": _decoded(model.with_params(params), puzzles)
            for name, model in self._other_decoders.items()
        }

    def _untrained(self, model: Model, puzzles: Puzzles | Stated) -> Estimates:
        """It spends its whole budget on every puzzle, so a larger board gets a smaller sample."""
        settings, decoder = self._config.eval, self._config.decoder
        budget = min(
            max(settings.untrained_budget or decoder.budget, decoder.window), decoder.budget
        )
        label, most = "decoding by the untrained network", settings.untrained_size
        if isinstance(puzzles, Stated):
            sample: Any = puzzles.sample(most)
        else:
            size = most * 729 // (puzzles.problem.cells * puzzles.problem.values)
            sample = puzzles.sample(min(max(size, 4), most))
        decoded = _decoded(model, sample, budget=budget, label=label)
        metrics = self._curves(_outcomes(decoded, sample), budget)
        if not settings.untrained_budget:  # The mean is there to show that the budget was cut.
            del metrics["mean_evaluations"]
        return metrics

    def _curves(self, outcomes: dict[str, np.ndarray], budget: int | None = None) -> Estimates:
        """Adds the share solved within each power of two at which the decoder checks its board."""
        decoder, (solved, spent) = self._config.decoder, outcomes.values()
        powers = (2**power for power in range((budget or decoder.budget).bit_length()))
        return statistics.of_outcomes(outcomes) | {
            f"board_accuracy_within_{n}": statistics.share(solved & (spent <= n))
            for n in powers
            if n % decoder.window == 0
        }


def _decoded(model: Model, puzzles: Puzzles | Stated, **options: Any) -> Decoded:
    if isinstance(puzzles, Stated):
        return model.decode_each(puzzles.instances, **options)
    return model.decode(puzzles.boards, puzzles.problem, **options)


def _outcomes(decoded: Decoded, puzzles: Puzzles | Stated) -> dict[str, np.ndarray]:
    """The boards are checked again, so that a decoder's own word is not taken."""
    if isinstance(puzzles, Stated):
        pairs = zip(decoded.boards, puzzles.instances, strict=True)
        solved = np.array([host.check(b, each.puzzle, problem=each.problem) for b, each in pairs])
    else:
        solved = host.check(decoded.boards, puzzles.boards, problem=puzzles.problem)
    return {"board_accuracy": solved, "mean_evaluations": decoded.spent}


def _has_sets(problem: Problem) -> bool:
    """Returns whether a group has several candidates of one cell, or singles are all there is."""
    links = links_of(problem.groups, problem.values)
    parts = np.stack([links.group, links.candidate // problem.values], -1)[links.has(EXACTLY_ONE)]
    return bool((parts[1:] == parts[:-1]).all(-1).any())


def _by_family(
    figures: Callable[[dict[str, np.ndarray]], Estimates],
    outcomes: dict[str, np.ndarray],
    puzzles: Stated,
) -> Estimates:
    """Returns the figures of the whole set and, if it has several families, of each."""
    metrics, families = figures(outcomes), np.array(puzzles.families)
    for family in dict.fromkeys(puzzles.families) if len(set(puzzles.families)) > 1 else ():
        own = figures({name: values[families == family] for name, values in outcomes.items()})
        metrics |= {f"{name}_on_{family}": estimate for name, estimate in own.items()}
    return metrics


def _named(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {prefix + name: value for name, value in values.items()}


def _search_costs(model: Model, puzzles: Puzzles) -> Estimates:
    """Sets guided search against plain MRV, in one search loop with the same propagation."""
    boards, problem = puzzles.boards, puzzles.problem
    searches = {
        "guided": lambda *args: model.guided(boards, problem, *args),
        "mrv": lambda *args: guided.search(guided.fewest_values, boards, problem, *args),
    }
    metrics = {}
    for name, search in searches.items():
        metrics[f"{name}_guesses_to_solve"] = statistics.mean(search(1, MAX_GUIDED_GUESSES).guesses)
        started = time.perf_counter()  # The search above has compiled it.
        counted = search(2, MAX_GUIDED_GUESSES)
        seconds = (time.perf_counter() - started) / len(boards)
        metrics[f"{name}_guesses_to_count"] = statistics.mean(counted.guesses)
        metrics[f"{name}_seconds_to_count"] = statistics.mean(np.array([seconds]))
        metrics[f"{name}_out_of_budget"] = statistics.share(counted.count < 0)
    return metrics
