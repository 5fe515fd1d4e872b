import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy

from rmdc.diffusion import token_sampler, tokens
from rmdc.errors import InputError

KEY = jax.random.key(0)
COUNT = 4000
# A distribution over three tokens, each 1 or 2, in which they depend on each other.
STRINGS = np.array(list(itertools.product((1, 2), repeat=3)))
CHANCES = np.array([0.4, 0.02, 0.08, 0.1, 0.0, 0.1, 0.05, 0.25])
ALLOWED = np.array([[True, True, False]])


def true_conditionals(hidden):
    fits = ((hidden[:, None] == 0) | (hidden[:, None] == STRINGS)).all(-1)
    mass = jnp.einsum("bs,spv->bpv", fits * CHANCES, np.eye(3)[STRINGS - 1])
    return jnp.log(mass + 1e-12)


@jax.jit
def sampled(prompts, plan):
    return token_sampler.sample(KEY, tokens.restricted(true_conditionals, ALLOWED), prompts, plan)


def frequencies(*plan):
    drawn = sampled(np.zeros((COUNT, 3), np.int32), token_sampler.plan(*plan))
    return (np.asarray(drawn.tokens)[:, None] == STRINGS).all(-1).mean(0), np.asarray(drawn.passes)


@pytest.mark.parametrize(
    "plan", [("fixed_k", 3), ("random_order", 3), ("threshold", 1), ("entropy_budget", 0)]
)
def test_one_at_a_time_draws_the_joint(plan):
    found, passes = frequencies(*plan)
    np.testing.assert_allclose(found, CHANCES, atol=0.025)
    assert (passes == 3).all()


@pytest.mark.parametrize(
    "plan", [("fixed_k", 1), ("random_order", 1), ("threshold", 0), ("entropy_budget", 9)]
)
def test_one_pass_draws_the_product_of_the_marginals(plan):
    found, passes = frequencies(*plan)
    ones = CHANCES @ (STRINGS == 1)
    np.testing.assert_allclose(found, np.where(STRINGS == 1, ones, 1 - ones).prod(1), atol=0.025)
    assert (passes == 1).all()


def test_greedy_takes_the_likeliest_tokens():
    assert frequencies("fixed_k", 3, True)[0][0] == 1


@pytest.mark.parametrize("rule", token_sampler.RULES)
def test_samples_keep_the_prompt_and_the_vocabulary(rule):
    prompts = np.random.default_rng(0).integers(0, 3, (COUNT, 3), np.int32)
    drawn, passes = map(np.asarray, sampled(prompts, token_sampler.plan(rule, 2)))
    assert np.isin(drawn, (1, 2)).all()
    assert (drawn == prompts)[prompts > 0].all()
    blanks = (prompts == 0).sum(1)
    assert ((np.minimum(blanks, 1) <= passes) & (passes <= blanks)).all()


def test_an_unknown_rule_is_refused():
    with pytest.raises(InputError, match="beam"):
        token_sampler.plan("beam", 1)


def test_the_bound_is_the_integral_with_the_weight_one_over_t():
    def imperfect(hidden):
        return true_conditionals(hidden)[..., :2] * 0.5

    string, expected = STRINGS[3], 0.0
    masks = np.array(list(itertools.product((False, True), repeat=3)))[1:]
    logits = np.asarray(jax.jit(imperfect)(np.where(masks, 0, string)))
    losses = -scipy.special.log_softmax(logits, -1)[:, range(3), string - 1]
    for mask, each in zip(masks, losses, strict=True):
        weight = scipy.integrate.quad(lambda t, n: t**n * (1 - t) ** (3 - n) / t, 0, 1, mask.sum())
        expected += weight[0] * each[mask].sum() / 3

    bound = jax.jit(tokens.likelihood_bound, static_argnums=(1, 4))
    strings = np.tile(string, (COUNT, 1))
    assert np.mean(bound(KEY, imperfect, 0 * strings, strings, 2)) == pytest.approx(expected, 0.01)
