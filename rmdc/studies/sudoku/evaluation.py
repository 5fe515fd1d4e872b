"""Scores a model on a set of puzzles. A board counts if it obeys the rules and the clues."""

import dataclasses
import time
from typing import Any

import jax
import numpy as np

from rmdc.boards import baselines, drawing, guided
from rmdc.boards.model import Model
from rmdc.boards.solver import MAX_GUIDED_GUESSES
from rmdc.data_gen.families import Examples
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.evidence.statistics import Estimate
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem
from rmdc.studies.sudoku import data

Metrics = dict[str, Estimate]


def evaluate(model: Model, examples: Examples, problem: Problem, settings: Any) -> Evaluation:
    """`settings` is a config's `eval` section. A row of `solutions` is zeros if none is known."""
    budgets = _budgets(model.config["decoder"])
    boards, solved, spent = _decoded(model, examples, problem)
    metrics = {"board_accuracy": statistics.share(solved)}
    outcomes = {"board_accuracy": solved, "mean_evaluations": spent}
    failures = drawing.failures(examples.puzzles, boards, solved, _with_groups(problem, examples))
    metrics |= _cell_accuracy(boards, solved, examples)
    metrics["mean_evaluations"] = statistics.mean(spent)
    metrics |= _curve("board_accuracy", solved, spent, budgets)
    clues = (examples.puzzles > 0).sum(-1)
    for count in np.unique(clues):
        metrics[f"board_accuracy_with_{count}_clues"] = statistics.share(solved[clues == count])

    greedy = baselines.greedy_solves(examples.puzzles, _with_groups(problem, examples))
    metrics["greedy_board_accuracy"] = statistics.share(np.asarray(greedy))
    if settings.untrained_size:
        # It spends its whole budget on every puzzle, so a larger board gets a smaller sample.
        size = min(settings.untrained_size * 729 // (problem.cells * problem.values), len(solved))
        key = jax.random.key(model.config["seed"])
        untrained = model.with_params(model.denoiser(problem).init(key))
        sample = _sample(examples, min(max(size, 4), settings.untrained_size))
        _, solved, spent = _decoded(untrained, sample, problem)
        metrics["untrained_board_accuracy"] = statistics.share(solved)
        metrics |= _curve("untrained_board_accuracy", solved, spent, budgets)
    if settings.guided_size:
        metrics |= _search_costs(model, _sample(examples, settings.guided_size), problem)
    return Evaluation(metrics, data.sha256(examples._replace(solutions=None)), outcomes, failures)


def _with_groups(problem: Problem, examples: Examples) -> Problem:
    own = examples.groups
    return problem if own is None else dataclasses.replace(problem, groups=own)


def _sample(examples: Examples, size: int) -> Examples:
    """Evenly spaced, because files are often sorted by difficulty."""
    count = len(examples.puzzles)
    rows = np.linspace(0, count, min(size, count), endpoint=False).astype(int)
    return jax.tree.map(lambda leaf: leaf[rows], examples)


def _decoded(model: Model, examples: Examples, problem: Problem) -> tuple[np.ndarray, ...]:
    problem = _with_groups(problem, examples)
    boards, _, spent = model.decode(examples.puzzles, problem)
    return boards, np.asarray(ops.check(boards, examples.puzzles, problem=problem)), spent


def _budgets(decoder: Any) -> list[int]:
    """Powers of two at which the decoder checks its board."""
    powers = (2**power for power in range(decoder["budget"].bit_length()))
    return [budget for budget in powers if budget % decoder["window"] == 0]


def _curve(name: str, solved: np.ndarray, spent: np.ndarray, budgets: list[int]) -> Metrics:
    return {f"{name}_within_{b}": statistics.share(solved & (spent <= b)) for b in budgets}


def _cell_accuracy(boards: np.ndarray, solved: np.ndarray, examples: Examples) -> Metrics:
    """A valid board is right in every cell, even if it is not the solution on record."""
    is_scored = (examples.puzzles == 0) & (solved | examples.solutions.all(-1))[:, None]
    is_right = is_scored & (solved[:, None] | (boards == examples.solutions))
    if not is_scored.any():
        return {}
    return {"blank_cell_accuracy": statistics.clustered_share(is_right.sum(-1), is_scored.sum(-1))}


def _search_costs(model: Model, examples: Examples, problem: Problem) -> Metrics:
    """Guided search against plain MRV, in the same search loop with the same propagation."""
    puzzles, problem = examples.puzzles, _with_groups(problem, examples)
    searches = {
        "guided": lambda *args: model.guided(puzzles, problem, *args),
        "mrv": lambda *args: guided.search(guided.fewest_values, puzzles, problem, *args),
    }
    metrics = {}
    for name, search in searches.items():
        metrics[f"{name}_guesses_to_solve"] = statistics.mean(search(1, MAX_GUIDED_GUESSES).guesses)
        started = time.perf_counter()  # The search above has compiled it.
        counted = search(2, MAX_GUIDED_GUESSES)
        seconds = (time.perf_counter() - started) / len(puzzles)
        metrics[f"{name}_guesses_to_count"] = statistics.mean(counted.guesses)
        metrics[f"{name}_seconds_to_count"] = statistics.mean(np.array([seconds]))
        metrics[f"{name}_out_of_budget"] = statistics.share(counted.count < 0)
    return metrics
