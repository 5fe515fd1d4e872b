"""The rail's three networks.

`WorldReader` turns WORLD text into a state. `Compiler` turns a syntax graph and that state into
every step of a schedule at once; its operand heads are classifiers, and optionally pointers into
the graph. `QueryReader` turns a terminal state into an answer.
"""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Integer

from rmdc.nets.block import HIDDEN, Block

# The paper's readers come trained. Scaling the hidden layer's input and output makes these learn
# within the first few hundred updates, even at its low learning rate.
_GAIN = 4


class SoftState(NamedTuple):
    """A typed state as logits, or as zeros and ones."""

    live: Float[Array, "batch slot"]
    types: Float[Array, "batch slot type"]
    values: Float[Array, "batch slot value"]
    edges: Float[Array, "batch relation slot slot"]
    root: Float[Array, "batch slot"]


def side_by_side(*parts: Array, keep: int) -> Float[Array, "..."]:
    """Flattens all but the first `keep` axes of each part, and joins them."""
    return jnp.concatenate([part.reshape(*part.shape[:keep], -1) for part in parts], -1)


class WorldReader(nn.Module):
    """Each sentence votes on the slots that it names, and on the edges between them."""

    width: int
    types: int
    values: int
    relations: int

    @nn.compact
    def __call__(
        self,
        tokens: Float[Array, "batch sentence place token"],
        names: Float[Array, "batch sentence place slot"],
    ) -> SoftState:
        batch, sentences, places, _ = names.shape
        hidden = _hidden(side_by_side(tokens, keep=2), self.width)

        def votes(size: int, name: str) -> Array:
            layer = nn.Dense(places * size, kernel_init=nn.initializers.zeros, name=name)
            return layer(hidden).reshape(batch, sentences, places, size)

        about = jnp.einsum("bfps,bfpc->bsc", names, votes(self.types + self.values + 2, "slots"))
        pairs = votes(places * self.relations, "edges").reshape(*names.shape[:3], places, -1)
        towards = sum(
            pairs[:, :, :, q, :, None] * names[:, :, q, None, None] for q in range(places)
        )
        edges = jnp.einsum("bfps,bfprt->brst", names, towards)
        edges += self.param("no_edge", nn.initializers.constant(-3), ())
        types, values, flags = jnp.split(about, [self.types, self.types + self.values], -1)
        return SoftState(flags[..., 0], types, values, edges, flags[..., 1])


class QueryReader(nn.Module):
    """Looks at the places that a query addresses, and learns what each kind of query asks."""

    width: int
    kinds: int
    statuses: int
    answers: int

    @nn.compact
    def __call__(
        self,
        state: SoftState,
        status: Integer[Array, " batch"],
        kind: Integer[Array, " batch"],
        address: tuple[Array, Array, Array],
    ) -> Float[Array, "batch answer"]:
        (relation, source, target), rows = address, jnp.arange(len(kind))
        successors = state.edges[rows, relation, source]
        seen = side_by_side(
            state.values[rows, source],
            jnp.einsum("bs,bsv->bv", state.root, state.values),
            nn.one_hot(successors.sum(-1).astype(int), successors.shape[-1] + 1),
            nn.one_hot(successors[rows, target].astype(int), 2),
            jnp.ones(len(kind)),
            keep=1,
        )
        by_kind = nn.one_hot(kind, self.kinds)[..., None] * seen[:, None]
        inputs = side_by_side(by_kind, nn.one_hot(status, self.statuses), keep=1)
        layer = nn.Dense(self.answers, kernel_init=nn.initializers.zeros, name="answer")
        return layer(_hidden(inputs, self.width))


def _hidden(inputs: Float[Array, "*batch size"], width: int) -> Float[Array, "*batch width"]:
    layer = nn.Dense(width, kernel_init=nn.initializers.normal(0.02), name="hidden")
    return _GAIN * nn.relu(layer(_GAIN * inputs))


_KEY_WIDTH = 16
_LEAST_CHANCE = 1e-4
_LITERAL_GAIN = 16  # Lets a token's meaning sharpen in a few hundred updates.


class Leaves(NamedTuple):
    clauses: Float[Array, "batch clause width"]
    tokens: Float[Array, "batch clause leaf token"]
    slots: Float[Array, "batch clause leaf slot"]
    exists: Bool[Array, "batch clause"]


class Operands(nn.Module):
    """Logits for the source, target, relation, type and value of each step.

    A pointer picks a leaf. That gives a literal, or a slot from which it may follow one edge of the
    state: the j-th successor in some relation. A value may be that slot's. The pointer's
    log-probabilities are added to the classifier's logits.
    """

    pointers: bool
    fan_out: int

    @nn.compact
    def __call__(
        self, steps: Float[Array, "batch step width"], leaves: Leaves, state: SoftState
    ) -> list[Float[Array, "batch step _"]]:
        _, relations, slots, _ = state.edges.shape
        sizes = [slots, slots, relations, state.types.shape[-1], state.values.shape[-1]]
        bounds = np.cumsum(sizes)[:-1]
        logits = jnp.split(nn.Dense(sum(sizes), name="classify")(steps), bounds, -1)
        if not self.pointers:
            return logits
        pointed = zip(logits, self._point(steps, leaves, state, sizes), strict=True)
        return [own + jnp.log(chances + _LEAST_CHANCE) for own, chances in pointed]

    def _point(
        self,
        steps: Float[Array, "batch step width"],
        leaves: Leaves,
        state: SoftState,
        sizes: list[int],
    ) -> list[Float[Array, "batch step _"]]:
        """All five pointers at once, along one axis of steps by fields."""
        (batch, length, _), slots = steps.shape, sizes[0]
        hops = _hops(state.edges, self.fan_out)
        asked = nn.Dense(len(sizes) * (_KEY_WIDTH + hops.shape[1]), name="queries")(steps)
        queries, hop = jnp.split(asked.reshape(batch, length * len(sizes), -1), [_KEY_WIDTH], -1)
        offered = jnp.concatenate([leaves.slots, self._literals(leaves, sizes[2:])], -1)
        count = offered.shape[2]
        keys = nn.Dense(count * _KEY_WIDTH, name="keys")(leaves.clauses)
        scores = queries @ keys.reshape(batch, -1, _KEY_WIDTH).mT / _KEY_WIDTH
        scores += jnp.where(leaves.exists, 0, HIDDEN).repeat(count, -1)[:, None]
        found = nn.softmax(scores) @ offered.reshape(batch, -1, offered.shape[-1])

        paths = side_by_side(nn.softmax(hop)[..., None] * found[:, :, None, :slots], keep=2)
        slot = (paths @ hops.reshape(batch, -1, slots)).reshape(batch, length, len(sizes), slots)
        literal = found[..., slots:].reshape(batch, length, len(sizes), -1)
        relation, kind, value = jnp.split(literal, np.cumsum(sizes[2:4]), -1)
        return [
            slot[:, :, 0],
            slot[:, :, 1],
            relation[:, :, 2],
            kind[:, :, 3],
            value[:, :, 4] + slot[:, :, 4] @ state.values,
        ]

    def _literals(self, leaves: Leaves, sizes: list[int]) -> Float[Array, "batch clause leaf _"]:
        """The relation, type and value that each leaf has learnt to stand for, if it is no slot."""
        shape = leaves.tokens.shape[-1], sum(sizes)
        # Stored flat, which leaves it to Adam.
        table = self.param("literals", nn.initializers.zeros, (math.prod(shape),)).reshape(shape)
        parts = jnp.split(_LITERAL_GAIN * table, np.cumsum(sizes[:-1]), -1)
        meanings = jnp.hstack([nn.softmax(part) for part in parts])
        return leaves.tokens @ meanings * (1 - leaves.slots.sum(-1, keepdims=True))


def _hops(
    edges: Float[Array, "batch relation slot slot"], fan_out: int
) -> Float[Array, "batch hop slot slot"]:
    """Staying put, then going to the j-th successor in each relation."""
    batch, _, slots, _ = edges.shape
    rank = edges.cumsum(-1) * edges
    stay = jnp.broadcast_to(jnp.eye(slots), (batch, 1, slots, slots))
    return jnp.concatenate([stay, *(rank == j + 1 for j in range(fan_out))], 1)


class Graph(NamedTuple):
    tokens: Float[Array, "batch clause place token"]  # The head, then its leaves.
    names: Float[Array, "batch clause place slot"]  # Which slot's name a token equals.
    parent: Float[Array, "batch clause clause"]
    branch: Float[Array, "batch clause 2"]
    exists: Bool[Array, "batch clause"]


class Compiled(NamedTuple):
    fields: tuple[Array, ...]  # Logits for each step: the opcode's, then each operand's.
    skeletons: Float[Array, "batch skeleton"] | None


class Compiler(nn.Module):
    """With `selector="none"` this is the control. Otherwise one skeleton conditions all steps."""

    width: int
    heads: int
    graph_layers: int
    step_layers: int
    selector: str
    pointers: bool
    fan_out: int

    @nn.compact
    def __call__(
        self, graph: Graph, state: SoftState, skeletons: Float[np.ndarray, "skeleton step opcode"]
    ) -> Compiled:
        """`skeletons` are one-hot, and zero past their end."""
        count, length, opcodes = skeletons.shape
        slots = self._slots(graph, state)
        clauses = _Encoder(self.width, self.graph_layers, name="encoder")(graph, slots, state)

        exists = graph.exists[..., None]
        summary = side_by_side(
            (clauses * exists).sum(1) / exists.sum(1),
            exists.astype(float),
            state.types.mean(1),
            state.edges.mean((2, 3)),
            keep=1,
        )
        pooled = nn.gelu(nn.Dense(self.width, name="pool")(summary))
        queries = self.param("steps", nn.initializers.normal(1.0), (length, self.width))
        x = jnp.concatenate([queries + pooled[:, None], clauses], 1)
        is_seen = jnp.pad(graph.exists, ((0, 0), (length, 0)), constant_values=True)
        bias = jnp.where(is_seen, 0, HIDDEN)[:, None, None]
        for layer in range(self.step_layers):
            x = Block(self.heads, 2, name=f"plan_{layer}")(x, bias)
        opcode = nn.Dense(opcodes, name="opcode")(nn.LayerNorm(name="plan_norm")(x[:, :length]))

        scores = None
        if self.selector != "none":
            if self.selector == "pooled":
                scores = pooled @ self._table("scores", count).T
                scores += self.param("prior", nn.initializers.zeros, (count,))
            else:
                flat = side_by_side(nn.log_softmax(opcode), keep=1)
                scores = flat @ skeletons.reshape(count, -1).T
            program = straight_through(scores) @ self._table("programs", count)
            x = x.at[:, :length].add(program[:, None])

        x = nn.LayerNorm(name="norm")(Block(self.heads, 2, name="operate")(x, bias))
        leaves = Leaves(x[:, length:], graph.tokens[:, :, 1:], slots, graph.exists)
        operands = Operands(self.pointers, self.fan_out, name="operands")
        return Compiled((opcode, *operands(x[:, :length], leaves, state)), scores)

    def _slots(self, graph: Graph, state: SoftState) -> Float[Array, "batch clause leaf slot"]:
        """A name means its slot. Which other token means the root is learnt."""
        tokens, names = graph.tokens[:, :, 1:], graph.names[:, :, 1:]
        root = self.param("means_root", nn.initializers.constant(-0.5), tokens.shape[-1:])
        means_root = (tokens @ nn.sigmoid(8 * root)) * (1 - names.sum(-1))
        return names + means_root[..., None] * state.root[:, None, None]

    def _table(self, name: str, rows: int) -> Float[Array, "rows width"]:
        # Stored flat, so that Muon, which orthogonalises matrices, leaves it to Adam.
        flat = self.param(name, nn.initializers.normal(0.02), (rows * self.width,))
        return flat.reshape(rows, self.width)


def straight_through(scores: Float[Array, "batch choice"]) -> Float[Array, "batch choice"]:
    """One-hot at the best score, with the gradient of the softmax."""
    soft = nn.softmax(scores)
    return nn.one_hot(scores.argmax(-1), scores.shape[-1]) + (soft - jax.lax.stop_gradient(soft))


class _Encoder(nn.Module):
    """Gives each leaf the facts of its slot, then passes messages between clauses."""

    width: int
    layers: int

    @nn.compact
    def __call__(
        self, graph: Graph, slots: Float[Array, "batch clause leaf slot"], state: SoftState
    ) -> Float[Array, "batch clause width"]:
        batch, clauses = graph.exists.shape
        types = jnp.einsum("bcls,bst->bclt", slots, state.types)
        successors = jnp.einsum("bcls,brst->bclrt", slots, state.edges)
        facts = side_by_side(
            graph.tokens,
            graph.branch,
            jnp.broadcast_to(jnp.eye(clauses), (batch, clauses, clauses)),
            slots,
            types,
            jnp.einsum("bcls,bsv->bclv", slots, state.values),
            successors,
            successors.sum(-1),
            (successors[:, :, :, None] * slots[:, :, None, :, None]).sum(-1),
            (types[:, :, :, None] * types[:, :, None]).sum(-1),
            keep=2,
        )
        start = nn.initializers.normal(0.25)  # The facts are sparse, so fan-in says little.
        x = nn.Dense(self.width, kernel_init=start, name="facts")(facts)
        earlier = np.tri(clauses, k=-1, dtype=np.float32) / 2
        for layer in range(self.layers):
            own = nn.LayerNorm(name=f"norm_{layer}")(x)
            messages = [own, graph.parent @ own, earlier @ own] if layer else [own]
            hidden = nn.Dense(2 * self.width, name=f"in_{layer}")(jnp.concatenate(messages, -1))
            x += nn.Dense(self.width, name=f"out_{layer}")(nn.gelu(hidden))
        return nn.LayerNorm(name="norm")(x)
