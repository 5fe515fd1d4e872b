"""The two generators of graphs: a flow-matching DiT, and an autoregressive edge list."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from rmdc.data_gen.programs.graph import MOTIFS, PAD
from rmdc.studies.programs import flow
from rmdc.studies.programs import links as linking
from rmdc.studies.programs.layers import AxialTransformer, EdgeListDecoder, LinkScorer, NodeEncoder
from rmdc.studies.programs.links import KINDS, Allowed, Choices, Links, Nodes, Present
from rmdc.studies.programs.settings import ModelSettings

_CERTAIN = 30.0  # Added to the logit of a link that is given.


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
