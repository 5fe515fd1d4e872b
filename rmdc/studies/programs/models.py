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

_CERTAIN = 30.0  # Added to the logit of a link that is given.


class Shape(NamedTuple):
    """A config's `model` section."""

    name: str
    positions: bool
    predicts: str
    width: int
    recurrent_layers: int
    layers: int
    heads: int
    scorer_width: int
    pair_width: int
    pair_heads: int
    blocks: int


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


def _encoder(shape: Shape) -> NodeEncoder:
    return NodeEncoder(
        shape.width, shape.recurrent_layers, shape.layers, shape.heads, shape.positions
    )


class DiT(nn.Module):
    """It predicts the clean matrix, as a correction to the posterior of each row on its own; or
    the velocity, with no prior and nothing that holds a row to one link."""

    shape: Shape

    def setup(self) -> None:
        shape = self.shape
        self.encoder = _encoder(shape)
        self.scorer = LinkScorer(shape.scorer_width, shape.positions)
        self.axial = AxialTransformer(
            shape.pair_width, shape.blocks, shape.pair_heads, 2, shape.positions
        )

    @nn.nowrap
    def allowed(self, present: Present) -> Allowed:
        return linking.allowed(present, self.shape.positions)

    def condition(self, given: Given) -> Condition:
        motifs, degrees, known = given
        features = [nn.one_hot(motifs, len(MOTIFS)), degrees[..., None], known.sum(1), known.sum(2)]
        nodes = self.encoder(jnp.concatenate(features, -1), given.present)
        prior = _CERTAIN * known
        if self.shape.predicts == "clean":
            prior += self.scorer(nodes, nodes, linking.tallies(known, self.shape.positions))
        return Condition(nodes, prior, given.present)

    def choices(self, condition: Condition, state: Links, t: Float[Array, " batch"]) -> Choices:
        nodes, prior, present = condition
        allowed = self.allowed(present)
        logits = prior + flow.evidence(state, t[:, None, None, None])
        alone = jax.lax.stop_gradient(linking.chosen(jnp.exp(linking.log_choices(logits, allowed))))
        features = [
            3 * alone,
            3 * alone.swapaxes(1, 2),
            linking.tallies(alone, self.shape.positions),
        ]
        correction = self.axial(nodes, present, jnp.concatenate(features, -1), t)
        return linking.log_choices(logits + correction, allowed)

    def velocity(self, condition: Condition, state: Links, t: Float[Array, " batch"]) -> Links:
        if self.shape.predicts == "clean":
            clean = linking.chosen(jnp.exp(self.choices(condition, state, t)))
            return flow.velocity(clean, state, t[:, None, None, None])
        nodes, prior, present = condition
        features = jnp.concatenate([state * self.allowed(present), prior / _CERTAIN], -1)
        return self.axial(nodes, present, features, t)

    def __call__(self, given: Given, state: Links) -> Links:
        return self.velocity(self.condition(given), state, jnp.zeros(len(state)))


class EdgeList(nn.Module):
    shape: Shape

    def setup(self) -> None:
        self.encoder = _encoder(self.shape)
        self.decoder = EdgeListDecoder(self.shape.blocks, self.shape.heads, self.shape.scorer_width)

    def condition(self, given: Given) -> Nodes:
        return self.encoder(nn.one_hot(given.motifs, len(MOTIFS)), given.present)

    def choices(self, nodes: Nodes, present: Present, links: Links) -> Choices:
        return linking.log_choices(self.decoder(nodes, links), linking.allowed(present, True))

    def __call__(self, given: Given, links: Links) -> Choices:
        return self.choices(self.condition(given), given.present, links)


MODELS = {"dit": DiT, "edge_list": EdgeList}


@jax.jit(static_argnums=0)
def initial(shape: Shape, key: Array) -> dict:
    links = jnp.zeros((1, 2, 2, KINDS))
    given = Given(jnp.zeros((1, 2), int), jnp.zeros((1, 2)), links)
    return MODELS[shape.name](shape).init(key, given, links)["params"]
