"""Test-time adaptation: descent on one board's slow state, with the weights frozen.

It shortens a two-part code, in nats. The offset to the state is written under a Gaussian prior.
The legal sets are written under the ruler's own probabilities, given that every
cell, and every value of a full group, still has a place. No answer or target is an argument.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from rmdc import chunks
from rmdc.boards import Boards
from rmdc.boards.denoisers import Params
from rmdc.boards.marks import Board, CellGroups
from rmdc.studies.ruler.inference import Ruler, prior_draw, scores_of
from rmdc.studies.ruler.network import Bits, Latent, Network, State
from rmdc.studies.ruler.settings import AdaptationSettings

TRANSITIONS_PER_DESCENT = 3  # A forward pass, and a backward one at twice its cost.
_CHUNK = 8
_TINY = 1e-6


class Adapted(NamedTuple):
    before: Float[Any, "board cell value"]
    adapted: Float[Any, "board cell value"]
    recurred: Float[Any, "board cell value"]  # The descent's compute, spent on transitions.
    nats_saved: Float[Any, " board"]


def adapt(ruler: Ruler, boards: Boards, settings: AdaptationSettings) -> Adapted:
    """Returns each board's scores before the descent, after it, and after more transitions."""
    network, params, groups = ruler.network, ruler.params, ruler.rule.groups
    return chunks.mapped(
        lambda chunk, _: _adapt(network, params, groups, chunk, **settings.as_dict()),
        boards,
        _CHUNK,
    )


def legal_set_nats(scores: Bits, groups: CellGroups) -> Float[Array, " board"]:
    scores = _TINY + (1 - 2 * _TINY) * scores
    log_absent = jnp.log1p(-scores)
    entropy = -(scores * jnp.log(scores) + (1 - scores) * log_absent).sum((1, 2))
    membership = jax.nn.one_hot(groups, scores.shape[1]).sum(-2)
    is_full = membership.sum(-1, keepdims=True) == scores.shape[2]

    def surprise(log_none: Array) -> Array:
        return -jnp.log(_TINY - jnp.expm1(log_none))

    in_groups = surprise(membership @ log_absent).sum((1, 2), where=is_full)
    return entropy + surprise(log_absent.sum(-1)).sum(-1) + in_groups


@functools.partial(jax.jit, static_argnums=0)
def _adapt(
    network: Network,
    params: Params,
    groups: CellGroups,
    boards: Board,
    transitions: int,
    steps: int,
    learning_rate: float,
    prior_scale: float,
) -> Adapted:
    def advance(number: Array | int, state: tuple[Latent, Bits]) -> tuple[Latent, Bits]:
        draw = prior_draw(network, number)
        latent, logits, _ = network.infer(params, groups, boards, state[0], draw)
        return latent, scores_of(boards, logits)

    start = network.initial(len(boards)), jnp.zeros((*boards.shape, network.values))
    latent, unused = reached = jax.lax.fori_loop(0, transitions - 1, advance, start)

    def code_length(offset: State) -> tuple[Array, tuple[Array, Bits]]:
        _, scores = advance(transitions - 1, (latent._replace(slow=latent.slow + offset), unused))
        prior = jnp.square(offset / prior_scale).reshape(len(boards), -1).sum(-1) / 2
        nats = prior + legal_set_nats(scores, groups)
        return nats.sum(), (nats, scores)  # A sum keeps each board's gradient its own.

    # Adam's step is of one size in each coordinate, and would pay the prior for all of them.
    def descend(_: Array, offset: State) -> State:
        gradient, _ = jax.grad(code_length, has_aux=True)(offset)
        return offset - learning_rate * jax.vmap(_clipped)(gradient)

    zero = jnp.zeros_like(latent.slow)
    nats, before = code_length(zero)[1]
    fewer, adapted = code_length(jax.lax.fori_loop(0, steps, descend, zero))[1]
    last = transitions + TRANSITIONS_PER_DESCENT * steps
    _, recurred = jax.lax.fori_loop(transitions - 1, last, advance, reached)
    return Adapted(before, adapted, recurred, nats - fewer)


def _clipped(gradient: Array) -> Array:
    return optax.projections.projection_l2_ball(gradient)
