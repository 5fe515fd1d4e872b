"""A denoiser for small graphs, with a state for each node and for each pair of nodes.

It is told which two nodes a pair joins, and never a rule about degrees, cycles or valences. Every
layer is permutation-equivariant. Only a learned vector for each position tells nodes apart.
States are laid out as (position, batch, width), so that moving them about moves whole rows.
"""

import functools
import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Integer

from rmdc.nets.sequence import Budget, Lookup

NodeStates = Float[Array, "node batch width"]
PairStates = Float[Array, "pair batch width"]


def _incidence(nodes: int) -> Float[np.ndarray, "pair node"]:
    return np.eye(nodes, dtype=np.float32)[np.array(np.triu_indices(nodes, 1))].sum(0)


def _detours(nodes: int) -> Integer[np.ndarray, "leg via pair"]:
    """For each pair (i, j) and each other node k, the pairs (i, k) and (j, k)."""
    ends = np.array(np.triu_indices(nodes, 1))
    index = np.zeros((nodes, nodes), int)
    index[*ends] = np.arange(ends.shape[1])
    others = np.nonzero(_incidence(nodes) == 0)[1].reshape(ends.shape[1], nodes - 2)
    return (index + index.T)[ends[:, None], others.T]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def two_step_paths(nodes: int, x: PairStates) -> PairStates:
    """For each channel, the square of the symmetric matrix that has `x` off its diagonal."""
    return _over_detours(nodes, x, x, lambda x, _, i, j: x[i] * x[j])


def _paths_gradient(nodes: int, x: PairStates, outer: PairStates) -> tuple[PairStates]:
    """By symmetry this too is a gather. JAX would derive a scatter, which is slow on a CPU."""
    return (_over_detours(nodes, x, outer, lambda x, g, i, j: g[i] * x[j] + g[j] * x[i]),)


def _over_detours(nodes: int, x: PairStates, y: PairStates, term: Callable) -> PairStates:
    x, y = jax.lax.optimization_barrier((x, y))  # Or XLA may compute them again for each gather.
    terms = (term(x, y, *legs) for legs in zip(*_detours(nodes), strict=True))
    return jax.lax.optimization_barrier(sum(terms, jnp.zeros_like(x)))


two_step_paths.defvjp(lambda nodes, x: (two_step_paths(nodes, x), x), _paths_gradient)


def _normalised(x: Float[Array, "*state width"]) -> Float[Array, "*state width"]:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def _dense(name: str, width: int, x: Float[Array, "*state input"], has_bias: bool = False) -> Array:
    """On a matrix, whose gradient XLA takes twice as fast on a CPU."""
    rows = nn.Dense(width, has_bias, name=name)(x.reshape(-1, x.shape[-1]))
    return rows.reshape(*x.shape[:-1], width)


def _summed(weights: Float[np.ndarray, "to of"], x: Float[Array, "of batch width"]) -> Array:
    return jnp.dot(weights, x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])


class Layer(nn.Module):
    """A node reads its pairs and the whole graph; then a pair reads its ends and its detours."""

    expansion: int

    @nn.compact
    def __call__(
        self, nodes: NodeStates, pairs: PairStates, tallies: Float[Array, "node batch token"]
    ) -> tuple[NodeStates, PairStates]:
        """`tallies` counts each token among a node's pairs, which normalised states would blur."""
        count, width = len(nodes), nodes.shape[-1]
        inner, incidence, own = self.expansion * width, _incidence(count), _normalised(pairs)

        incident = _summed(incidence.T / math.sqrt(count), own)
        seen = jnp.concatenate([_normalised(nodes), incident, tallies], -1)
        hidden = _dense("node", inner, seen) + _dense("graph", inner, seen.mean(0), True)
        nodes += _dense("node_out", width, nn.relu(hidden))

        ends = _summed(incidence / 2, _dense("ends", inner, _normalised(nodes), True))
        paths = two_step_paths(count, _dense("legs", width // 2, own)) / count
        hidden = _dense("pair", inner, own) + _dense("paths", inner, paths) + ends
        return nodes, pairs + _dense("pair_out", width, nn.relu(hidden))


class PairNetwork(nn.Module):
    """Reads tokens from 0 (the mask) to `values`, and gives logits for 1 to `values`.

    A row has a token for each node, or for none, and then one for each pair in the order of
    `np.triu_indices`. `labels` is the number of classes that a whole row may be given as.
    """

    nodes: int
    values: int
    labels: int = 1
    width: int = 32
    layers: int = 4
    expansion: int = 2

    @nn.compact
    def __call__(
        self,
        tokens: Integer[Array, "batch position"],
        passes: Integer[Array, " #batch"] | None = None,
        labels: Integer[Array, " batch"] | None = None,
    ) -> Float[Array, "batch position value"]:
        length = self.nodes + math.comb(self.nodes, 2)
        absent = length - tokens.shape[-1]
        padded = jnp.pad(tokens.T, ((absent, 0), (0, 0)))
        x = Lookup(self.values + 1, self.width, name="tokens")(padded)
        x += self.param("positions", nn.initializers.zeros, (length, self.width))[:, None]
        x += Lookup(self.labels, self.width, name="labels")(
            jnp.zeros(len(tokens), int) if labels is None else labels
        )
        if passes is not None:
            x += Budget(self.width, name="budget")(passes)[:, 0]
        nodes, pairs = jnp.split(x, [self.nodes])
        tallies = _summed(
            _incidence(self.nodes).T / 2, jax.nn.one_hot(padded[self.nodes :], self.values + 1)
        )
        for layer in range(self.layers):
            nodes, pairs = Layer(self.expansion, name=f"layer_{layer}")(nodes, pairs, tallies)
        logits = _dense("pair_readout", self.values, pairs, True)
        if not absent:
            logits = jnp.concatenate([_dense("node_readout", self.values, nodes, True), logits])
        return logits.swapaxes(0, 1)
