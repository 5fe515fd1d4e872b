"""Joins a network, its objective and the paper's decoders into a task for the trainer."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray
from ml_collections import ConfigDict

from rmdc.boards import drawing
from rmdc.boards.denoisers import Params
from rmdc.data_gen import families
from rmdc.data_gen.families import Examples
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.kernels import host
from rmdc.studies.sudoku import data
from rmdc.studies.sudoku.paper import losses, passes
from rmdc.studies.sudoku.paper.losses import Lesson
from rmdc.studies.sudoku.paper.networks import Network
from rmdc.studies.sudoku.paper.passes import ONE_PASS, Boards, Setting
from rmdc.studies.sudoku.settings import DataSettings
from rmdc.training.task import Metrics, Task

LOSS_SAMPLE = 256  # Training examples behind `training_loss`.
_LESSON_STREAM = 2**32 - 2


def build(config: ConfigDict) -> Task:
    sizes = {"validation": config.eval.validation_size, "test": config.eval.size}
    is_small = families.family(config.data.family).problem.values < 8
    settings = DataSettings.read(config.data, "data.", config.get("defaults_version", 2))
    source = data.Data(
        settings, config.seed, config.train.batch_size, sizes, config.steps, is_small
    )
    problem = source.family.problem
    network = Network(problem, **config.model)
    _validate(config, source, network)
    decoder = passes.Decoder(network, config.decoder.recurrences or network.depth)
    candidates = [passes.setting(text) for text in config.decoder.candidates]
    curve = [passes.setting(text) for text in config.decoder.curve]
    loss_of = jax.jit(functools.partial(losses.loss, network))

    @jax.jit
    def lesson(examples: Examples, seed: Array, step: Array) -> Lesson:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), _LESSON_STREAM), step)
        return losses.lesson(key, examples.puzzles, examples.solutions, config.train, network.depth)

    def batch(step: int) -> Lesson:
        return lesson(source.batch(step), config.seed, step)

    def loss(
        params: Params, carry: tuple[()], lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, tuple[tuple[()], Metrics]]:
        means = jax.tree.map(lambda each: each.mean(), loss_of(params, lesson))
        return means.pop("loss"), (carry, means)

    def solves(boards: Boards, puzzles: Boards) -> Bool[np.ndarray, " board"]:
        return np.asarray(host.check(boards, puzzles, problem=problem))

    def chosen(params: Params) -> Setting:
        """The candidate that solves most validation puzzles; the first of equals."""
        puzzles = source.held_out("validation").boards
        if len(candidates) == 1:
            return candidates[0]
        return max(
            candidates,
            key=lambda each: solves(decoder.decode(params, puzzles, each).boards, puzzles).sum(),
        )

    def evaluate(split: str, params: Params) -> Evaluation:
        params, puzzles = jax.device_put(params), source.held_out(split).boards
        decode = functools.cache(functools.partial(decoder.decode, params, puzzles))
        best, depths = chosen(params), _depths(network, config.eval.deepest)
        boards, spent = decode(best)
        outcomes = {"board_accuracy": solves(boards, puzzles), "mean_passes": spent}
        if network.name != "autoregressive":
            outcomes["one_pass_board_accuracy"] = solves(decode(ONE_PASS).boards, puzzles)
            by_depth = decoder.by_depth(params, puzzles, depths).swapaxes(0, 1)
            for depth, read in zip(depths, by_depth, strict=True):
                outcomes[f"recurrences_board_accuracy_at_{depth}"] = solves(read, puzzles)
            for each in curve:
                outcomes[each.metric("board_accuracy")] = solves(decode(each).boards, puzzles)
                outcomes[each.metric("passes")] = decode(each).passes
        metrics = statistics.of_outcomes(outcomes)
        metrics[f"chose_{best.rule}_{best.whole_value}"] = statistics.mean(np.ones(1))
        metrics |= _training_losses(functools.partial(loss_of, params), batch, config)
        failures = drawing.failures(puzzles, boards, outcomes["board_accuracy"], problem)
        scored = source.held_out(split)
        return Evaluation(metrics, scored.sha256, outcomes, failures, origin=scored.origin)

    return Task(
        lambda key: (jax.jit(network.init)(key), ()),
        batch,
        loss,
        evaluators={split: functools.partial(evaluate, split) for split in config.eval.splits},
        train_sha256=source.train_sha256,
        seen=source.seen,
    )


def _depths(network: Network, deepest: int) -> tuple[int, ...]:
    """Halves and doubles of the training depth, up to `deepest` times it if the layers are tied."""
    halves = {max(network.depth >> power, 1) for power in range(network.depth.bit_length())}
    doubles = {network.depth << power for power in range(deepest.bit_length()) if network.tied}
    return tuple(sorted(halves | doubles))


def _training_losses(
    loss_of: Callable[[Lesson], Metrics], batch: Callable[[int], Lesson], config: ConfigDict
) -> dict[str, statistics.Estimate]:
    steps = range(1, -(-LOSS_SAMPLE // config.train.batch_size) + 1)
    found = jax.tree.map(lambda *each: np.concatenate(each), *(loss_of(batch(s)) for s in steps))
    return {f"training_{name}": statistics.mean(each) for name, each in found.items()}


def _validate(config: ConfigDict, source: data.Data, network: Network) -> None:
    losses.validate(config.train, network)
    if source.family.pose is not None:
        raise InputError(f"data.family must have fixed rules, not {config.data.family!r}")
    if not set(config.eval.splits) <= {"validation", "test"}:
        raise InputError(f"eval.splits may hold validation and test, got {config.eval.splits}")
    if min(config.eval.size, config.eval.validation_size, len(config.decoder.candidates)) < 1:
        raise InputError("eval.size, eval.validation_size and decoder.candidates cannot be empty")
    recurrences = config.decoder.recurrences
    if recurrences < 0 or (not network.tied and recurrences not in (0, network.depth)):
        raise InputError(
            f"decoder.recurrences is 0 for model.depth, which only tied layers can leave; "
            f"got {recurrences}"
        )
