"""The model as a Python object: `rmdc.load()`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rmdc
from rmdc.kernels.problem import sudoku
from tests.data_gen.reading.samples import line, puzzle

BOARDS = np.array([puzzle(4, seed, kept=0.3) for seed in range(3)], np.uint8)


@pytest.fixture(scope="module")
def model():
    return rmdc.load()


@pytest.fixture(scope="module")
def whole(model):
    return jax.jit(lambda boards: model.unroll(boards, 4))(BOARDS)


@pytest.mark.slow
def test_unroll_gives_the_first_window_of_the_decoder(model, whole):
    assert model.config["decoder"]["window"] == 4
    first = model.trace(BOARDS[0], sudoku(4), budget=4)
    np.testing.assert_allclose(jax.nn.softmax(whole.logits[0]), first.beliefs, atol=1e-3)
    conflict = jax.nn.sigmoid(whole.conflicts[0].max((1, 2)))
    np.testing.assert_allclose(conflict, first.conflict, atol=1e-3)


@pytest.mark.slow
def test_unroll_maps_over_boards_and_goes_on_from_a_state(model, whole):
    later = jax.jit(jax.vmap(lambda board, state: model.unroll(board, 2, state=state)))
    found = later(BOARDS, whole.states[:, 1])
    np.testing.assert_allclose(found.logits, whole.logits[:, 2:], atol=1e-3)
    np.testing.assert_allclose(found.states, whole.states[:, 2:], atol=1e-3)


@pytest.mark.slow
def test_the_gradient_of_unroll_is_its_finite_difference(model):
    @jax.jit
    @jax.value_and_grad
    def height(shift):
        params = model.params | {"own": model.params["own"] * (1 + shift)}
        logits = model.unroll(BOARDS, 2, params=params).logits[:, -1]
        return jnp.square(jnp.where((BOARDS == 0)[..., None], logits, 0)).mean()

    slope, difference = height(0.0)[1], (height(1e-3)[0] - height(-1e-3)[0]) / 2e-3
    assert abs(slope) > 0.1 and float(slope) == pytest.approx(float(difference), rel=0.03)


@pytest.mark.parametrize(
    ("boards", "message"),
    [
        (np.zeros((6, 6), int), "one flat row"),
        (np.zeros((9, 9), int), "one flat row"),
        (np.zeros(16), "integers"),
        (np.full(16, 5), "up to 4, got 5"),
        ("." * 16, "rmdc.read"),
    ],
)
def test_unroll_refuses_what_is_no_board(model, boards, message):
    with pytest.raises(rmdc.InputError, match=message):
        model.unroll(boards)


def test_read_gives_an_array_of_one_size():
    np.testing.assert_array_equal(rmdc.read([line(board) for board in BOARDS]), BOARDS)
    with pytest.raises(rmdc.InputError, match=r"one size, got \[16, 81\]"):
        rmdc.read([line(BOARDS[0]), line(puzzle(9))])
