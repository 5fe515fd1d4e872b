import dataclasses
import doctest
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy

from rmdc.diffusion import masked, objectives, rules
from rmdc.diffusion.masked import MaskedDiffusion
from rmdc.diffusion.settings import RULE
from rmdc.errors import InputError

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
COUNT = 4000
# A distribution over three tokens, each 1 or 2, in which they depend on each other.
STRINGS = np.array(list(itertools.product((1, 2), repeat=3)))
CHANCES = np.array([0.4, 0.02, 0.08, 0.1, 0.0, 0.1, 0.05, 0.25])
ALLOWED = np.array([[True, True, False]])


class Oracle(nn.Module):
    sharpness: float = 1.0

    def __call__(self, tokens):
        fits = ((tokens[:, None] == 0) | (tokens[:, None] == STRINGS)).all(-1)
        mass = jnp.einsum("bs,spv->bpv", fits * CHANCES, np.eye(3)[STRINGS - 1])
        return self.sharpness * jnp.log(mass + 1e-12)


TRUE = MaskedDiffusion(Oracle(), allowed=ALLOWED, chunk_size=COUNT)
BLANKS = np.zeros((COUNT, 3), np.int32)


def frequencies(rule, model=TRUE, **how):
    drawn = model.sample({}, KEY, BLANKS, rule and rules.parse(rule), **how)
    return (drawn.tokens[:, None] == STRINGS).all(-1).mean(0), drawn.passes


def test_the_examples_in_the_docstrings_run():
    assert doctest.testmod(masked) == (0, 10)


@pytest.mark.parametrize("rule", [None, "fixed_k=3", "threshold=1", "entropy_budget=0"])
def test_one_at_a_time_draws_the_joint(rule):
    found, passes = frequencies(rule)
    np.testing.assert_allclose(found, CHANCES, atol=0.025)
    assert (passes == 3).all()


@pytest.mark.parametrize(
    "rule", ["fixed_k=1", "random_order=1", "remasking=1", "threshold=0", "entropy_budget=9"]
)
def test_one_pass_draws_the_product_of_the_marginals(rule):
    found, passes = frequencies(rule)
    ones = CHANCES @ (STRINGS == 1)
    np.testing.assert_allclose(found, np.where(STRINGS == 1, ones, 1 - ones).prod(1), atol=0.025)
    assert (passes == 1).all()


def test_jit_can_tell_every_two_rules_apart():
    structures = [jax.tree.structure(rules.parse(name)) for name in RULE.built_in]
    assert all(structures.count(each) == 1 for each in structures)


def test_greedy_takes_the_likeliest_tokens():
    assert frequencies("fixed_k=3", greedy=True)[0][0] == 1


@pytest.mark.parametrize("rule", RULE.built_in)
def test_samples_keep_the_prompt_and_the_vocabulary(rule):
    prompts = np.random.default_rng(0).integers(0, 3, (COUNT, 3), np.int32)
    drawn, passes = TRUE.sample({}, KEY, prompts, rules.parse(f"{rule}=2"))
    assert np.isin(drawn, (1, 2)).all()
    assert (drawn == prompts)[prompts > 0].all()
    blanks = (prompts == 0).sum(1)
    assert ((np.minimum(blanks, 1) <= passes) & (passes <= blanks)).all()


def test_chunks_do_not_repeat_each_others_samples():
    drawn = dataclasses.replace(TRUE, chunk_size=50).sample({}, KEY, BLANKS[:120]).tokens
    assert drawn.shape == (120, 3) and (drawn[:50] != drawn[50:100]).any()


def test_a_users_rule_that_never_commits_still_ends():
    @dataclasses.dataclass
    class Never(rules.Rule):
        def __call__(self, state):
            return state.is_committed

    drawn = MaskedDiffusion(Oracle(), chunk_size=1).sample({}, KEY, np.array([[0, 2, 0]]), Never())
    assert drawn.tokens.all() and drawn.passes == 3 + masked.SPARE_PASSES


@pytest.mark.parametrize("text", ["beam=1", "fixed_k=0", "fixed_k=1.5", "os:system=1"])
def test_a_bad_rule_is_refused(text):
    with pytest.raises(InputError, match=text.partition("=")[0]):
        rules.parse(text)


def test_the_bound_and_the_loss_are_the_integral_with_the_weight_one_over_t():
    model, string, expected = dataclasses.replace(TRUE, network=Oracle(0.5)), STRINGS[3], 0.0
    masks = np.array(list(itertools.product((False, True), repeat=3)))[1:]
    logits = np.asarray(Oracle(0.5)(np.where(masks, 0, string)))[..., :2]
    losses = -scipy.special.log_softmax(logits, -1)[:, range(3), string - 1]
    for mask, each in zip(masks, losses, strict=True):
        weight = scipy.integrate.quad(lambda t, n: t**n * (1 - t) ** (3 - n) / t, 0, 1, mask.sum())
        expected += weight[0] * each[mask].sum() / 3

    strings = np.tile(string, (COUNT, 1))
    assert model.bound({}, KEY, strings, draws=2).mean() == pytest.approx(expected, 0.01)
    assert jax.jit(model.loss)({}, KEY, strings) == pytest.approx(expected, 0.03)


@pytest.mark.parametrize("tokens", [[[0, 1, 1]], [[1, 4, 1]]])
def test_tokens_outside_the_vocabulary_are_never_scored_silently(tokens):
    with pytest.raises(InputError, match="from 1 to 3"):
        TRUE.init(KEY, np.array(tokens))
    with pytest.raises(InputError, match="from 1 to 3"):
        TRUE.bound({}, KEY, np.array(tokens))
    assert np.isnan(jax.jit(TRUE.loss)({}, KEY, np.array(tokens)))


class Recurrent(nn.Module):
    """Its three recurrences give the first of two tokens these chances."""

    def __call__(self, tokens):
        logits = np.log([[0.5, 0.5], [0.25, 0.75], [0.125, 0.875]])
        return jnp.broadcast_to(logits[:, None, None], (3, *tokens.shape, 2))


@pytest.mark.parametrize(
    ("changes", "bits"),
    [
        ({}, (1 + 4 + 9) / 6),
        ({"supervision": "even"}, 2),
        ({"supervision": "last"}, 3),
        ({"supervision": "last", "scores_all": True}, (3 - np.log2(0.875)) / 2),
    ],
)
def test_what_the_loss_scores_and_how_it_weighs_recurrences(changes, bits):
    model = MaskedDiffusion(Recurrent(), objectives.Direct(), **changes)
    loss = model.loss({}, KEY, np.array([[1, 2]]), prompts=np.array([[0, 2]]))
    assert loss / np.log(2) == pytest.approx(bits, 1e-5)


class Echo(nn.Module):
    """Is sure of the token whose number is its budget, or of 20 in training."""

    def __call__(self, tokens, passes, train):
        told = 0 * tokens + (20 if train else passes[:, None])
        return 99 * jax.nn.one_hot(told - 1, 20)


@pytest.mark.parametrize(
    ("rule", "caps_budget", "told"),
    [
        ("fixed_k=2", True, 2),
        ("fixed_k=16", True, 4),
        ("fixed_k=16", False, 16),
        ("threshold", True, 4),
    ],
)
def test_the_budget_that_a_network_is_told(rule, caps_budget, told):
    model = MaskedDiffusion(Echo(), objectives.AnyBudget(6), caps_budget=caps_budget)
    assert model.sample({}, KEY, BLANKS[:1], rules.parse(rule)).tokens.tolist() == [[told] * 3]


def test_a_network_is_in_training_mode_in_the_loss():
    assert MaskedDiffusion(Echo(), objectives.AnyBudget()).loss({}, KEY, BLANKS[:1] + 20) == 0


def test_what_an_objective_needs_is_asked_for():
    with pytest.raises(InputError, match="`passes`"):
        MaskedDiffusion(Oracle(), objectives.AnyBudget())
    with pytest.raises(InputError, match="`progress`"):
        MaskedDiffusion(Oracle(), objectives.Curriculum()).loss({}, KEY, STRINGS)
