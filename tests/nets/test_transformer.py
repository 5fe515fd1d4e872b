import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards import denoisers
from rmdc.boards.marks import marks_of
from rmdc.boards.settings import ModelSettings
from rmdc.kernels.problem import sudoku


def transformer(side, **fields):
    return denoisers.of(ModelSettings(name="transformer", **fields), sudoku(side))


def test_full_size_has_one_layers_parameters():
    shapes = jax.eval_shape(transformer(9, width=128).init, jax.random.key(0))
    attention, mlp, norms = 4 * 128**2, 2 * 128 * 512 + 512 + 128, 3 * 2 * 128
    tables = (81 + 10 + 9) * 128
    assert sum(x.size for x in jax.tree.leaves(shapes)) == attention + mlp + norms + tables


@pytest.mark.slow
def test_two_windows_are_one_long_one_and_bfloat16_stays_close():
    marks = marks_of(jnp.array([[1, 0, 0, 2] + [0] * 12], jnp.uint8), 4)
    exact, rounded = (transformer(4, dtype=d) for d in ("float32", "bfloat16"))
    params, groups, start = exact.init(jax.random.key(0)), sudoku(4).groups, exact.initial_state(1)
    denoise = jax.jit(exact.bind(params), static_argnums=(3, 4))
    _, whole = denoise(groups, marks, start, 4, 2)
    _, halves = denoise(groups, marks, denoise(groups, marks, start, 2, 2)[0], 2, 2)
    np.testing.assert_allclose(whole.logits, halves.logits, atol=1e-5)

    state, coarse = jax.jit(rounded.bind(params), static_argnums=(3, 4))(groups, marks, start, 4, 2)
    assert state.dtype == jnp.float32
    assert 0 < np.abs(coarse.logits - whole.logits).max() < 0.02
