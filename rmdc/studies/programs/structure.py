"""Differentiable measures of a matrix of links: the paper's structural loss and its biases."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from rmdc.data_gen.programs.graph import CONDITION, DATA, EXECUTION, LOOP, PAD
from rmdc.studies.programs.links import Links

BIASES = ("edge_count", "in_degree", "out_degree")
Degrees = Float[Array, "batch node"]


def in_degrees(links: Links) -> Degrees:
    return links[..., EXECUTION - 1].sum(2) + links[..., DATA - 1].sum(1)


def out_degrees(links: Links) -> Degrees:
    return links[..., EXECUTION - 1].sum(1) + links[..., DATA - 1].sum(2)


def cyclicity(adjacency: Float[Array, "batch node node"]) -> Float[Array, " batch"]:
    """NOTEARS, tr exp(A * A) - n, with (1 + x / m) ** m for exp x. Zero just when there is no
    cycle, since m is at least n."""
    nodes = adjacency.shape[-1]
    power = 2 ** (nodes - 1).bit_length()
    walks = jnp.linalg.matrix_power(jnp.eye(nodes) + jnp.square(adjacency) / power, power)
    return jnp.trace(walks, axis1=1, axis2=2) - nodes


def penalties(links: Links, motifs: Int[Array, "batch node"]) -> dict[str, Float[Array, ""]]:
    """Each is zero on a lawful tree, and on a graph with no edges."""
    nodes = (motifs != PAD).sum(1)
    most = 1 + ((motifs == CONDITION) | (motifs == LOOP))
    successors = links[..., EXECUTION - 1].sum(1)
    return {
        "cycles": jnp.log1p(cyclicity(links[..., DATA - 1])).mean(),
        "degree": (jax.nn.relu(successors - most).sum(1) / nodes).mean(),
        "density": (jax.nn.relu(links.sum((1, 2, 3)) - (nodes - 1)) / nodes).mean(),
    }


def bias(
    links: Links,
    nodes: Int[Array, " batch"],
    wanted: Float[Array, "2 batch node"],
    strengths: Float[Array, " 3"],
) -> Links:
    """A push on each entry, for each of `BIASES`: the edges that the graph lacks for each node,
    or the `wanted` in-degree that the entry's target lacks, or its source's out-degree."""

    def shortfall(links: Links) -> Float[Array, ""]:
        errors = [
            jnp.square(links.sum((1, 2, 3)) - (nodes - 1)) / nodes,
            jnp.square(in_degrees(links) - wanted[0]),
            jnp.square(out_degrees(links) - wanted[1]),
        ]
        return strengths @ jnp.stack([error.sum() for error in errors]) / 2

    return -jax.grad(shortfall)(links)
