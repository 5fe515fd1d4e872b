"""Joins data, a denoiser, the pool's loss and the evaluators into a task for the trainer."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from rmdc.boards import decoding, denoisers
from rmdc.boards.denoisers import Params
from rmdc.boards.settings import BacktrackingSettings, GuessSettings
from rmdc.data_gen import reading
from rmdc.data_gen.reading.batch import are_same
from rmdc.diffusion.objectives import progress_at
from rmdc.errors import InputError
from rmdc.kernels.buckets import Bucket
from rmdc.studies.sudoku import data, stated
from rmdc.studies.sudoku.evaluation import Evaluator
from rmdc.studies.sudoku.pool import Pool, PoolLoss
from rmdc.studies.sudoku.settings import Config
from rmdc.training.task import Rehearsed, Task, configured


@configured(Config)
def build(config: Config) -> Task:
    """Returns the task of training a board network by masked diffusion."""
    sizes = dict.fromkeys(config.eval.splits, config.eval.size)
    if config.eval_every:
        sizes.setdefault("validation", config.eval.quick_size)
    evaluator, source = Evaluator(config), _source(config, sizes)

    @functools.cache
    def pool_loss() -> PoolLoss:
        problem, window = source.problem, config.train.window
        denoiser = denoisers.of(config.model, problem)
        decoding.recurrence_for(config.decoder, denoiser, problem)  # A fault shows before training.
        decoder = config.decoder.replace(name=config.train.decoder, window=window, budget=window)
        if config.train.default_search:
            decoder = decoder.replace(backtracking=BacktrackingSettings(), guess=GuessSettings())
        recurrence = decoding.recurrence_for(decoder, denoiser, problem)
        return PoolLoss(denoiser, recurrence, problem, config.train)

    def init(key: PRNGKeyArray) -> tuple[Params, Pool]:
        return pool_loss().denoiser.init(key), jax.jit(pool_loss().empty)(source.batch(1))

    def loss_on_source(*args: Any) -> Any:
        """A user's puzzles are read only when training starts, and may have several solutions."""
        return dataclasses.replace(pool_loss(), has_one_solution=source.has_one_solution)(*args)

    def on_split(split: str) -> Rehearsed:
        return Rehearsed(
            lambda params: evaluator.whole(source.held_out(split), params),
            lambda params: Evaluator(config, is_rehearsal=True).whole(
                source.held_out(split), params
            ),
        )

    def on_file(path: str, **rules: Any) -> Any:
        chosen = reading.chosen_problem(*map(rules.get, ("problem", "regions", "colours")))
        read = [*reading.read_puzzles(path, chosen, colours=rules.get("colours"), solutions=False)]
        puzzles: data.Puzzles | stated.Stated
        if any(evaluator.pads(b.problem) or not are_same(b.problem, read[0].problem) for b in read):
            puzzles = stated.of_batches(read, path)
        else:
            puzzles = data.of_batch(reading.Batch.joined(read), path)
        return functools.partial(evaluator.whole, puzzles.sample(config.eval.file_size or None))

    # Stated puzzles differ in size, and so in FLOPs, and the pool's shape waits for all of them.
    forward = None
    if isinstance(source, data.Data):
        forward = functools.partial(denoisers.forward, pool_loss().denoiser, source.problem)
    else:
        _require_any_size(config)

    quick = functools.cache(lambda: source.held_out("validation").sample(config.eval.quick_size))

    return Task(
        init,
        lambda step: (source.batch(step), progress_at(step, config.steps, config.train.pool)),
        loss_on_source,
        evaluators={split: on_split(split) for split in config.eval.splits},
        train_sha256=source.train_sha256,
        file_evaluator=on_file,
        seen=source.seen,
        validation=lambda params: evaluator.quick(quick(), params),
        forward=forward,
        evaluations="mean_evaluations",
    )


def _source(config: Config, sizes: dict[str, int]) -> data.Data | stated.StatedData:
    if stated.describes(config.data):
        return stated.StatedData(config.data, config.seed, config.train.pool, sizes)
    return data.Data(config.data, config.seed, config.train.pool, sizes, config.steps)


def _require_any_size(config: Config) -> None:
    """Puzzles are scored in their own shapes, which must not fail only after the training."""
    if stated.has_one_shape(config.data):
        return
    shapes = (Bucket(cells, values, 8, 4).template() for cells, values in ((4, 2), (8, 5)))
    first, second = (denoisers.of(config.model, problem).shapes() for problem in shapes)
    if jax.tree.map(jnp.shape, first) != jax.tree.map(jnp.shape, second):
        raise InputError(
            f"the parameters of the network {config.model.name} depend on the size of a board, "
            "and these puzzles differ in size"
        )
