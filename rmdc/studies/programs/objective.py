"""The training losses."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from rmdc.studies.programs import flow, models
from rmdc.studies.programs import links as linking
from rmdc.studies.programs.links import Links
from rmdc.studies.programs.models import DiT, EdgeList, Given
from rmdc.studies.programs.settings import ModelSettings, TrainSettings
from rmdc.training.task import Metrics, Params

_LATEST = 0.999  # The path's velocity has no value at t = 1.


def loss(
    model: ModelSettings,
    train: TrainSettings,
    params: Params,
    batch: Mapping[str, Array],
    key: PRNGKeyArray,
) -> tuple[Float[Array, ""], Metrics]:
    links = models.true_links(batch)
    given = Given(batch["motifs"], batch["degrees"], links * batch["known"][..., None, None])
    if model.name == "edge_list":
        choices = EdgeList(model).bind({"params": params})(given, links)
        return linking.cross_entropy(choices, links, given.present), {}
    return _flow_loss(DiT(model).bind({"params": params}), train, given, links, key)


def _flow_loss(
    dit: DiT, train: TrainSettings, given: Given, links: Links, key: PRNGKeyArray
) -> tuple[Float[Array, ""], Metrics]:
    """The prior learns from every graph. The axial blocks cost far more, and see the first few."""
    condition, terms = dit.condition(given), {}
    if dit.settings.predicts == "clean":
        prior = linking.log_choices(condition.prior, dit.allowed(given.present))
        terms["prior"] = linking.cross_entropy(prior, links, given.present)

    rows = min(max(train.pairs // links.shape[1] ** 2, 1), len(links))
    condition, links = jax.tree.map(lambda array: array[:rows], (condition, links))
    time_key, noise_key = jax.random.split(key)
    spread = (jax.random.uniform(time_key) + jnp.arange(rows)) / rows
    t, noise = _LATEST * spread**train.time_power, jax.random.normal(noise_key, links.shape)
    state = flow.interpolated(noise, links, t[:, None, None, None])
    allowed = dit.allowed(condition.present)
    if dit.settings.predicts == "clean":
        choices = dit.choices(condition, state, t)
        terms["flow"] = linking.cross_entropy(choices, links, condition.present)
        predicted = linking.chosen(jnp.exp(choices))
    else:
        velocity = dit.velocity(condition, state, t)
        terms["flow"] = flow.velocity_error(velocity, noise, links).mean(where=allowed)
        predicted = flow.destination(velocity, state, t[:, None, None, None]).clip(0, 1) * allowed

    total = train.flow_weight * jnp.asarray(sum(terms.values()))
    if train.structure_weight:
        penalties = linking.penalties(predicted, given.motifs[:rows])
        total, terms = total + train.structure_weight * sum(penalties.values()), terms | penalties
    return total, terms | {"predicted_edges": predicted.sum() / rows}
