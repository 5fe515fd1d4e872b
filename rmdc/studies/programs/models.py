"""Two generators, a flow-matching DiT and an autoregressive edge list, and their losses."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from rmdc.data_gen.programs.graph import MOTIFS, PAD
from rmdc.studies.programs import flow
from rmdc.studies.programs import links as linking
from rmdc.studies.programs.layers import AxialTransformer, EdgeListDecoder, LinkScorer, NodeEncoder
from rmdc.studies.programs.links import KINDS, Allowed, Choices, Links, Nodes, Present
from rmdc.studies.programs.settings import ModelSettings, TrainSettings
from rmdc.training.task import Metrics, Params

_CERTAIN = 30.0  # Added to the logit of a link that is given.
_LATEST = 0.999  # The path's velocity has no value at t = 1.


class Given(NamedTuple):
    """All that a model is told of a graph."""

    motifs: Int[Any, "batch node"]  # On the host or on a device, like the rest.
    degrees: Float[Any, "batch node"]  # A hint of each node's in-degree, or zeros.
    known: Float[Any, "batch node node kind"]

    @property
    def present(self) -> Present:
        return self.motifs != PAD


class Condition(NamedTuple):
    """What the DiT works out once for each graph."""

    nodes: Nodes
    prior: Links  # Logits.
    present: Present


def true_links(batch: Mapping[str, Int[Any, "batch node"]]) -> Links:
    parents = nn.one_hot(batch["parents"], batch["parents"].shape[1])
    return parents[..., None] * nn.one_hot(batch["kinds"] - 1, KINDS)[:, :, None]


def _encoder(settings: ModelSettings) -> NodeEncoder:
    return NodeEncoder(
        settings.width,
        settings.recurrent_layers,
        settings.layers,
        settings.heads,
        settings.positions,
    )


class DiT(nn.Module):
    """It predicts the clean matrix, as a correction to the posterior of each row on its own; or
    the velocity, with no prior and nothing that holds a row to one link."""

    settings: ModelSettings

    def setup(self) -> None:
        settings = self.settings
        self.encoder = _encoder(settings)
        self.scorer = LinkScorer(settings.scorer_width, settings.positions)
        self.axial = AxialTransformer(
            settings.pair_width, settings.blocks, settings.pair_heads, 2, settings.positions
        )

    @nn.nowrap
    def allowed(self, present: Present) -> Allowed:
        return linking.allowed(present, self.settings.positions)

    def condition(self, given: Given) -> Condition:
        motifs, degrees, known = given
        features = [nn.one_hot(motifs, len(MOTIFS)), degrees[..., None], known.sum(1), known.sum(2)]
        nodes = self.encoder(jnp.concatenate(features, -1), given.present)
        prior = _CERTAIN * known
        if self.settings.predicts == "clean":
            prior += self.scorer(nodes, nodes, linking.tallies(known, self.settings.positions))
        return Condition(nodes, prior, given.present)

    def choices(self, condition: Condition, state: Links, t: Float[Array, " batch"]) -> Choices:
        nodes, prior, present = condition
        allowed = self.allowed(present)
        logits = prior + flow.evidence(state, t[:, None, None, None])
        alone = jax.lax.stop_gradient(linking.chosen(jnp.exp(linking.log_choices(logits, allowed))))
        features = [
            3 * alone,
            3 * alone.swapaxes(1, 2),
            linking.tallies(alone, self.settings.positions),
        ]
        correction = self.axial(nodes, present, jnp.concatenate(features, -1), t)
        return linking.log_choices(logits + correction, allowed)

    def velocity(self, condition: Condition, state: Links, t: Float[Array, " batch"]) -> Links:
        if self.settings.predicts == "clean":
            clean = linking.chosen(jnp.exp(self.choices(condition, state, t)))
            return flow.velocity(clean, state, t[:, None, None, None])
        nodes, prior, present = condition
        features = jnp.concatenate([state * self.allowed(present), prior / _CERTAIN], -1)
        return self.axial(nodes, present, features, t)

    def __call__(self, given: Given, state: Links) -> Links:
        return self.velocity(self.condition(given), state, jnp.zeros(len(state)))


class EdgeList(nn.Module):
    settings: ModelSettings

    def setup(self) -> None:
        self.encoder = _encoder(self.settings)
        self.decoder = EdgeListDecoder(
            self.settings.blocks, self.settings.heads, self.settings.scorer_width
        )

    def condition(self, given: Given) -> Nodes:
        return self.encoder(nn.one_hot(given.motifs, len(MOTIFS)), given.present)

    def choices(self, nodes: Nodes, present: Present, links: Links) -> Choices:
        return linking.log_choices(self.decoder(nodes, links), linking.allowed(present, True))

    def __call__(self, given: Given, links: Links) -> Choices:
        return self.choices(self.condition(given), given.present, links)


MODELS = {"dit": DiT, "edge_list": EdgeList}


def blank_inputs(nodes: int) -> tuple[Given, Links]:
    """Returns either model's arguments for one graph of this size."""
    links = jnp.zeros((1, nodes, nodes, KINDS))
    return Given(jnp.zeros((1, nodes), int), jnp.zeros((1, nodes)), links), links


@jax.jit(static_argnums=0)
def initial(settings: ModelSettings, key: Array) -> dict:
    return MODELS[settings.name](settings).init(key, *blank_inputs(2))["params"]


def loss(
    model: ModelSettings,
    train: TrainSettings,
    params: Params,
    batch: Mapping[str, Array],
    key: PRNGKeyArray,
) -> tuple[Float[Array, ""], Metrics]:
    links = true_links(batch)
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
