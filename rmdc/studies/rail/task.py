"""Joins the episodes, the registry, a model and the evaluators into a task for the trainer."""

import functools
from typing import Any

from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from rmdc.data_gen import SPLITS
from rmdc.data_gen.rail import rectangles
from rmdc.errors import InputError
from rmdc.evidence.report import Evaluation
from rmdc.studies.rail import audit, evaluation, objective, registry
from rmdc.studies.rail.data import Data
from rmdc.studies.rail.model import Model
from rmdc.studies.rail.networks import SELECTORS
from rmdc.training.task import Metrics, Params, Task

_LEAST = {
    "data.seed": 0,
    "data.ordering": 0,
    "data.train_size": 1,
    "data.held_out_size": 1,
    "data.batch_size": 1,
    "model.width": 1,
    "model.heads": 1,
    "model.graph_layers": 1,
    "model.step_layers": 1,
    "eval.size": 1,
}
_MOST = 2**31 - 1


def build(config: ConfigDict) -> Task:
    data = Data(config)
    _validate(config)
    rectangles.require_sizes(data.sizes)

    def model() -> Model:
        return Model.of(data.sizes, data.registry, config.model)

    def init(key: PRNGKeyArray) -> tuple[Params, tuple[()]]:
        source, query, _ = rectangles.take(data.train, slice(1))
        return model().init(key, source, query), ()

    def loss(params: Params, carry: Any, batch: Any, _: Any) -> tuple[Array, tuple[Any, Metrics]]:
        total, metrics = objective.loss(model(), config.selector_loss, params, *batch)
        return total, (carry, metrics)

    def score(split: str, params: Params) -> Evaluation:
        episodes = data.scored(split, config.eval.size)
        return evaluation.evaluate(model().system(params), episodes, data.registry, data.sizes)

    def audit_world(_: Params) -> Evaluation:
        held_out = data.scored("test", config.data.held_out_size)
        return audit.audit(data.train, held_out, data.registry, data.sizes)

    evaluators: dict[str, Any] = {s: functools.partial(score, s) for s in config.eval.splits}
    return Task(
        init,
        data.batch,
        loss,
        evaluators=evaluators | ({"world": audit_world} if config.eval.audit else {}),
        train_sha256=lambda: data.registry.train_sha256,
        files=lambda: {registry.FILE_NAME: data.registry.content},
    )


def _validate(config: ConfigDict) -> None:
    for field, least in _LEAST.items():
        if not least <= config[field] <= _MOST:
            raise InputError(f"{field} must be from {least} to {_MOST}, got {config[field]}")
    choices = [
        ("model.selector", config.model.selector, SELECTORS),
        ("selector_loss", config.selector_loss, objective.SELECTOR_LOSSES),
        *(("each of eval.splits", split, SPLITS) for split in config.eval.splits),
    ]
    for field, value, known in choices:
        if value not in known:
            raise InputError(f"{field} is one of {', '.join(known)}, got {value!r}")
    if config.model.width % config.model.heads:
        raise InputError(f"model.heads must divide model.width, which is {config.model.width}")
    if config.model.selector == "none" and config.selector_loss != "plain":
        raise InputError(f"selector_loss={config.selector_loss} needs a model.selector")
    if config.eval.size > config.data.held_out_size:
        raise InputError(f"eval.size is at most data.held_out_size, {config.data.held_out_size}")
