"""How evenly a model draws a family. Validity alone would reward one memorised graph."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Integer, PyTree

from rmdc import chunks
from rmdc.data_gen import graph_families
from rmdc.diffusion.masked import CutOff, Inputs, MaskedDiffusion, Tokens
from rmdc.evidence import statistics
from rmdc.evidence.statistics import Estimate
from rmdc.studies.graph_generation.model import sampling
from rmdc.studies.graph_generation.settings import SamplerSettings
from rmdc.training.task import Params


def coverage(family: str, graphs: Integer[np.ndarray, "graph pair"]) -> Estimate:
    """The distinct members drawn, over the number expected of as many uniform draws.

    The interval takes the members seen once as the variance, which is Efron and Stein's bound.
    """
    members = graphs[graph_families.contains(family, graphs)]
    _, repeats = np.unique(graph_families.codes_of(members), return_counts=True)
    size = len(graph_families.member_codes(family))
    expected = size * (1 - (1 - 1 / size) ** len(graphs))
    value, half = len(repeats) / expected, 1.96 * math.sqrt((repeats == 1).sum()) / expected
    return Estimate(value, len(graphs), max(value - half, 0), value + half)


def distance(family: str, chances: Float[np.ndarray, " member"]) -> Estimate:
    """Total variation from the uniform distribution, given the chances of uniformly drawn members.

    It is the probability that members lack, so what goes to invalid graphs counts too.
    """
    lacking = np.maximum(1 - chances * len(graph_families.member_codes(family)), 0)
    estimate = statistics.mean(lacking)
    return estimate._replace(low=max(estimate.low, 0), high=min(estimate.high, 1))


def chances(
    model: MaskedDiffusion,
    params: Params,
    prompts: Tokens,
    graphs: Tokens,
    decoder: SamplerSettings,
    inputs: Inputs = None,
) -> Float[np.ndarray, " row"]:
    """The exact chance that decoding a bit at a time, most confident first, gives each graph.

    The bits so far decide which comes next, so each graph has one path, which this follows.
    """
    how = sampling(model, decoder, prompts.shape[-1])
    return chunks.mapped(
        lambda rows, _: _chances(model, params, rows, how["cut_off"], how["budget"]),
        (prompts, graphs, inputs),
        model.chunk_size,
    ).astype(float)


@jax.jit
def _chances(
    model: MaskedDiffusion, params: Params, rows: PyTree, cut_off: CutOff, budget: int
) -> Float[Array, " row"]:
    prompts, graphs, inputs = rows
    denoise = model.denoiser(params, budget, inputs, cut_off)

    def reveal(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        tokens, chance = carry
        probabilities = jax.nn.softmax(denoise(tokens))
        surest = jnp.where(tokens == 0, probabilities.max(-1), -1).argmax(-1, keepdims=True)
        is_next = (jnp.arange(tokens.shape[-1]) == surest) & (tokens == 0)
        of_truth = jnp.take_along_axis(probabilities, graphs[..., None] - 1, -1)[..., 0]
        return jnp.where(is_next, graphs, tokens), chance * of_truth.prod(-1, where=is_next)

    start = prompts, jnp.ones(len(graphs))
    return jax.lax.while_loop(lambda carry: (carry[0] == 0).any(), reveal, start)[1]


@jax.jit
def edge_chances(
    model: MaskedDiffusion, params: Params, prompt: Tokens, inputs: Inputs
) -> Float[Array, " pair"]:
    """Returns the chance of each edge of one row, under a decode in one pass."""
    return jax.nn.softmax(model.logits(params, prompt, inputs=inputs)[-1, 0])[:, 1]
