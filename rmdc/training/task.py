"""All that the trainer knows about a study."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree, UInt64
from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence.report import Evaluation
from rmdc.training.settings import RunSettings, builder_of

Params = dict[str, Any]  # Nested dictionaries of arrays.
Metrics = dict[str, Float[Array, ""]]
Evaluator = Callable[[Params], Evaluation]
Declared = TypeVar("Declared", bound=RunSettings)


@dataclasses.dataclass(frozen=True)
class Rehearsed:
    """An evaluator with a cheap stand-in, which scores the same examples under the same metrics.

    Registering a gate needs those, and none of the values, so it calls `rehearse`.
    """

    evaluate: Evaluator
    rehearse: Evaluator

    def __call__(self, params: Params) -> Evaluation:
        return self.evaluate(params)


@dataclasses.dataclass(frozen=True)
class Task:
    """Pure functions. Building a task should be cheap: make data when it is first asked for.

    Attributes:
      init: `key` -> `(params, carry)`. The carry is whatever one step hands to the next, or `()`.
        It is checkpointed, and like the batch it is split over devices along its first axis.
      batch: `step` -> arrays. It must depend on the step and the config alone. With several
        processes, each may make just its `sharding.own_rows` and give `sharding.from_own_rows`.
      loss: `(params, carry, batch, key)` -> `(loss, (carry, metrics))`. Runs under `jit`.
      evaluators: Run in order after training. The held-out one is named `test`. With several
        processes the first runs them alone, and `batch` then gives it all the rows.
      train_sha256: The hash of the training data, if that is a fixed set.
      file_evaluator: `(path, **reading options)` -> an evaluator, for `rmdc eval --data`.
      files: The name and content of what a run must keep beside its weights, such as a registry.
        A run whose copy is missing or differs is neither resumed, evaluated nor passed by an audit.
      seen: `()` -> the fingerprints of every example that the whole run trains on, or None if
        they are too many. They are stored with the weights, and held against an `Origin`'s.
      validation: A cheap evaluator on validation data, for `eval_every`. By default, the evaluator
        named `validation`. It must not touch test data.
      forward: `params` -> arrays: one evaluation of the network on one example, whose FLOPs the
        report gives. It is traced, and never run.
      evaluations: How many of those one example takes, or the metric that is their mean.
      other_batches: `()` -> a batch of each shape, if the shapes vary between steps. They are
        checked against the devices before the first step, and a dry run sizes the largest.
    """

    init: Callable[[PRNGKeyArray], tuple[Params, PyTree]]
    batch: Callable[[int], PyTree]
    loss: Callable[[Params, PyTree, PyTree, PRNGKeyArray], tuple[Array, tuple[PyTree, Metrics]]]
    evaluators: Mapping[str, Evaluator]
    train_sha256: Callable[[], str | None] = lambda: None
    file_evaluator: Callable[..., Evaluator] | None = None
    files: Callable[[], Mapping[str, bytes]] = dict
    seen: Callable[[], UInt64[np.ndarray, " example"] | None] = lambda: None
    validation: Evaluator | None = None
    forward: Callable[[Params], PyTree] | None = None
    evaluations: float | str = 1
    other_batches: Callable[[], Sequence[PyTree]] = tuple


def configured(
    settings: type[Declared],
) -> Callable[[Callable[[Declared], Task]], Callable[[ConfigDict], Task]]:
    """Declares a task's settings, for a function that builds the task from them.

    The decorated function takes a config. Its fields are then checked before any work starts,
    listed by `rmdc configs`, and open to `--config.FIELD` even where the config file omits them.
    """

    def decorate(build: Callable[[Declared], Task]) -> Callable[[ConfigDict], Task]:
        @functools.wraps(build)
        def from_config(config: ConfigDict) -> Task:
            return build(settings.read(config))

        from_config.settings = settings  # type: ignore[attr-defined]
        return from_config

    return decorate


def build(config: ConfigDict) -> Task:
    """Calls the "module:function" that `config.task` names, looking last in the working folder."""
    if not isinstance(task := builder_of(config.task)(config), Task):
        raise InputError(f"the task {config.task} returned a {type(task).__name__}, not a Task")
    if _is_built_in(task.seen) and not (
        config.task.startswith("rmdc.") or _is_built_in(task.batch)
    ):
        return dataclasses.replace(task, seen=lambda: None)  # They are of the replaced batches.
    return task


def _is_built_in(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("rmdc.")
