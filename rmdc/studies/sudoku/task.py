"""Joins data, a denoiser, the pool's loss and the evaluators into a task for the trainer."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from rmdc.boards import decoding
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.model import Model
from rmdc.boards.solver import MAX_GUESSES
from rmdc.data_gen import reading
from rmdc.data_gen.families import Examples
from rmdc.diffusion.objectives import progress_at
from rmdc.diffusion.settings import OBJECTIVE
from rmdc.errors import InputError
from rmdc.evidence.report import Evaluation
from rmdc.kernels import host
from rmdc.kernels.problem import Problem
from rmdc.settings import make
from rmdc.studies.sudoku import data, evaluation
from rmdc.studies.sudoku.pool import Pool, PoolLoss
from rmdc.training.task import Evaluator, Task

HELD_OUT = ("validation", "test")


def build(config: ConfigDict) -> Task:
    held_out_sizes = dict.fromkeys(config.eval.splits, config.eval.size)
    source = data.Data(config.data, config.seed, config.train.pool, held_out_sizes)
    problem = source.family.problem
    denoiser = Denoiser(problem.cells, problem.values, **config.model)
    _validate(config, denoiser, problem)
    in_training = {**config.decoder, "name": config.train.decoder, "window": config.train.window}
    loss = PoolLoss(
        denoiser,
        decoding.recurrence_for(in_training, denoiser, problem),
        problem,
        has_one_solution=source.family.pose is None,
        objective=make(config.train.objective, OBJECTIVE, config.train),
        settings=config.train,
    )
    compiled = Model({}, config.to_dict())

    def init(key: PRNGKeyArray) -> tuple[Params, Pool]:
        return denoiser.init(key), jax.jit(loss.empty)(source.batch(1))

    def score(examples: Examples, problem: Problem, params: Params) -> Evaluation:
        return evaluation.evaluate(compiled.with_params(params), examples, problem, config.eval)

    def split_evaluator(split: str) -> Evaluator:
        return lambda params: score(source.held_out(split, config.eval.size), problem, params)

    def file_evaluator(path: str, **rules: Any) -> Evaluator:
        examples, own_problem = _read(path, **rules)
        source.warn_if_trained_on(path, examples, own_problem)
        return functools.partial(score, examples, own_problem)

    def loss_on_source(*args: Any) -> Any:
        """A user's puzzles are read only when training starts, and may have several solutions."""
        return dataclasses.replace(loss, has_one_solution=source.has_one_solution)(*args)

    return Task(
        init,
        lambda step: (source.batch(step), progress_at(step, config.steps, config.train.pool)),
        loss_on_source,
        evaluators={split: split_evaluator(split) for split in config.eval.splits},
        train_sha256=lambda: source.train_set and data.sha256(source.train_set),
        file_evaluator=file_evaluator,
    )


def _validate(config: ConfigDict, denoiser: Denoiser, problem: Problem) -> None:
    """Now, rather than after the training."""
    decoding.recurrence_for(config.decoder, denoiser, problem)
    decoding.require_budget(config.decoder.budget, config.decoder.window)
    if not set(config.eval.splits) <= set(HELD_OUT):
        raise InputError(f"eval.splits may hold {' and '.join(HELD_OUT)}, got {config.eval.splits}")
    least = {"eval.size": 1, "eval.untrained_size": 0, "eval.guided_size": 0}
    least |= {"train.decisions": 1, "train.passes": 1, "decoder.guided.recurrences": 1}
    for field, bound in least.items():
        if config[field] < bound:
            raise InputError(f"{field} must be at least {bound}, got {config[field]}")
    if denoiser.name == "transformer" and (
        config.train.conflict_weight or config.train.merit_weight
    ):
        raise InputError("the transformer needs train.conflict_weight=0 and train.merit_weight=0")


def _read(
    path: str, problem: str | None = None, regions: str | None = None, colours: int | None = None
) -> tuple[Examples, Problem]:
    """Cells are scored against the verifier's solution, so a file's own answers cannot mislead."""
    rules = reading.chosen_problem(problem, regions, colours)
    batch = reading.read_all(path, rules, colours=colours, solutions=False)
    solved = host.solve(batch.boards, 1, problem=batch.problem, budget=MAX_GUESSES)
    return Examples(batch.boards, np.asarray(solved.solution)), batch.problem
