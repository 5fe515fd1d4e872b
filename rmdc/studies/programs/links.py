"""A tree's edges as a matrix of links, what the networks read from one, and its penalties.

`links[child, parent]` has a channel for each of two kinds of edge, and a row of a tree holds at
most one link. Nodes past the end of a graph are padding, and have none.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from rmdc.data_gen.programs.graph import CONDITION, DATA, EXECUTION, LOOP, PAD
from rmdc.nets.block import HIDDEN

KINDS = 2

Links = Float[Array, "batch node node kind"]
Nodes = Float[Array, "batch node width"]
Degrees = Float[Array, "batch node"]
Present = Bool[Array, "batch node"]
Allowed = Bool[Array, "batch node node 1"]
Choices = Float[Array, "batch node choice"]  # A row's links, and last the choice of none.


def allowed(present: Present, positions: bool) -> Allowed:
    """Pairs of two different nodes. With `positions`, the parent is the earlier one."""
    nodes = present.shape[1]
    pairs = np.tri(nodes, k=-1, dtype=bool) if positions else ~np.eye(nodes, dtype=bool)
    return (present[:, :, None] & present[:, None, :] & pairs)[..., None]


def log_choices(logits: Links, allowed: Allowed) -> Choices:
    """The log-probability that a row takes each link or, with a logit of zero, none."""
    flat = jnp.where(allowed, logits, HIDDEN).reshape(*logits.shape[:2], -1)
    return nn.log_softmax(jnp.pad(flat, ((0, 0), (0, 0), (0, 1))))


def chosen(choices: Choices) -> Links:
    return choices[..., :-1].reshape(*choices.shape[:2], -1, KINDS)


def cross_entropy(log_choices: Choices, links: Links, present: Present) -> Float[Array, ""]:
    """The mean over the nodes."""
    taken = (chosen(log_choices) * links).sum((2, 3))
    return -(taken + log_choices[..., -1] * (1 - links.sum((2, 3)))).sum() / present.sum()


def earlier_tallies(links: Links) -> Float[Array, "batch node node 3"]:
    """Counts for each pair, in the rows above it, the parent's links of each kind and the links
    that this one would cross. In a tree in preorder, no two links cross."""
    before = np.tri(links.shape[1], k=-1, dtype=np.float32)
    siblings = [before @ links[..., kind] for kind in range(KINDS)]
    passing = (links.sum(-1) @ before.T) * before  # [k, p]: k is after p, and its parent is before.
    return jnp.stack([*siblings, before @ passing], -1)


def later_crossings(links: Links) -> Float[Array, "batch node node"]:
    """Counts for each pair the links from later nodes to a node between the two."""
    before = jnp.asarray(np.tri(links.shape[1], k=-1, dtype=np.float32))
    return ((before.T @ links.sum(-1)) * before) @ before


def tallies(links: Links, positions: bool) -> Float[Array, "batch node node tally"]:
    """Counts that bear on each pair, capped. Without `positions`, none depends on the order."""
    counts = [links.sum(1, keepdims=True) - links]
    if positions:
        counts += [earlier_tallies(links), later_crossings(links)[..., None]]
    return capped(jnp.concatenate(counts, -1))


def capped(counts: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return 3 * counts / (1 + counts)


def in_degrees(links: Links) -> Degrees:
    return links[..., EXECUTION - 1].sum(2) + links[..., DATA - 1].sum(1)


def out_degrees(links: Links) -> Degrees:
    return links[..., EXECUTION - 1].sum(1) + links[..., DATA - 1].sum(2)


def cyclicity(adjacency: Float[Array, "batch node node"]) -> Float[Array, " batch"]:
    """NOTEARS, tr exp(A * A) - n, with (1 + x / m) ** m for exp x. Zero just when there is no
    cycle, since m is at least n."""
    nodes = adjacency.shape[-1]
    power = 2 ** (nodes - 1).bit_length()
    with jax.default_matmul_precision("highest"):  # An accelerator would round small terms away.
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
    """Returns a push on each entry. The three `strengths` weigh the edges that the graph lacks for
    each node, the `wanted` in-degree that the entry's target lacks, and its source's out-degree."""

    def shortfall(links: Links) -> Float[Array, ""]:
        errors = [
            jnp.square(links.sum((1, 2, 3)) - (nodes - 1)) / nodes,
            jnp.square(in_degrees(links) - wanted[0]),
            jnp.square(out_degrees(links) - wanted[1]),
        ]
        return strengths @ jnp.stack([error.sum() for error in errors]) / 2

    return -jax.grad(shortfall)(links)
