import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from rmdc.diffusion import objectives
from rmdc.errors import InputError

KEY = jax.random.key(0)


def test_mdlm_ratios_are_uniform():
    assert stats.kstest(objectives.mask_ratios(KEY, 4000, "mdlm"), "uniform").pvalue > 0.01


def test_matched_ratios_are_those_that_a_decode_meets():
    ratios, counts = np.unique(objectives.mask_ratios(KEY, 4000, "matched", 4), return_counts=True)
    assert ratios.tolist() == [0.25, 0.5, 0.75, 1]
    assert stats.chisquare(counts).pvalue > 0.01


def test_full_gives_half_of_the_batch_no_help():
    full, matched = (objectives.mask_ratios(KEY, 4000, name) for name in ("full", "matched"))
    assert (full[:2000] == 1).all()
    np.testing.assert_array_equal(full[2000:], matched[2000:])


def test_an_unknown_objective_is_named():
    with pytest.raises(InputError, match="'ful'"):
        objectives.mask_ratios(KEY, 4, "ful")


@pytest.mark.parametrize(("ratio", "masked"), [(0, 1), (0.3, 18), (1, 60)])
def test_corruption_masks_blanks_only_and_at_least_one(ratio, masked):
    solutions = np.random.default_rng(0).integers(1, 10, (500, 81), np.uint8)
    puzzles = solutions * (np.arange(81) < 21)
    boards = np.asarray(objectives.corrupt(KEY, puzzles, solutions, jnp.full(500, ratio)))
    assert ((boards == solutions) | ((boards == 0) & (puzzles == 0))).all()
    assert (boards == 0).any(-1).all()
    assert (boards == 0).sum(-1).mean() == pytest.approx(masked, rel=0.03)


def test_a_full_puzzle_keeps_every_clue():
    board = np.ones((1, 4), np.uint8)
    np.testing.assert_array_equal(objectives.corrupt(KEY, board, board, jnp.ones(1)), board)


def test_losses_match_scipy():
    logits = np.random.default_rng(0).normal(size=(3, 4)).astype("f")
    p = special.softmax(logits, -1)
    solution, is_masked = np.array([2, 4, 1], np.uint8), np.array([True, False, True])
    loss = objectives.masked_cross_entropy(logits, solution, is_masked)
    assert loss == pytest.approx(-np.log([p[0, 1], p[2, 0]]).mean(), rel=1e-5)

    allowed = np.array([[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]], bool)
    expected = -np.log(p[0, :2].sum()) / 3
    assert objectives.excluded_mass(logits, allowed) == pytest.approx(expected, rel=1e-4)
