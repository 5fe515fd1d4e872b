"""Commit rules: which masked positions each pass of a decoder fills in, on a board or in tokens.

The number of a built-in rule may be traced, so that one compilation serves all its values.
"""

import abc
import dataclasses
import inspect
import re
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, Integer, PRNGKeyArray

from rmdc.diffusion.settings import RULE
from rmdc.errors import InputError
from rmdc.imports import blamed
from rmdc.settings import resolve, setting

Positions = Bool[Array, " position"]


class Pass(NamedTuple):
    """What a rule knows of one example, once the network has been evaluated.

    Attributes:
      probabilities: The network's prediction. Entry `v` is for token `v + 1`.
      is_masked: The positions that are masked now.
      is_blank: The positions that were masked when decoding began.
      confidence: The probability of the likeliest token; for a committed position, as it was then.
      number: The number of this pass, from 1.
      key: Randomness that belongs to this example and this pass.
    """

    probabilities: Float[Array, "position value"]
    is_masked: Positions
    is_blank: Positions
    confidence: Float[Array, " position"]
    number: Int32[Array, ""]
    key: PRNGKeyArray

    @property
    def is_committed(self) -> Positions:
        """The blanks that earlier passes have filled in."""
        return self.is_blank & ~self.is_masked


class Rule(abc.ABC):
    """Chooses the positions that a pass commits.

    The arguments of a subclass's constructor are fields of the config, beside the rule's name. A
    rule that takes a fixed number of passes calls that number `passes`.

    >>> class LeftToRight(Rule):
    ...     def __call__(self, state):
    ...         return state.is_committed | best(-jnp.arange(len(state.is_masked)), state.is_masked)
    """

    @abc.abstractmethod
    def __call__(self, state: Pass) -> Positions:
        """Returns all the blanks that hold a token after this pass. The others are masked."""


_Built = TypeVar("_Built", bound=type)


def _traceable(rule: _Built) -> _Built:
    """Makes a dataclass a pytree whose structure holds its class.

    Under `register_dataclass`, two classes with as many fields have equal structures, and `jit`
    now and then answers for one with the code that it compiled for the other.
    """
    jax.tree_util.register_pytree_node(
        rule, lambda own: ([*vars(own).values()], rule), lambda made, numbers: made(*numbers)
    )
    return rule


def best(scores: Float[Array, " position"], among: Positions, count: Any = 1) -> Positions:
    """Returns the `count` positions in `among` that have the highest scores."""
    rank = jnp.argsort(jnp.argsort(jnp.where(among, -scores, jnp.inf)))
    return among & (rank < count)


@_traceable
@dataclasses.dataclass(frozen=True)
class FixedK(Rule):
    """Commits an equal share in each of `passes` passes, the most confident positions first."""

    passes: int = setting(8, "The passes in which everything is committed.", least=1)

    def __call__(self, state: Pass) -> Positions:
        return state.is_committed | best(state.confidence, state.is_masked, self.due(state))

    def due(self, state: Pass) -> Int32[Array, ""]:
        """Returns how many more positions this pass commits: an equal share of what is left."""
        return -(-state.is_masked.sum() // jnp.maximum(self.passes + 1 - state.number, 1))


@_traceable
@dataclasses.dataclass(frozen=True)
class RandomOrder(FixedK):
    """Commits an equal share in each pass, chosen at random.

    With a pass for each position, this draws from the model that the likelihood bound is for.
    """

    def __call__(self, state: Pass) -> Positions:
        scores = jax.random.uniform(state.key, state.confidence.shape)
        return super().__call__(state._replace(confidence=scores))


@_traceable
@dataclasses.dataclass(frozen=True)
class Remasking(FixedK):
    """Is `FixedK`, but masks a committed position again if masked ones are surer than it was."""

    def __call__(self, state: Pass) -> Positions:
        return best(state.confidence, state.is_blank, state.is_committed.sum() + self.due(state))


@_traceable
@dataclasses.dataclass(frozen=True)
class Threshold(Rule):
    """Commits whatever is likelier than `confidence`, and at least the most confident position."""

    confidence: float = setting(0.9, "A likelier token is committed.", least=0, most=1)

    def __call__(self, state: Pass) -> Positions:
        is_sure = state.is_masked & (state.confidence > self.confidence)
        return state.is_committed | is_sure | best(state.confidence, state.is_masked)


@_traceable
@dataclasses.dataclass(frozen=True)
class EntropyBudget(Rule):
    """Commits the positions of lowest entropy while their sum is within `nats`, and at least one.

    That sum bounds the total correlation that is lost by drawing them independently.
    """

    nats: float = setting(0.5, "The entropy that one pass may commit.", least=0)

    def __call__(self, state: Pass) -> Positions:
        entropies = jax.scipy.special.entr(state.probabilities).sum(-1)
        totals = jnp.sort(jnp.where(state.is_masked, entropies, jnp.inf)).cumsum()
        count = jnp.maximum((totals <= self.nats).sum(), 1)
        return state.is_committed | best(-entropies, state.is_masked, count)


def parse(text: str) -> Rule:
    """Reads "RULE=VALUE", where the value is the rule's first argument, or "RULE" for its default.

    >>> parse("fixed_k=4"), parse("threshold=0.99")
    (FixedK(passes=4), Threshold(confidence=0.99))
    """
    name, has_value, value = text.partition("=")
    made = resolve(name, RULE)
    first = next(iter(inspect.signature(made).parameters.values()), None)
    if not has_value and (first is None or first.default is not first.empty):
        return made()
    is_whole = first and (first.name == "passes" or first.annotation in (int, "int"))
    if not (first and re.fullmatch(r"[1-9]\d{0,3}" if is_whole else r"\d{1,4}(\.\d{1,3})?", value)):
        raise InputError(
            "a rule is RULE=VALUE, as in fixed_k=8 or threshold=0.999, with three decimals at "
            f"most; got {text!r}"
        )
    return made(**{first.name: int(value) if is_whole else float(value)})


def passes_of(rule: Rule) -> int | None:
    """Returns the fixed number of passes that a rule takes, or None if it adapts to the example."""
    return getattr(rule, "passes", None)


def as_argument(rule: Rule) -> Any:
    """Returns a rule as an argument for `jit`. A user's, which is no pytree, is a static one."""
    return jax.tree_util.Partial(rule) if jax.tree_util.all_leaves([rule]) else rule


def commit(
    rule: Rule,
    key: PRNGKeyArray,
    probabilities: Float[Array, "position value"],
    proposed: Integer[Array, " position"],
    *,
    tokens: Integer[Array, " position"],
    is_blank: Positions,
    confidence: Float[Array, " position"],
    number: Int32[Array, ""],
) -> tuple[Integer[Array, " position"], Float[Array, " position"]]:
    """Makes one pass on one example. No rule can change a token that was given.

    Args:
      rule: Chooses the positions.
      key: The randomness of this example and pass.
      probabilities: The network's prediction.
      proposed: The token that each masked position would get.
      tokens: The example so far, with 0 where it is masked.
      is_blank: The positions that were masked when decoding began.
      confidence: What the last pass returned, or zeros.
      number: The number of this pass, from 1.

    Returns:
      The tokens and the confidence for the next pass.
    """
    is_masked = tokens == 0
    confidence = jnp.where(is_masked, probabilities.max(-1), confidence)
    with blamed(rule, "__call__"):
        is_kept = rule(Pass(probabilities, is_masked, is_blank, confidence, number, key))
    if (found := jax.typeof(is_kept)).shape != tokens.shape or found.dtype != bool:
        name, got = type(rule).__name__, found.str_short()
        raise InputError(f"{name} must return a boolean for each position, got {got}")
    return jnp.where(is_kept | ~is_blank, jnp.where(is_masked, proposed, tokens), 0), confidence
