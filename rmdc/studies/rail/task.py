"""Joins the episodes, the registry, a model and the evaluators into a task for the trainer."""

import functools
from typing import Any

import jax
from jaxtyping import Array, PRNGKeyArray

from rmdc.data_gen.rail import rectangles
from rmdc.data_gen.rail.queries import Query
from rmdc.data_gen.rail.rectangles import Episodes, Source
from rmdc.evidence.report import Evaluation
from rmdc.studies.rail import audit, evaluation, objective, registry
from rmdc.studies.rail.data import Data
from rmdc.studies.rail.model import Model
from rmdc.studies.rail.settings import RailSettings
from rmdc.training.task import Evaluator, Metrics, Params, Task, configured

_VALIDATION_RECTANGLES = 128


@configured(RailSettings)
def build(settings: RailSettings) -> Task:
    data = Data(settings)

    def model() -> Model:
        with jax.ensure_compile_time_eval():  # A trace may be the first to ask for the episodes.
            return Model(data.sizes, data.registry, settings.model)

    def example() -> tuple[Source, Query]:
        return rectangles.take(data.train, slice(1))[:2]

    def init(key: PRNGKeyArray) -> tuple[Params, tuple[()]]:
        return model().init(key, *example()), ()

    def loss(params: Params, carry: Any, batch: Any, _: Any) -> tuple[Array, tuple[Any, Metrics]]:
        total, metrics = objective.loss(model(), settings.selector_loss, params, *batch)
        return total, (carry, metrics)

    def score(episodes: Episodes, params: Params) -> Evaluation:
        return evaluation.evaluate(model().system(params), episodes, data.registry, data.sizes)

    def score_split(split: str, params: Params) -> Evaluation:
        return score(data.scored(split, settings.eval.size), params)

    def validation(params: Params) -> Evaluation:
        count = min(settings.eval.size, _VALIDATION_RECTANGLES)
        return score(data.population("validation", count), params)

    def audit_world(_: Params) -> Evaluation:
        held_out = data.scored("test", settings.data.held_out_size)
        return audit.audit(data.train, held_out, data.registry, data.sizes)

    evaluators: dict[str, Evaluator] = {
        split: functools.partial(score_split, split) for split in settings.eval.splits
    }
    return Task(
        init,
        data.batch,
        loss,
        evaluators=evaluators | ({"world": audit_world} if settings.eval.audit else {}),
        train_sha256=lambda: data.registry.train_sha256,
        files=lambda: {registry.FILE_NAME: data.registry.content},
        validation=validation,
        forward=lambda params: model().forward(params, *example()),
    )
