"""Scores a model on a set of puzzles. A board counts if it obeys the rules and the clues."""

import time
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
from rmdc.kernels import host
from rmdc.studies.sudoku.data import Puzzles
from rmdc.studies.sudoku.settings import Config


class Evaluator:
    """Scores any weights of one config, and compiles its decoder once for all of them."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._model = Model({}, {"model": config.model, "decoder": config.decoder})

    def quick(self, puzzles: Puzzles, params: Params) -> Evaluation:
        """Measures the model alone, on a small budget, for a curve of validation accuracy."""
        decoder = self._config.decoder
        budget = min(decoder.budget, max(self._config.eval.quick_budget, decoder.window))
        decoded = self._model.with_params(params).decode(puzzles.boards, puzzles.problem, budget)
        outcomes = _outcomes(decoded, puzzles)
        metrics = statistics.of_outcomes(outcomes)
        solved = outcomes["board_accuracy"]
        metrics |= scoring.cell_accuracy(decoded.boards, solved, puzzles.boards, puzzles.solutions)
        return Evaluation(metrics, puzzles.sha256, outcomes)

    def whole(self, puzzles: Puzzles, params: Params) -> Evaluation:
        """Measures the model and its controls."""
        settings, model = self._config.eval, self._model.with_params(params)
        boards, problem = puzzles.boards, puzzles.problem
        hand_rule, untrained = controls.hand_rule(problem, self._config.decoder), None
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
        if settings.hand_rule:
            by_hand = _outcomes(hand_rule(boards), puzzles)
            metrics |= _named("hand_rule_", self._curves(by_hand))
            outcomes |= _named("hand_rule_", by_hand)
        if untrained:
            control = model.with_params(untrained.result())
            metrics |= _named("untrained_", self._untrained(control, puzzles))
        if settings.guided_size:
            metrics |= _search_costs(model, puzzles.sample(settings.guided_size))
        failures = drawing.failures(boards, decoded.boards, solved, problem)
        return Evaluation(metrics, puzzles.sha256, outcomes, failures, origin=puzzles.origin)

    def _untrained(self, model: Model, puzzles: Puzzles) -> Estimates:
        """It spends its whole budget on every puzzle, so a larger board gets a smaller sample."""
        settings, decoder, problem = self._config.eval, self._config.decoder, puzzles.problem
        size = min(
            settings.untrained_size * 729 // (problem.cells * problem.values), len(puzzles.boards)
        )
        sample = puzzles.sample(min(max(size, 4), settings.untrained_size))
        budget = min(
            max(settings.untrained_budget or decoder.budget, decoder.window), decoder.budget
        )
        decoded = model.decode(
            sample.boards, sample.problem, budget, label="decoding by the untrained network"
        )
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


def _outcomes(decoded: Decoded, puzzles: Puzzles) -> dict[str, np.ndarray]:
    """The boards are checked again, so that a decoder's own word is not taken."""
    solved = host.check(decoded.boards, puzzles.boards, problem=puzzles.problem)
    return {"board_accuracy": solved, "mean_evaluations": decoded.spent}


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
