import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy

from rmdc.studies.programs import flow


def test_evidence_is_the_gaussian_likelihood_ratio():
    state, t = np.linspace(-2, 2, 9), 0.4
    density = scipy.stats.norm(scale=1 - t).logpdf
    np.testing.assert_allclose(
        flow.evidence(state, t), density(state - t) - density(state + t), 1e-5
    )


def test_the_true_bits_give_the_paths_own_velocity():
    noise, bits = np.linspace(-2, 2, 6), np.arange(6) % 2
    state = flow.interpolated(noise, bits, 0.3)
    velocity = flow.velocity(bits, state, 0.3)
    np.testing.assert_allclose(flow.velocity_error(velocity, noise, bits), 0, atol=1e-9)
    np.testing.assert_allclose(flow.destination(velocity, state, 0.3), bits, atol=1e-6)


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("heun", 2)])
def test_each_method_has_its_order_and_no_step_leaves_the_start(method, order):
    solve = jax.jit(
        lambda end, steps: flow.integrate(lambda y, t: 2 * t * y, jnp.ones(()), end, steps, method)
    )
    coarse, fine = (abs(solve(1.0, steps) - np.e) for steps in (20, 40))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.15)
    assert solve(0.0, 1) == 1


def test_the_exact_posterior_draws_bits_at_their_rate():
    def velocity(state, t):
        posterior = jax.nn.sigmoid(scipy.special.logit(0.2) + flow.evidence(state, t))
        return flow.velocity(posterior, state, t)

    quantiles = scipy.stats.norm.ppf(np.linspace(0, 1, 1002)[1:-1]).astype(np.float32)
    assert (flow.integrate(velocity, quantiles, 0.98, 200, "euler") > 0).mean() == pytest.approx(
        0.2, abs=0.01
    )
