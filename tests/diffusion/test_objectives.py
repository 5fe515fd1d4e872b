import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from rmdc.diffusion import objectives
from rmdc.diffusion.settings import OBJECTIVE
from rmdc.errors import InputError
from rmdc.settings import make

KEY = jax.random.key(0)


def drawn(name, progress=0.0, **settings):
    return np.asarray(make(name, OBJECTIVE, settings).ratios(KEY, 4000, progress))


def test_mdlm_ratios_are_uniform():
    assert stats.kstest(drawn("mdlm"), "uniform").pvalue > 0.01


def test_matched_ratios_are_those_that_a_decode_meets():
    ratios, counts = np.unique(drawn("matched", passes=4), return_counts=True)
    assert ratios.tolist() == [0.25, 0.5, 0.75, 1]
    assert stats.chisquare(counts).pvalue > 0.01


def test_full_gives_half_of_the_batch_no_help():
    full, matched = (drawn(name) for name in ("full", "matched"))
    assert (full[:2000] == 1).all()
    np.testing.assert_array_equal(full[2000:], matched[2000:])


def test_any_budget_ratios_are_those_that_their_budget_meets():
    ratios = drawn("any_budget", passes=256)
    passes = np.asarray(objectives.AnyBudget(256).budgets(KEY, 4000))
    assert set(passes) == {2**power for power in range(9)}
    assert (ratios * passes % 1 == 0).all()
    assert np.mean(ratios == 1) == pytest.approx(1 / 4.5, abs=0.02)


def test_the_curriculum_halves_its_passes_and_ends_fully_masked():
    stages = [drawn("curriculum", progress, passes=16) for progress in (0, 0.21, 0.5, 0.76, 1.0)]
    assert [len(set(ratios)) for ratios in stages] == [16, 8, 4, 2, 1]
    unaided = [np.mean(ratios == 1) for ratios in stages]
    np.testing.assert_allclose(unaided, [1 / 16, 1 / 8, 1 / 3 + 1 / 6, 3 / 4, 1], atol=0.02)


def test_direct_masks_everything_and_spread_nearly():
    assert (drawn("direct") == 1).all()
    assert stats.kstest(drawn("spread", least_ratio=0.75), "uniform", (0.75, 0.25)).pvalue > 0.01


@pytest.mark.parametrize(
    "name",
    ["ful", "os:system", "rmdc.diffusion.objectives:Objective", "rmdc.diffusion.rules:FixedK"],
)
def test_what_is_no_objective_is_refused(name):
    with pytest.raises(InputError, match=name):
        drawn(name)


@pytest.mark.slow
def test_a_loss_of_ones_own_sees_one_example_at_a_time():
    class Weighted(objectives.Mdlm):
        def loss(self, logits, tokens, is_masked, ratio):
            return -(logits[jnp.arange(len(tokens)), tokens - 1] * is_masked).sum() / ratio

    logits = np.random.default_rng(0).normal(size=(5, 2, 3, 4)).astype("f")
    tokens, is_masked = np.array([[1, 2, 3], [4, 4, 1]]), np.array([[1, 0, 0], [0, 0, 1]], bool)
    found = Weighted().losses(logits, tokens, is_masked, np.array([0.5, 0.25]))
    np.testing.assert_allclose(
        found, -np.stack([2 * logits[:, 0, 0, 0], 4 * logits[:, 1, 2, 0]], 1)
    )


def test_the_exact_corruption_masks_its_share_of_the_blanks_alone():
    whole, ratios = np.ones((5, 12), np.int32), np.array([0, 0.1, 0.25, 0.3, 1])
    masked = np.asarray(
        objectives.corrupt(KEY, whole * (np.arange(12) < 2), whole, ratios, "exact")
    )
    assert (masked == 0).sum(1).tolist() == [1, 1, 3, 3, 10]
    assert masked[:, :2].all()


@pytest.mark.parametrize(("ratio", "masked"), [(0, 1), (0.3, 18), (1, 60)])
def test_corruption_masks_blanks_only_and_at_least_one(ratio, masked):
    solutions = np.random.default_rng(0).integers(1, 10, (500, 81), np.uint8)
    puzzles = solutions * (np.arange(81) < 21)
    boards = np.asarray(
        objectives.corrupt(KEY, puzzles, solutions, jnp.full(500, ratio), "bernoulli")
    )
    assert ((boards == solutions) | ((boards == 0) & (puzzles == 0))).all()
    assert (boards == 0).any(-1).all()
    assert (boards == 0).sum(-1).mean() == pytest.approx(masked, rel=0.03)


@pytest.mark.parametrize("corruption", ["exact", "bernoulli"])
def test_a_full_puzzle_keeps_every_clue(corruption):
    board = np.ones((1, 4), np.uint8)
    np.testing.assert_array_equal(
        objectives.corrupt(KEY, board, board, jnp.ones(1), corruption), board
    )


def test_losses_match_scipy():
    logits = np.random.default_rng(0).normal(size=(3, 4)).astype("f")
    p = special.softmax(logits, -1)
    solution, is_masked = np.array([2, 4, 1], np.uint8), np.array([True, False, True])
    loss = objectives.masked_cross_entropy(logits, solution, is_masked)
    assert loss == pytest.approx(-np.log([p[0, 1], p[2, 0]]).mean(), rel=1e-5)

    allowed = np.array([[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]], bool)
    expected = -np.log(p[0, :2].sum()) / 3
    assert objectives.excluded_mass(logits, allowed) == pytest.approx(expected, rel=1e-4)
