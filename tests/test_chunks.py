import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc import chunks


@pytest.mark.parametrize("in_turn", [True, False])
def test_a_loss_taken_in_chunks_has_the_gradient_of_the_whole(in_turn):
    rng = np.random.default_rng(0)
    params, rows = {"w": jnp.float32(rng.normal(size=3))}, jnp.float32(rng.normal(size=(4, 2, 3)))

    def loss(params, rows):
        return jnp.tanh(rows @ params["w"]).mean(), (rows > 0).sum(-1)

    def tripled(function):
        return jax.value_and_grad(lambda p: (3 * function(p)[0], function(p)[1]), has_aux=True)

    found = tripled(lambda p: chunks.mean_loss(loss, p, rows, in_turn))(params)
    expected = tripled(lambda p: loss(p, rows))(params)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), found, expected)
