"""Masked diffusion on rows of tokens, with any Flax network: the loss, samples and the bound."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, Integer, PRNGKeyArray, PyTree

from rmdc import chunks
from rmdc.diffusion import objectives, rules
from rmdc.diffusion.objectives import IMPOSSIBLE, AnyBudget, Objective, Progress
from rmdc.errors import InputError

Tokens = Integer[Array | np.ndarray, "batch position"]
Inputs = Mapping[str, Any] | None  # Further arguments of the network, with a row for each example.
Denoise = Callable[[Tokens], Float[Array, "batch position value"]]

SPARE_PASSES = 1024  # A user's rule may never finish, so it gets this many and one a position.
_MDLM = objectives.Mdlm()


class Corrupted(NamedTuple):
    """A batch as training sees it."""

    masked: Integer[Array, "batch position"]
    tokens: Integer[Array, "batch position"]
    budgets: Int32[Array, " batch"]
    is_scored: Bool[Array, "batch position"]
    ratios: Float[Array, " batch"]


class Scores(NamedTuple):
    """A batch's loss, example by example."""

    loss: Float[Array, " batch"]
    cross_entropy: Float[Array, " batch"]  # Of the last recurrence, on the masked positions.


class Samples(NamedTuple):
    """Prompts that have been filled in."""

    tokens: Tokens
    passes: Int32[Array | np.ndarray, " batch"]  # Calls of the network until the row was whole.


class CutOff(NamedTuple):
    """Keeps unlikely tokens from being drawn, with no knowledge of what is valid.

    A token that is not the likeliest is dropped if its probability is under `min_probability`
    times the share of the row that is filled, to the power `ramp`.
    """

    min_probability: float
    ramp: float = 0.0


@dataclasses.dataclass(frozen=True)
class MaskedDiffusion:
    """A network that learns to fill in masked tokens, and so draws whole rows in a few passes.

    Tokens count from 1, because 0 is the mask: add 1 to tokens that count from 0. A *prompt* holds
    the tokens that are given, and 0 in the blanks. Here the rows are either all 1 or all 2:

    >>> import flax.linen as nn, optax
    >>> class Net(nn.Module):
    ...     @nn.compact
    ...     def __call__(self, tokens):
    ...         seen = nn.Embed(3, 8)(tokens)
    ...         return nn.Dense(2)(seen + seen.sum(1, keepdims=True))
    >>> rows, key = np.array([[1, 1, 1, 1], [2, 2, 2, 2]] * 16), jax.random.key(0)
    >>> model, adam = MaskedDiffusion(Net()), optax.adam(0.05)
    >>> @jax.jit
    ... def update(params, state, key):
    ...     changes, state = adam.update(jax.grad(model.loss)(params, key, rows), state)
    ...     return optax.apply_updates(params, changes), state
    >>> params = model.init(key, rows)
    >>> state = adam.init(params)
    >>> for step_key in jax.random.split(key, 200):
    ...     params, state = update(params, state, step_key)
    >>> model.sample(params, key, np.array([[0, 2, 0, 0], [0, 0, 0, 1]]), rules.FixedK(2)).tokens
    array([[2, 2, 2, 2],
           [1, 1, 1, 1]], dtype=int32)
    >>> print(f"{4 * model.bound(params, key, rows).mean() / np.log(2):.0f} bit a row")
    1 bit a row

    The loss and the bound follow Sahoo et al., "Simple and Effective Masked Diffusion Language
    Models" (2024). For committing by confidence, see Chang et al., "MaskGIT: Masked Generative
    Image Transformer" (2022), and for committing by entropy, Ben-Hamu et al., "Accelerated Sampling
    from Masked Diffusion Models via Entropy Bounded Unmasking" (2025).

    Attributes:
      network: A Flax module from tokens [batch, position] to logits [batch, position, value], where
        logit `v` is for token `v + 1`. A recurrent network may put an axis of recurrences first. If
        it has a parameter `train`, that is true in the loss alone, which also gives it the
        "dropout" stream. Under `AnyBudget`, its parameter `passes` gets each row's budget.
      objective: How much is masked in training, and the loss there.
      corruption: "exact" masks the objective's share of the blanks. "bernoulli" masks each blank
        with that probability.
      supervision: The weights of a network's recurrences in the loss: "ramp" (the later ones weigh
        more), "even" or "last".
      scores_all: Whether the loss also covers the positions that are not masked.
      allowed: The tokens that each position may hold, if not all.
      caps_budget: Whether a budget above all those of training is told as the largest of them.
        Otherwise the network reads an embedding that was never trained.
      chunk_size: The rows that `sample` and `bound` take at once. It is part of their randomness.
      keys_by_row: Whether a chunk's key is made from the number of its first row, or its own.
    """

    network: Any
    objective: Objective = _MDLM
    corruption: str = "exact"
    supervision: str = "ramp"
    scores_all: bool = False
    allowed: Bool[Array | np.ndarray, "#position value"] | None = None
    caps_budget: bool = True
    chunk_size: int = 64
    keys_by_row: bool = False

    def __post_init__(self) -> None:
        if self.largest_budget and not takes(self.network, "passes"):
            raise InputError("any_budget needs a network that takes the budget, as `passes`")

    @property
    def largest_budget(self) -> int:
        """The most passes that training tells the network of, or 0 if it is told no budget."""
        return self.objective.largest if isinstance(self.objective, AnyBudget) else 0

    def init(self, key: PRNGKeyArray, tokens: Tokens, inputs: Inputs = None) -> PyTree:
        """Returns new parameters.

        Args:
          key: The randomness of the parameters.
          tokens: Some whole rows, which give the shapes and are checked against the vocabulary.
          inputs: Further keyword arguments of the network, each with a row for each example.
        """
        params = self._init(key, tokens, inputs)
        self._require_whole(params, tokens, inputs)
        return params

    def loss(
        self,
        params: PyTree,
        key: PRNGKeyArray,
        tokens: Tokens,
        *,
        prompts: Tokens | None = None,
        progress: Progress | None = None,
        inputs: Inputs = None,
    ) -> Float[Array, ""]:
        """Returns a batch's mean loss. It works under `jit` and `grad`.

        Args:
          params: The network's parameters.
          key: Chooses what is masked.
          tokens: Whole rows. The loss is NaN if one holds the mask, or a token that has no logit.
          prompts: The part of each row that is never masked. By default there is none.
          progress: The share of the training that is done, for an objective that needs it.
          inputs: Further keyword arguments of the network, each with a row for each example.
        """
        corrupted = self.corrupt(key, tokens, prompts=prompts, progress=progress)
        return self.score(params, corrupted, inputs, jax.random.fold_in(key, 2)).loss.mean()

    def corrupt(
        self,
        key: PRNGKeyArray,
        tokens: Tokens,
        *,
        prompts: Tokens | None = None,
        progress: Any = None,
    ) -> Corrupted:
        """Masks a batch as the objective asks. This is the first half of `loss`."""
        objective, whole, count = self.objective, jnp.asarray(tokens), len(tokens)
        if progress is None and isinstance(objective, objectives.Curriculum):
            raise InputError("a curriculum needs `progress`, the share of training that is done")
        ratio_key, mask_key = jax.random.split(key)
        ratios, budgets = objective.draw(ratio_key, count, progress), jnp.ones(count, jnp.int32)
        if isinstance(objective, AnyBudget):
            budgets = objective.budgets(ratio_key, count)
        given = 0 * whole if prompts is None else jnp.asarray(prompts)
        masked = objectives.corrupt(mask_key, given, whole, ratios, self.corruption)
        return Corrupted(masked, whole, budgets, (masked == 0) | self.scores_all, ratios)

    def score(
        self,
        params: PyTree,
        corrupted: Corrupted,
        inputs: Inputs = None,
        dropout_key: PRNGKeyArray | None = None,
    ) -> Scores:
        """Returns the loss of each example of a masked batch. This is the second half of `loss`."""
        masked, whole, budgets, is_scored, ratios = corrupted
        logits = self.logits(params, masked, budgets, inputs, dropout_key)
        number = np.arange(1, len(logits) + 1)
        by_name = {"ramp": number, "even": number > 0, "last": number == number[-1]}
        weights = by_name[self.supervision]
        losses = self.objective.losses(logits, whole, is_scored, ratios)
        is_whole = ((whole >= 1) & (whole <= logits.shape[-1])).all(-1)
        return Scores(
            jnp.where(is_whole, (losses.T * (weights / weights.sum())).sum(-1), jnp.nan),
            objectives.masked_cross_entropy(logits[-1], whole, masked == 0),
        )

    def sample(
        self,
        params: PyTree,
        key: PRNGKeyArray,
        prompts: Tokens,
        rule: rules.Rule | None = None,
        *,
        greedy: bool = False,
        cut_off: CutOff | None = None,
        budget: int | None = None,
        inputs: Inputs = None,
    ) -> Samples:
        """Fills in the blanks of any number of prompts, and returns NumPy arrays.

        Args:
          params: The network's parameters.
          key: The randomness of the samples.
          prompts: The given tokens, and 0 in the blanks. Rows of zeros draw from nothing.
          rule: Which positions each pass commits. By default, one at a time in a random order.
          greedy: Whether to take each position's likeliest token, in place of a draw.
          cut_off: Which tokens are too unlikely to be drawn.
          budget: The passes that an any-budget network is told. By default they are the rule's, or
            the most that it was trained on if the rule has no fixed number.
          inputs: Further keyword arguments of the network, each with a row for each example.
        """
        rule = rule or rules.RandomOrder(prompts.shape[-1])
        budget = budget or rules.passes_of(rule) or self.largest_budget
        params, traced = jax.device_put(params), rules.as_argument(rule)
        return self._in_chunks(
            lambda key, rows: self._sample(params, key, rows, traced, cut_off, budget, greedy),
            key,
            (np.asarray(prompts, np.int32), inputs),
        )

    def bound(
        self,
        params: PyTree,
        key: PRNGKeyArray,
        tokens: Tokens,
        *,
        prompts: Tokens | None = None,
        draws: int = 4,
        budget: int | None = None,
        inputs: Inputs = None,
    ) -> Float[np.ndarray, " batch"]:
        """Returns an unbiased estimate of a bound on each -log P(row | prompt), in nats a blank.

        MDLM masks each position with probability `t`, and weighs the sum of their cross-entropies
        by `1/t`. Integrating `t` out leaves a uniform count `n` and the weight `1/n`, which has the
        same mean and less variance. The objective and the corruption have no part in this.

        Args:
          params: The network's parameters.
          key: Chooses what is masked.
          tokens: Any number of whole rows.
          prompts: The part of each row that is given. By default there is none.
          draws: The masks for each row, whose ratios are stratified.
          budget: The passes that an any-budget network is told. By default, one a position.
          inputs: Further keyword arguments of the network, each with a row for each example.
        """
        self._require_whole(params, tokens, inputs)
        params, budget = jax.device_put(params), budget or tokens.shape[-1]
        return self._in_chunks(
            lambda key, rows: self._bound(params, key, rows, budget, draws),
            key,
            (0 * tokens if prompts is None else prompts, tokens, inputs),
        )

    def logits(
        self,
        params: PyTree,
        tokens: Tokens,
        budget: Any = 1,
        inputs: Inputs = None,
        dropout_key: PRNGKeyArray | None = None,
    ) -> Float[Array, "recurrence batch position value"]:
        """Evaluates the network once on partly masked rows; in training mode, if given a key."""
        rngs = {} if dropout_key is None else {"dropout": dropout_key}
        keywords = self._keywords(len(tokens), budget, inputs, is_training=bool(rngs))
        logits = jnp.asarray(self.network.apply({"params": params}, tokens, rngs=rngs, **keywords))
        if logits.ndim not in (3, 4) or logits.shape[-3:-1] != tokens.shape:
            raise InputError(
                f"the network must return logits [batch, position, value], but for tokens of the "
                f"shape {tokens.shape} it returned {logits.shape}"
            )
        logits = jnp.array(logits, ndmin=4)
        return logits if self.allowed is None else jnp.where(self.allowed, logits, IMPOSSIBLE)

    def denoiser(
        self, params: PyTree, budget: Any = 1, inputs: Inputs = None, cut_off: CutOff | None = None
    ) -> Denoise:
        """Returns the function from partly masked rows to the logits that `sample` draws from."""

        def denoise(tokens: Tokens) -> Array:
            logits = self.logits(params, tokens, budget, inputs)[-1]
            if cut_off is None:
                return logits
            chances, filled = jax.nn.softmax(logits), (tokens > 0).mean(-1)[:, None, None]
            least = cut_off.min_probability * filled**cut_off.ramp
            is_dropped = chances < jnp.minimum(least, chances.max(-1, keepdims=True))
            return jnp.where(is_dropped, IMPOSSIBLE, logits)

        return denoise

    def _keywords(self, count: int, budget: Any, inputs: Inputs, is_training: bool) -> dict:
        keywords = dict(inputs or {})
        if takes(self.network, "train"):
            keywords["train"] = is_training
        if self.largest_budget:
            if self.caps_budget:
                budget = jnp.minimum(budget, 2 ** (self.largest_budget.bit_length() - 1))
            keywords["passes"] = jnp.broadcast_to(budget, count)
        return keywords

    def _require_whole(self, params: PyTree, tokens: Tokens, inputs: Inputs) -> None:
        if isinstance(tokens, jax.core.Tracer):
            return
        values = jax.eval_shape(self.logits, params, tokens, 1, inputs).shape[-1]
        least, most = np.asarray(tokens).min(), np.asarray(tokens).max()
        if least < 1 or most > values:
            raise InputError(
                f"0 is the mask and the network has {values} logits, so tokens must be from 1 to "
                f"{values}. These are from {least} to {most}"
            )

    def _in_chunks(self, function: Callable, key: PRNGKeyArray, rows: PyTree) -> PyTree:
        def of_chunk(chunk: PyTree, start: int) -> PyTree:
            number = start if self.keys_by_row else start // self.chunk_size
            return function(jax.random.fold_in(key, number), chunk)

        return chunks.mapped(of_chunk, rows, self.chunk_size)

    @jax.jit
    def _init(self, key: PRNGKeyArray, tokens: Tokens, inputs: Inputs) -> PyTree:
        keywords = self._keywords(len(tokens), 1, inputs, is_training=False)
        return self.network.init(key, tokens, **keywords).get("params", {})

    @jax.jit
    def _sample(
        self,
        params: PyTree,
        key: PRNGKeyArray,
        rows: tuple[Tokens, Inputs],
        rule: rules.Rule,
        cut_off: CutOff | None,
        budget: int,
        greedy: bool,
    ) -> Samples:
        prompts, inputs = rows
        return fill_in(key, self.denoiser(params, budget, inputs, cut_off), prompts, rule, greedy)

    @functools.partial(jax.jit, static_argnames="draws")
    def _bound(
        self, params: PyTree, key: PRNGKeyArray, rows: PyTree, budget: int, draws: int
    ) -> Float[Array, " batch"]:
        prompts, tokens, inputs = rows

        def draw(stratum: Integer[Array, ""]) -> Float[Array, " batch"]:
            ratio_key, mask_key = jax.random.split(jax.random.fold_in(key, stratum))
            ratios = (stratum + jax.random.uniform(ratio_key, (len(tokens),))) / draws
            masked = objectives.corrupt(mask_key, prompts, tokens, ratios, "exact")
            logits = self.logits(params, masked, budget, inputs)[-1]
            return objectives.masked_cross_entropy(logits, tokens, masked == 0)

        return jax.lax.map(draw, jnp.arange(draws)).mean(0)


# Equal models then share their compiled code, whatever tokens they allow.
jax.tree_util.register_dataclass(
    MaskedDiffusion,
    data_fields=["allowed"],
    meta_fields=[
        each.name for each in dataclasses.fields(MaskedDiffusion) if each.name != "allowed"
    ],
)


def takes(network: Any, name: str) -> bool:
    """Returns whether a network is called with a parameter of this name."""
    return name in inspect.signature(type(network).__call__).parameters


def fill_in(
    key: PRNGKeyArray, denoise: Denoise, prompts: Tokens, rule: rules.Rule, greedy: bool = False
) -> Samples:
    """Fills in one batch of prompts. Unlike `MaskedDiffusion.sample`, it works under `jit`.

    Confidence is that of a position's likeliest token, whichever is drawn. Ranking by the drawn
    token's probability would keep likely draws and redraw the others, which biases even a
    one-at-a-time decode of the true conditionals.

    Args:
      key: The randomness of the samples.
      denoise: Gives the logits for partly masked rows.
      prompts: The given tokens, and 0 in the blanks.
      rule: Which positions each pass commits.
      greedy: Whether to take each position's likeliest token, in place of a draw.
    """
    count, length = prompts.shape

    def one_pass(carry: tuple) -> tuple:
        tokens, confidence, passes, number = carry
        draw_key, rule_key = jax.random.split(jax.random.fold_in(key, number))
        logits = denoise(tokens)
        probabilities = jax.nn.softmax(logits)
        proposed = jnp.where(greedy, logits.argmax(-1), _drawn(draw_key, probabilities))
        proposed = proposed.astype(tokens.dtype) + 1
        probabilities = jnp.nan_to_num(probabilities)  # A diverged network must not stall the loop.
        # Rounding decides between equal positions, and so stored samples depend on how XLA fuses
        # this function. They need this `cond`, and a `greedy` that is traced.
        after, confidence = jax.lax.cond(
            number < length + SPARE_PASSES,
            lambda: jax.vmap(functools.partial(rules.commit, rule))(
                jax.random.split(rule_key, count),
                probabilities,
                proposed,
                tokens=tokens,
                is_blank=prompts == 0,
                confidence=confidence,
                number=jnp.full(count, number),
            ),
            lambda: (jnp.where(tokens == 0, proposed, tokens), confidence),
        )
        is_open = (tokens == 0).any(-1)
        return jnp.where(is_open[:, None], after, tokens), confidence, passes + is_open, number + 1

    start = jnp.asarray(prompts), jnp.zeros(prompts.shape), jnp.zeros(count, jnp.int32), 1
    tokens, _, passes, _ = jax.lax.while_loop(lambda carry: (carry[0] == 0).any(), one_pass, start)
    return Samples(tokens, passes)


def _drawn(key: PRNGKeyArray, probabilities: Float[Array, "*batch value"]) -> Array:
    """One uniform number a position is far cheaper than Gumbel noise on every logit."""
    cumulative = probabilities.cumsum(-1)
    quantile = jax.random.uniform(key, (*probabilities.shape[:-1], 1)) * cumulative[..., -1:]
    return ((cumulative > quantile) & (probabilities > 0)).argmax(-1)
