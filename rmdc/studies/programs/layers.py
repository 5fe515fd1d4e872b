"""The layers of the program-graph models.

An encoder reads a graph's nodes once. Its edges then come from a diffusion transformer (DiT), which
attends along the rows and columns of a matrix of links, or from a causal decoder, which emits each
node's link in turn.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rmdc.nets.block import HIDDEN, Attention, Block
from rmdc.studies.programs.links import KINDS, Links, Nodes, Present, capped, earlier_tallies

Features = Float[Array, "batch node node feature"]
_EXACT = 12  # Distances below this have a class each; past it, a class is a quarter-octave or so.
_CLASSES = 24


class Offsets(nn.Module):
    """A learned vector for how far, and which way, one node lies from another."""

    width: int

    @nn.compact
    def __call__(self, nodes: int) -> Float[Array, "node node width"]:
        offset = np.subtract.outer(np.arange(nodes), np.arange(nodes))
        coarse = _EXACT + 3.4 * np.log2(np.maximum(abs(offset), _EXACT) / _EXACT)
        distance = np.minimum(np.minimum(abs(offset), coarse), _CLASSES - 1).astype(int)
        table = self.param("table", nn.initializers.normal(0.5), (2 * _CLASSES - 1, self.width))
        return table[np.sign(offset) * distance + _CLASSES - 1]


class Pairs(nn.Module):
    """A vector for each pair, from its two nodes, their offset and features of its own."""

    width: int
    positions: bool

    @nn.compact
    def __call__(
        self, children: Nodes, parents: Nodes, features: Features
    ) -> Float[Array, "batch node node pair"]:
        x = nn.Dense(self.width, use_bias=False, name="features")(features)
        x += nn.Dense(self.width, name="child")(children)[:, :, None]
        x += nn.Dense(self.width, use_bias=False, name="parent")(parents)[:, None, :]
        return x + Offsets(self.width, name="offsets")(x.shape[1]) if self.positions else x


class LinkScorer(nn.Module):
    """A logit for each link: a small MLP on the pair, plus a product of its two nodes."""

    width: int
    positions: bool

    @nn.compact
    def __call__(self, children: Nodes, parents: Nodes, features: Features) -> Links:
        pairs = Pairs(self.width, self.positions, name="pairs")(children, parents, features)
        size = parents.shape[-1] // KINDS
        queries, keys = (
            nn.Dense(KINDS * size, name=name)(x).reshape(*x.shape[:2], KINDS, size)
            for name, x in (("queries", children), ("keys", parents))
        )
        products = jnp.einsum("bckd,bpkd->bcpk", queries, keys) / size**0.5
        return nn.Dense(KINDS, use_bias=False, name="output")(nn.relu(pairs)) + products


_NEIGHBOURS = 2  # On each side of a node.


class BothWays(nn.Module):
    """A bidirectional LSTM. Flax's projects each input inside the loop, a gate at a time, which is
    slow on a CPU; this one projects them all before it, and runs both directions in one loop."""

    @nn.compact
    def __call__(self, x: Nodes, present: Present) -> Nodes:
        size = x.shape[-1] // 2
        # Backwards the padding comes first. Its inputs are zero, and so the state stays zero.
        projected = (nn.Dense(8 * size, name="inputs")(x) * present[..., None]).swapaxes(0, 1)
        inputs = jnp.stack([projected[..., : 4 * size], projected[::-1, :, 4 * size :]], 1)
        kernel = self.param("recurrent", nn.initializers.lecun_normal(), (2 * size, 4 * size))

        def step(state: tuple[Array, Array], given: Array) -> tuple[tuple[Array, Array], Array]:
            cell, hidden = state
            new, write, keep, show = jnp.split(given + hidden @ kernel.reshape(2, size, -1), 4, -1)
            cell = nn.sigmoid(keep + 1) * cell + nn.sigmoid(write) * jnp.tanh(new)
            hidden = nn.sigmoid(show) * jnp.tanh(cell)
            return (cell, hidden), hidden

        start = jnp.zeros((2, len(x), size))
        _, states = jax.lax.scan(step, (start, start), inputs)
        return jnp.concatenate([states[:, 0], states[::-1, 1]], -1).swapaxes(0, 1)


class NodeEncoder(nn.Module):
    """LSTM layers, then transformer layers. Without `positions` there is no LSTM, no window of
    neighbours and no offset, so that permuting the nodes permutes the output."""

    width: int
    recurrent_layers: int
    layers: int
    heads: int
    positions: bool

    @nn.compact
    def __call__(self, features: Float[Array, "batch node feature"], present: Present) -> Nodes:
        nodes = present.shape[1]
        x = features * present[..., None]
        if self.positions:
            padded = jnp.pad(x, ((0, 0), (_NEIGHBOURS, _NEIGHBOURS), (0, 0)))
            x = jnp.concatenate([padded[:, i : i + nodes] for i in range(2 * _NEIGHBOURS + 1)], -1)
        x = nn.Dense(self.width, kernel_init=nn.initializers.normal(0.2), name="embedding")(x)
        for layer in range(self.recurrent_layers if self.positions else 0):
            normed = nn.LayerNorm(name=f"lstm_norm_{layer}")(x)
            x += 2 * BothWays(name=f"lstm_{layer}")(normed, present)
        for layer in range(self.layers):
            bias = jnp.where(present, 0, HIDDEN)[:, None, None]
            if self.positions:
                bias += 3 * Offsets(self.heads, name=f"offsets_{layer}")(nodes).transpose(2, 0, 1)
            x = Block(self.heads, 2, name=f"block_{layer}")(x, bias)
        return nn.LayerNorm(name="norm")(x)


Matrix = Float[Array, "batch node node pair"]
_FREQUENCIES = (1.0, 2.0, 4.0, 8.0)


class AxialBlock(nn.Module):
    """Three residual branches, each scaled, shifted and gated by the time (adaLN)."""

    heads: int
    expansion: int

    @nn.compact
    def __call__(self, x: Matrix, present: Present, time: Float[Array, "batch pair"]) -> Matrix:
        width = x.shape[-1]
        bias = jnp.where(present, 0, HIDDEN)[:, None, None, None]

        def rows(x: Matrix) -> Matrix:
            return Attention(self.heads, name="rows")(x, bias)

        def columns(x: Matrix) -> Matrix:
            return Attention(self.heads, name="columns")(x.swapaxes(1, 2), bias).swapaxes(1, 2)

        def mlp(x: Matrix) -> Matrix:
            hidden = nn.Dense(self.expansion * width, name="mlp_in")(x)
            return nn.Dense(width, name="mlp_out")(nn.relu(hidden))

        modulation = nn.Dense(9 * width, kernel_init=nn.initializers.zeros, name="time")(time)
        parts = jnp.split(modulation[:, None, None], 3, -1)
        for branch, part in zip((rows, columns, mlp), parts, strict=True):
            scale, shift, gate = jnp.split(part, 3, -1)
            x += gate * branch(nn.RMSNorm(use_scale=False)(x) * (1 + scale) + shift)
        return x


class AxialTransformer(nn.Module):
    """Without `positions`, permuting the nodes permutes the rows and columns of its output."""

    width: int
    blocks: int
    heads: int
    expansion: int
    positions: bool

    @nn.compact
    def __call__(
        self, nodes: Nodes, present: Present, features: Features, t: Float[Array, " batch"]
    ) -> Links:
        angles = t[:, None] * jnp.array(_FREQUENCIES)
        waves = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)
        time = nn.silu(nn.Dense(self.width, name="time")(waves))
        x = Pairs(self.width, self.positions, name="pairs")(nodes, nodes, features)
        for block in range(self.blocks):
            x = AxialBlock(self.heads, self.expansion, name=f"block_{block}")(x, present, time)
        return nn.Dense(KINDS, kernel_init=nn.initializers.zeros, name="output")(x)


class EdgeListDecoder(nn.Module):
    layers: int
    heads: int
    pair_width: int

    @nn.compact
    def __call__(self, nodes: Nodes, links: Links) -> Links:
        """Each row's logits, given the rows of `links` above it."""
        count, width = nodes.shape[1:]
        edges = jnp.concatenate([links.sum(-1) @ nodes, links.sum(2)], -1)
        previous = jnp.pad(edges, ((0, 0), (1, 0), (0, 0)))[:, :-1]
        x = nodes + nn.Dense(width, name="previous_edge")(previous)
        causal = np.where(np.tri(count), 0, HIDDEN).astype(np.float32)
        for layer in range(self.layers):
            offsets = Offsets(self.heads, name=f"offsets_{layer}")(count).transpose(2, 0, 1)
            x = Block(self.heads, 2, name=f"block_{layer}")(x, 3 * offsets + causal)
        x, counts = nn.LayerNorm(name="norm")(x), capped(earlier_tallies(links))
        return LinkScorer(self.pair_width, True, name="scorer")(x, nodes, counts)
