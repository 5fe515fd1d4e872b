"""Masked diffusion's objectives: how much of an example is masked, and the loss on that part.

Tokens, like a board's values, count from 1, and 0 is the mask. A prompt or a puzzle holds the given
tokens, which are never masked, and 0 in its blanks. Logit `v` is for token `v + 1`.
"""

import abc
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Integer, PRNGKeyArray

from rmdc.diffusion.settings import CORRUPTIONS
from rmdc.errors import InputError
from rmdc.imports import blamed
from rmdc.settings import setting

IMPOSSIBLE = -1e9  # Finite, so that a probability of zero times its logarithm is still zero.

Tokens = Integer[Array, "*batch position"]
Logits = Float[Array, "*batch position value"]
Ratios = Float[Array, " batch"]
Progress = Float[Array, ""] | float


class Objective(abc.ABC):
    """Says what share of each example is masked in training, and how the predictions are scored.

    A subclass defines `ratios`, and may replace `loss`. With `--config.train.objective=mine:Focal`,
    the arguments of its constructor are fields of the config, such as `train.power` here:

    >>> @dataclasses.dataclass
    ... class Focal(Mdlm):
    ...     power: float = 2.0
    ...
    ...     def loss(self, logits, tokens, is_masked, ratio):
    ...         nats = cross_entropies(logits, tokens)
    ...         return masked_mean((1 - jnp.exp(-nats)) ** self.power * nats, is_masked)
    """

    @abc.abstractmethod
    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        """Returns the share `t` of its blanks that each example of a batch has masked.

        Args:
          key: The randomness of this step.
          count: The number of examples.
          progress: The share of the training that is done, from 0 to 1. It may be traced.
        """

    def loss(
        self,
        logits: Float[Array, "position value"],
        tokens: Integer[Array, " position"],
        is_masked: Bool[Array, " position"],
        ratio: Float[Array, ""],
    ) -> Float[Array, ""]:
        """Returns one example's loss, which by default is its masked positions' mean cross-entropy.

        Args:
          logits: The network's prediction.
          tokens: The whole example.
          is_masked: The positions to score. There may be none.
          ratio: The example's `t`.
        """
        return masked_cross_entropy(logits, tokens, is_masked)

    def draw(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        """Returns the `ratios`, once they are known to have the right shape."""
        with blamed(self, "ratios"):
            ratios = self.ratios(key, count, progress)
        if (shape := jnp.shape(ratios)) != (count,):
            raise InputError(
                f"{type(self).__name__}.ratios must return a number for each of `count` examples, "
                f"got the shape {list(shape)}"
            )
        return ratios

    def losses(
        self,
        logits: Logits,
        tokens: Tokens,
        is_masked: Bool[Array, "*batch position"],
        ratios: Float[Array, "*batch"],
    ) -> Float[Array, "*batch"]:
        """Applies `loss` to every example. The leading axes of the arguments are broadcast."""

        def of_one(*example: Array) -> Array:
            with blamed(self, "loss"):
                loss = self.loss(*example)
            if shape := jnp.shape(loss):
                name = type(self).__name__
                raise InputError(f"{name}.loss must return one number, got the shape {list(shape)}")
            return loss

        over_examples = jnp.vectorize(of_one, signature="(p,v),(p),(p),()->()")
        return over_examples(logits, tokens, is_masked, ratios)


class Mdlm(Objective):
    """Draws `t` uniformly, which makes the loss a bound on the negative log-likelihood."""

    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        return jax.random.uniform(key, (count,))


@dataclasses.dataclass(frozen=True)
class Matched(Objective):
    """Draws one of the ratios that a decode in `passes` passes meets."""

    passes: int = setting(8, "The passes of the decode that training is matched to.", least=1)

    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        return jax.random.randint(key, (count,), 1, self.passes + 1) / self.passes


@dataclasses.dataclass(frozen=True)
class Full(Matched):
    """Adds to `Matched` a term at `t = 1`, as the first `unaided_share` of the batch."""

    unaided_share: float = setting(
        0.5, "The share of a batch that has all its blanks masked.", least=0, most=1
    )

    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        is_unaided = jnp.arange(count) < round(self.unaided_share * count)
        return jnp.where(is_unaided, 1.0, super().ratios(key, count, progress))


@dataclasses.dataclass(frozen=True)
class Curriculum(Matched):
    """Matches the ratios to a number of passes that halves from `passes` to 1, in equal stages.

    The first rows of the batch are a second term, at `t = 1`. Its weight rises from 0 to the
    other's between 25% and 75% of the training.
    """

    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        passes = jnp.maximum(self.passes >> jnp.int32(progress * self.passes.bit_length()), 1)
        weight = jnp.clip(2 * progress - 0.5, 0, 1)
        is_unaided = jnp.arange(count) < jnp.round(count * weight / (1 + weight))
        return jnp.where(is_unaided, 1.0, _matched(key, jnp.full(count, passes)))


@dataclasses.dataclass(frozen=True)
class AnyBudget(Matched):
    """Gives each example a budget of 1, 2, 4, ... passes, and matches its ratio to that.

    `MaskedDiffusion` tells the budget to the network, in training and in decoding.
    """

    most_passes: int = setting(0, "The largest budget, or 0 for train.passes.", least=0)

    @property
    def largest(self) -> int:
        """No budget in training is above this."""
        return self.most_passes or self.passes

    def budgets(self, key: PRNGKeyArray, count: int) -> Integer[Array, " batch"]:
        """Returns the budgets that go with the `ratios` of the same key."""
        budget_key, _ = jax.random.split(key)
        return 2 ** jax.random.randint(budget_key, (count,), 0, self.largest.bit_length())

    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        _, ratio_key = jax.random.split(key)
        return _matched(ratio_key, self.budgets(key, count))


class Direct(Objective):
    """Masks every blank, which is plain supervised learning."""

    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        return jnp.ones(count)


@dataclasses.dataclass(frozen=True)
class Spread(Objective):
    """Draws `t` uniformly from `least_ratio` to 1.

    The default imitates the published Sudoku classifier, whose puzzles have from 0 to 17 of their
    64 blanks filled in.
    """

    least_ratio: float = setting(47 / 64, "The smallest share that is masked.", least=0, most=1)

    def ratios(self, key: PRNGKeyArray, count: int, progress: Progress) -> Ratios:
        return jax.random.uniform(key, (count,), minval=self.least_ratio)


def _matched(key: PRNGKeyArray, passes: Integer[Array, " batch"]) -> Ratios:
    return jax.random.randint(key, passes.shape, 1, passes + 1) / passes


def progress_at(step: int, steps: int, count: int) -> Float[np.ndarray, " batch"]:
    """Returns the progress before a step once for each example, so that a batch can carry it."""
    return np.full(count, (step - 1) / max(steps, 1), np.float32)


def corrupt(
    key: PRNGKeyArray,
    prompts: Tokens,
    tokens: Tokens,
    ratios: Float[Array, "*batch"],
    corruption: str,
) -> Tokens:
    """Returns the examples with some of their prompts' blanks masked, and always at least one.

    Args:
      key: Chooses the positions.
      prompts: The tokens that are given, and 0 in the blanks.
      tokens: The whole examples.
      ratios: Each example's `t`.
      corruption: "bernoulli" masks each blank with probability `t`. "exact" masks that share of
        the blanks, rounded up.
    """
    if corruption not in CORRUPTIONS:
        raise InputError(f"the corruption is {' or '.join(CORRUPTIONS)}, got {corruption!r}")
    is_blank = prompts == 0
    draws = jnp.where(is_blank, jax.random.uniform(key, prompts.shape), jnp.inf)
    if corruption == "bernoulli":
        is_masked = (draws < ratios[..., None]) | (draws == draws.min(-1, keepdims=True))
    else:
        counts = jnp.maximum(jnp.ceil(ratios * is_blank.sum(-1) - 1e-4), 1)  # Less any rounding.
        is_masked = draws <= jnp.take_along_axis(
            jnp.sort(draws), jnp.int32(counts)[..., None] - 1, -1
        )
    return jnp.where(is_masked & is_blank, 0, tokens)


def cross_entropies(logits: Logits, tokens: Tokens) -> Float[Array, "*batch position"]:
    """Returns -log P(the true token) at each position, in nats."""
    is_true = tokens[..., None] == jnp.arange(1, logits.shape[-1] + 1)
    return jax.nn.logsumexp(logits, -1) - jnp.where(is_true, logits, 0).sum(-1)


def masked_mean(
    values: Float[Array, "*batch position"], is_masked: Bool[Array, "*batch position"]
) -> Float[Array, "*batch"]:
    """Returns each example's mean over its masked positions, or 0 if it has none."""
    return jnp.where(is_masked, values, 0).sum(-1) / jnp.maximum(is_masked.sum(-1), 1)


def masked_cross_entropy(
    logits: Logits, tokens: Tokens, is_masked: Bool[Array, "*batch position"]
) -> Float[Array, "*batch"]:
    """Returns each example's mean cross-entropy where it is masked: a copy earns nothing."""
    return masked_mean(cross_entropies(logits, tokens), is_masked)


def excluded_mass(
    logits: Logits, allowed: Bool[Array, "*batch position value"]
) -> Float[Array, "*batch"]:
    """Returns each example's mean of -log P(an allowed value), for a label that is only a set."""
    within = jax.nn.logsumexp(jnp.where(allowed, logits, IMPOSSIBLE), -1)
    return jnp.where(allowed.any(-1), jax.nn.logsumexp(logits, -1) - within, 0).mean(-1)
