"""What is particular to Pallas. Kernels run on the default device, or interpreted on a CPU."""

import functools

import jax
import numpy as np
import pytest

from rmdc import kernels
from rmdc.kernels import SUDOKU, pallas
from rmdc.kernels.pallas import refill
from tests.kernels import cases


@pytest.mark.slow
@pytest.mark.parametrize("op", ["check", "legal_sets", "propagate", "solve"])
@pytest.mark.parametrize(("platform", "call"), [("cuda", "mosaic_gpu"), ("tpu", "tpu_custom_call")])
def test_it_lowers_to_a_real_kernel(op, platform, call):
    function = jax.jit(functools.partial(getattr(kernels, op), implementation="pallas"))
    traced = function.trace(np.zeros((1500, 81), np.uint8))
    assert call in traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.slow
def test_refilled_lanes_forget_their_last_puzzle(monkeypatch):
    """Two blocks of lanes, each refilled several times, mostly from deep inside a search."""
    monkeypatch.setattr(refill, "MAX_LANES", 130)
    monkeypatch.setattr(refill, "STEPS_PER_LAUNCH", 3)
    rng = np.random.default_rng(0)
    full = cases.full_boards("sudoku")[rng.integers(0, 4, 600)]
    boards = full * (rng.random(full.shape) < rng.uniform(0, 0.5, (600, 1)))
    boards[::7, 40] = 5  # Mostly wrong.
    options = {"problem": SUDOKU, "limit": 6, "budget": 48, "reference_rule": True}
    got = jax.jit(functools.partial(pallas.solve, **options))(boards, None)
    expected = kernels.solve(boards, **options)
    assert {-1, 0, 1, 2, 6} <= set(expected.count.tolist())
    cases.assert_same(got, expected)


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="too large for the interpreter")
def test_a_batch_wider_than_the_device():
    count = 2 * refill.MAX_LANES + 77
    full = np.asarray(kernels.fill(cases.seeds(1024)))[np.arange(count) % 1024]
    boards = full * (np.random.default_rng(0).random(full.shape) < 0.35)
    solve = functools.partial(kernels.solve, boards, budget=200, reference_rule=True)
    cases.assert_same(solve(implementation="pallas"), solve(implementation="xla"))
