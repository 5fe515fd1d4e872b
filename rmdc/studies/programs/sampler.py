"""Draws a matrix of links for each bill of materials."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from rmdc import chunks
from rmdc.studies.programs import flow
from rmdc.studies.programs import links as linking
from rmdc.studies.programs.links import KINDS, Links
from rmdc.studies.programs.models import DiT, EdgeList, Given
from rmdc.studies.programs.settings import BIASES, DecoderSettings, ModelSettings
from rmdc.training.task import Params

_PAIRS = 2**14  # The pairs of nodes in one call. More would fall out of a CPU's cache.


class Request(NamedTuple):
    given: Given
    noise: Float[Any, "batch node node kind"]  # Standard normal.
    clamped: Float[Any, "batch node node kind"]  # Held at one all along the path.
    in_degrees: Float[Any, "batch node"]  # What the biases steer towards.
    out_degrees: Float[Any, "batch node"]

    @classmethod
    def plain(cls, motifs: np.ndarray, noise: np.ndarray) -> "Request":
        nodes, links = np.zeros(motifs.shape, np.float32), np.zeros_like(noise)
        return cls(Given(motifs, nodes, links), noise, links, nodes, nodes)


def noise(seeds: Sequence[Sequence[int]], sizes: Iterable[int], size: int) -> np.ndarray:
    """A graph's noise depends on its seed and its size, and not on the padding."""
    drawn = np.zeros((len(seeds), size, size, KINDS), np.float32)
    for row, (seed, n) in enumerate(zip(seeds, sizes, strict=True)):
        drawn[row, :n, :n] = np.random.default_rng(seed).standard_normal((n, n, KINDS))
    return drawn


def sample(
    model: ModelSettings,
    params: Params,
    decoder: DecoderSettings,
    buckets: Sequence[int],
    request: Request,
) -> Float[np.ndarray, "batch node node kind"]:
    """Returns each link's weight, which is above one half where the model draws it."""
    strengths = np.array([decoder.strength * (decoder.bias == b) for b in BIASES], "f4")

    def draw(part: Request, _: int) -> Links:
        if model.name == "edge_list":
            return _edge_list(model, params, part, decoder.temperature)
        return _flow(
            model, decoder.method, params, part, decoder.temperature, decoder.steps, strengths
        )

    bucket_of = np.searchsorted(buckets, request.given.present.sum(1))
    links = np.zeros(request.noise.shape, np.float32)
    for bucket in np.unique(bucket_of):
        size, (members,) = buckets[bucket], np.nonzero(bucket_of == bucket)
        rows = cropped(request, members, size)
        links[members, :size, :size] = chunks.mapped(draw, rows, max(_PAIRS // size**2, 1))
    return links


def cropped(request: Request, rows: np.ndarray, size: int) -> Request:
    return jax.tree.map(
        lambda array: array[rows, :size, :size] if array.ndim > 2 else array[rows, :size], request
    )


@jax.jit(static_argnums=(0, 1))
def _flow(
    model: ModelSettings,
    method: str,
    params: Params,
    request: Request,
    temperature: Float[Array, ""],
    steps: Int[Array, ""],
    strengths: Float[Array, " 3"],
) -> Links:
    """The last step is Euler's under either method, since there is no velocity at t = 1."""
    dit, given = DiT(model), request.given
    condition = dit.bind({"params": params}).condition(given)
    allowed, wanted = dit.allowed(given.present), jnp.stack(request[-2:])

    def velocity(state: Links, t: Array) -> Links:
        times = jnp.full(len(state), t)
        learned = dit.bind({"params": params}).velocity(condition, state, times)
        expected = flow.destination(learned, state, t).clip(0, 1) * allowed
        pushed = learned + linking.bias(expected, given.present.sum(1), wanted, strengths)
        return pushed * (1 - request.clamped)

    start, last = jnp.where(request.clamped, 1, temperature * request.noise), 1 - 1 / steps
    state = flow.integrate(velocity, start, last, jnp.maximum(steps - 1, 1), method)
    return jnp.maximum(flow.destination(velocity(state, last), state, last) * allowed, given.known)


@jax.jit(static_argnums=0)
def _edge_list(model: ModelSettings, params: Params, request: Request, temperature: float) -> Links:
    """A link that was not drawn keeps a little of its probability, to guide the solver."""
    network, present = EdgeList(model), request.given.present
    nodes = network.bind({"params": params}).condition(request.given)
    # No node links to itself, so the diagonal's noise is free for the choice of none.
    normal = request.noise.reshape(*present.shape, -1)
    normal = jnp.concatenate([normal, jnp.diagonal(request.noise[..., 0], 0, 1, 2)[..., None]], -1)
    gumbel = -jnp.log(-jax.scipy.special.log_ndtr(normal))

    def draw(node: Array, state: tuple[Links, Links]) -> tuple[Links, Links]:
        links, _ = state
        choices = network.bind({"params": params}).choices(nodes, present, links)
        taken = nn.one_hot((choices + temperature * gumbel).argmax(-1), choices.shape[-1])
        links = links.at[:, node].set(linking.chosen(taken)[:, node])
        return links, linking.chosen(jnp.exp(choices))

    empty = jnp.zeros_like(request.noise)
    links, probabilities = jax.lax.fori_loop(1, present.sum(1).max(), draw, (empty, empty))
    return 0.75 * links + 0.25 * probabilities
