"""Fills in the masked tokens of a batch in passes, by the rules of `decoders`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32, PRNGKeyArray

from rmdc.diffusion import rules
from rmdc.diffusion.tokens import Denoise, Tokens
from rmdc.errors import InputError

RULES = ("fixed_k", "random_order", "threshold", "entropy_budget")


class Plan(NamedTuple):
    """A decoder as numbers: as an argument of `jit`, one compilation serves every plan."""

    rule: int
    setting: float
    is_greedy: bool


class Samples(NamedTuple):
    tokens: Tokens
    passes: Int32[Array, " batch"]  # Calls of the denoiser until this example was whole.


def plan(rule: str, setting: float, is_greedy: bool = False) -> Plan:
    """`setting` is the passes of `fixed_k` and `random_order`, a confidence, or a budget in nats.

    One pass is either of the first two with 1. With as many passes as positions they commit one
    token at a time, and `random_order` then draws from the model that the likelihood bound is for.
    """
    if rule not in RULES:
        raise InputError(f"the decoding rule is one of {', '.join(RULES)}, got {rule!r}")
    return Plan(RULES.index(rule), float(setting), is_greedy)


def _committed(plan: Plan, state: rules.Pass) -> Bool[Array, " position"]:
    passes: Any = jnp.int32(plan.setting)
    branches = (
        rules.FixedK(passes),
        rules.RandomOrder(passes),
        rules.Threshold(plan.setting),
        rules.EntropyBudget(plan.setting),
    )
    return jax.lax.switch(plan.rule, [rule.__call__ for rule in branches], state)


def sample(key: PRNGKeyArray, denoise: Denoise, prompts: Tokens, plan: Plan) -> Samples:
    """Confidence is that of a position's likeliest token, whichever is drawn.

    Ranking by the drawn token's probability would keep likely draws and redraw the others, which
    biases even a one-at-a-time decode of the true conditionals.
    """

    def one_pass(carry: tuple[Samples, Int32[Array, ""]]) -> tuple[Samples, Int32[Array, ""]]:
        (tokens, passes), number = carry
        draw_key, order_key = jax.random.split(jax.random.fold_in(key, number))
        logits = denoise(tokens)
        probabilities = jax.nn.softmax(logits)
        # One uniform number a position is far cheaper than Gumbel noise on every logit.
        cumulative = probabilities.cumsum(-1)
        quantile = jax.random.uniform(draw_key, (*tokens.shape, 1)) * cumulative[..., -1:]
        drawn = ((cumulative > quantile) & (probabilities > 0)).argmax(-1)
        values = jnp.where(plan.is_greedy, logits.argmax(-1), drawn).astype(tokens.dtype) + 1

        is_masked = tokens == 0
        numbers = jnp.full(len(tokens), number)
        # A diverged network must not stall the loop.
        probabilities = jnp.nan_to_num(probabilities)
        state = rules.Pass(
            probabilities,
            is_masked,
            prompts == 0,
            probabilities.max(-1),
            numbers,
            jax.random.split(order_key, len(tokens)),
        )
        commits = is_masked & jax.vmap(_committed, (None, 0))(plan, state)
        return Samples(jnp.where(commits, values, tokens), passes + is_masked.any(-1)), number + 1

    start = Samples(jnp.asarray(prompts), jnp.zeros(len(prompts), jnp.int32)), jnp.int32(1)
    return jax.lax.while_loop(lambda carry: (carry[0].tokens == 0).any(), one_pass, start)[0]
