"""The paper's baselines that learn nothing, as a task with no parameters."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from rmdc.boards import Boards, controls
from rmdc.data_gen import families, generate
from rmdc.data_gen.families import Examples
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.kernels import host, ops
from rmdc.kernels.problem import Problem
from rmdc.studies.sudoku import data
from rmdc.studies.sudoku.paper.plain_search import Rules
from rmdc.studies.sudoku.paper.settings import SearchSettings
from rmdc.training.task import Evaluator, Task, configured


@configured(SearchSettings)
def build(config: SearchSettings) -> Task:
    """Returns a task with no parameters and no steps, which only evaluates."""
    family = families.all_different_family(config.family)
    if family.pose is not None:
        raise InputError(f"family must have fixed rules, not {config.family!r}")

    def generated(_: Any) -> Evaluation:
        puzzles = generate.generate(family, config.seed, "test", config.size).puzzles
        return evaluate(puzzles, family.problem, config.most_nodes)

    def file_evaluator(path: str, **rules: Any) -> Evaluator:
        read = data.of_file(path, **rules)
        return lambda _: evaluate(read.boards, read.problem, config.most_nodes)

    return Task(
        init=lambda key: ({}, ()),
        batch=lambda step: (),
        loss=lambda params, carry, batch, key: (jnp.zeros(()), (carry, {})),
        evaluators={"test": generated},
        file_evaluator=file_evaluator,
    )


def evaluate(puzzles: Boards, problem: Problem, most_nodes: int) -> Evaluation:
    rules, solves = Rules(problem), functools.partial(host.check, clues=puzzles, problem=problem)

    def by_singles(hidden: bool) -> Boards:
        sets = np.asarray(ops.propagate(puzzles, hidden_singles=hidden, problem=problem).candidates)
        return np.where(np.bitwise_count(sets) == 1, np.bitwise_count(sets - 1) + 1, 0)

    searched, nodes = zip(*(rules.backtrack(each, most_nodes) for each in puzzles), strict=True)
    outcomes = {
        "board_accuracy": solves(np.array(searched)),
        "backtracking_nodes": np.array(nodes),
        "greedy_board_accuracy": np.asarray(controls.greedy_solves(puzzles, problem)),
        "naked_singles_board_accuracy": solves(by_singles(hidden=False)),
        "singles_board_accuracy": solves(by_singles(hidden=True)),
        "stale_singles_board_accuracy": solves(np.array([*map(rules.stale_singles, puzzles)])),
        "clues": (puzzles > 0).sum(-1),
    }
    metrics = statistics.of_outcomes(outcomes)
    return Evaluation(metrics, Examples(puzzles, None).sha256, outcomes)
