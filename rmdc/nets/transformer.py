"""The recurrent transformer: one pre-norm layer, applied again and again to a token per cell.

With its defaults it is the network of *Recurrent Masked Diffusion for Constraint Satisfaction*, and
each setting is one departure from that. docs/studies/transformer.md explains them.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8, Int32, Integer, PRNGKeyArray, PyTree

from rmdc.nets.block import HIDDEN, Block, WithSwitches
from rmdc.nets.settings import require_heads
from rmdc.settings import setting

Tokens = Float[Array, "*batch token width"]
# With the number of applications so far, if they differ.
State = Tokens | tuple[Tokens, Int32[Array, ""]]

_SMALL = nn.initializers.normal(0.02)


class Transformer(WithSwitches):
    """A board network that is told neither the groups nor that values are interchangeable.

    If it is autoregressive, it reads a puzzle followed by its answer, and predicts each cell of the
    answer from the puzzle and the cells before it.
    """

    cells: int = 81
    values: int = 9
    width: int = 128
    heads: int = 4
    dtype: Any = jnp.float32
    is_autoregressive: bool = False
    expansion: int = setting(4, "The MLP's hidden size, as a multiple of the width.", least=1)
    input_gain: float = setting(1.0, "What the embedded board is multiplied by.", least=0)
    state_norm: bool = setting(False, "Whether the state is normalised after each application.")
    injection: bool = setting(True, "Whether the input is given again at every application.")
    layers: int = setting(1, "The distinct layers, which the applications take in turn.", least=1)
    searches: bool = setting(
        False, "Whether it reads excluded candidates, and has a conflict head and a merit head."
    )

    def __post_init__(self) -> None:
        require_heads(self.heads, self.width)
        super().__post_init__()

    def setup(self) -> None:
        length = self.cells * (1 + self.is_autoregressive)
        self.tokens = nn.Embed(self.values + 1, self.width, embedding_init=_SMALL)
        self.positions = self.param("positions", _SMALL, (length, self.width))
        if self.layers == 1:
            self.block = self.layer()
            nn.share_scope(self, self.block)
        else:
            self.stack = self.param("stacked_layers", self._stacked)
        if self.state_norm:
            self.carried_norm = nn.RMSNorm()
        if self.searches:  # From zero, so that weights trained without these keep their answers.
            self.excluded = self.param("excluded", nn.initializers.zeros, (self.values, self.width))
            self.search_readout = nn.Dense(2 * self.values, kernel_init=nn.initializers.zeros)
        self.readout_norm = nn.LayerNorm()
        self.readout = nn.Dense(self.values, use_bias=False, kernel_init=_SMALL)

    @nn.nowrap
    def layer(self) -> Block:
        """Returns one layer, which belongs to no module yet."""
        return Block(
            self.heads,
            self.expansion,
            dtype=self.dtype,
            kernel_init=_SMALL,
            parent=None,
            **self.switches,
        )

    def initial_state(self) -> State:
        """Returns zeros, to which the first application adds the input."""
        tokens = jnp.zeros((self.cells, self.width))
        return tokens if self.injection and self.layers == 1 else (tokens, jnp.int32(0))

    def embed(
        self, marks: Int8[Array, "cell value"], groups: Int32[Array, "group member"]
    ) -> Tokens:
        """Gives a cell the token of its chosen value (mark 1), or 0 for the mask.

        In a search, a cell whose other values are all excluded (mark 2) has the last one's token.
        """
        is_left, values = marks != 2, jnp.arange(1, self.values + 1)
        if not self.searches:
            return self.embed_tokens(((marks == 1) * values).sum(-1))
        tokens = (is_left * values).sum(-1) * (is_left.sum(-1) == 1)
        return self.embed_tokens(tokens) + self.input_gain * jnp.float32(~is_left) @ self.excluded

    def embed_tokens(self, tokens: Integer[Array, "*batch token"]) -> Tokens:
        """Embeds by a one-hot product, whose gradient is faster than a lookup's."""
        one_hot = jax.nn.one_hot(tokens, self.values + 1)
        return self.input_gain * (one_hot @ self.tokens.embedding + self.positions)

    def step(
        self, state: State, given: Any
    ) -> tuple[State, Float[Array, "head *batch cell value"]]:
        """Adds the input to the state, and applies a layer once."""
        x, count = state if isinstance(state, tuple) else (state, jnp.int32(0))
        bias, answers = None, slice(None)
        if self.is_autoregressive:
            # Every token sees the whole puzzle, and the answer only as far as itself.
            places = np.arange(2 * self.cells)
            bias = jnp.where(places <= np.maximum(places, self.cells - 1)[:, None], 0.0, HIDDEN)
            answers = slice(self.cells - 1, -1)
        x += given if self.injection else given * (count == 0)
        if self.layers == 1:
            x = self.block(x, bias)
        else:
            own = jax.tree.map(lambda leaf: leaf[count % self.layers], self.stack)
            x = jnp.asarray(self.layer().apply({"params": own}, x, bias))
        x = self.carried_norm(x) if self.state_norm else x
        read = self.readout_norm(x[..., answers, :])
        others = jnp.split(self.search_readout(read), 2, -1) if self.searches else []
        heads = jnp.stack([self.readout(read), *others])
        return ((x, count + 1) if isinstance(state, tuple) else x), heads

    @nn.nowrap
    def _stacked(self, key: PRNGKeyArray) -> PyTree:
        """Boards of a pool are at different layers, so each looks its own up in one array."""
        init = jax.vmap(self.layer().init, (0, None))
        return init(jax.random.split(key, self.layers), jnp.zeros(self.positions.shape))["params"]
