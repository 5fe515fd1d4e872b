"""Joins data, a denoiser, the pool's loss and the evaluators into a task for the trainer."""

import dataclasses
import functools
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from rmdc.boards import decoding, denoisers
from rmdc.boards.denoisers import Params
from rmdc.diffusion.objectives import progress_at
from rmdc.evidence.report import Evaluation
from rmdc.studies.sudoku import data
from rmdc.studies.sudoku.evaluation import Evaluator
from rmdc.studies.sudoku.pool import Pool, PoolLoss
from rmdc.studies.sudoku.settings import Config
from rmdc.training.task import Task, configured


@configured(Config)
def build(config: Config) -> Task:
    """Returns the task of training a board network by masked diffusion."""
    sizes = dict.fromkeys(config.eval.splits, config.eval.size)
    if config.eval_every:
        sizes.setdefault("validation", config.eval.quick_size)
    source = data.Data(config.data, config.seed, config.train.pool, sizes, config.steps)
    problem, evaluator = source.family.problem, Evaluator(config)
    denoiser = denoisers.of(config.model, problem)
    decoding.recurrence_for(config.decoder, denoiser, problem)  # A fault shows before training.
    window = config.train.window
    in_training = config.decoder.replace(name=config.train.decoder, window=window, budget=window)
    recurrence = decoding.recurrence_for(in_training, denoiser, problem)
    loss = PoolLoss(denoiser, recurrence, problem, config.train)

    def init(key: PRNGKeyArray) -> tuple[Params, Pool]:
        return denoiser.init(key), jax.jit(loss.empty)(source.batch(1))

    def loss_on_source(*args: Any) -> Any:
        """A user's puzzles are read only when training starts, and may have several solutions."""
        return dataclasses.replace(loss, has_one_solution=source.has_one_solution)(*args)

    def on_split(split: str, params: Params) -> Evaluation:
        return evaluator.whole(source.held_out(split), params)

    def on_file(path: str, **rules: Any) -> Any:
        puzzles = data.of_file(path, **rules).sample(config.eval.file_size or None)
        return functools.partial(evaluator.whole, puzzles)

    quick = functools.cache(lambda: source.held_out("validation").sample(config.eval.quick_size))

    return Task(
        init,
        lambda step: (source.batch(step), progress_at(step, config.steps, config.train.pool)),
        loss_on_source,
        evaluators={split: functools.partial(on_split, split) for split in config.eval.splits},
        train_sha256=source.train_sha256,
        file_evaluator=on_file,
        seen=source.seen,
        validation=lambda params: evaluator.quick(quick(), params),
        forward=functools.partial(denoisers.forward, denoiser, problem),
        evaluations="mean_evaluations",
    )
