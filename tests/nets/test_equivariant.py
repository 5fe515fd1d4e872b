import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards.denoisers import EquivariantDenoiser
from rmdc.kernels.problem import SUDOKU, all_different, sudoku
from rmdc.nets import equivariant

pytestmark = pytest.mark.slow

RAGGED = all_different(5, 3, [(0, 1, 2), (2, 3), (0, 4), (1,)])


@pytest.fixture(scope="module")
def params():
    """Every parameter random, so that none can hide behind a zero or a one."""
    shapes = EquivariantDenoiser(5, 3, 8).init(jax.random.key(0))
    rng = np.random.default_rng(0)
    return {name: rng.normal(0, 0.4, like.shape).astype("f") for name, like in shapes.items()}


def step(params, marks, groups, state):
    def once(net):
        return net.step(state, net.embed(marks, groups))

    return jax.jit(
        lambda: equivariant.Equivariant(width=8).apply({"params": params}, method=once)
    )()


def random_board(problem, seed):
    rng = np.random.default_rng(seed)
    marks = rng.choice([0, 0, 0, 1, 2], (problem.cells, problem.values)).astype(np.int8)
    return marks, rng.normal(size=(*marks.shape, 8)).astype("f")


def oracle(p, marks, problem, state):
    """The block as the manual describes it, a candidate at a time."""
    values = range(problem.values)
    groups = [[(cell, v) for v in values] for cell in range(problem.cells)]
    groups += [[(c, v) for c in group if c >= 0] for group in problem.groups for v in values]

    def message(at):
        own = np.maximum(state[at] @ p["message"] + p["message_bias"], 0)
        return [own, p["chosen"], 0 * own][marks[at]] ** 2

    new = np.zeros_like(state)
    for at in map(tuple, np.argwhere(marks == 0)):
        hidden = state[at] @ p["own"] + p["own_bias"]
        for group in (group for group in groups if at in group):
            total = 0.1 + sum(map(message, group))
            bias = p["group_bias"][int(len(group) != problem.values)]
            hidden += np.maximum(np.log(total) @ p["group_in"] + bias, 0) @ p["group_out"]
            hidden += np.log(total - message(at)) / 4 @ p["rivals"]
        raw = p["gate"] * state[at] + np.maximum(hidden, 0) @ p["back"] + p["back_bias"]
        new[at] = p["scale"] * raw / np.sqrt(np.mean(raw**2) + 1e-6)
    return new


@pytest.mark.parametrize("problem", [RAGGED, sudoku(4)], ids=["ragged", "sudoku4"])
@pytest.mark.parametrize("max_one_hot", [0, 2**16], ids=["scatter", "one_hot"])
def test_block_matches_a_plain_oracle(params, problem, max_one_hot, monkeypatch):
    monkeypatch.setattr(equivariant, "MAX_ONE_HOT", max_one_hot)
    marks, state = random_board(problem, 1)
    new, heads = step(params, marks, problem.groups, state)
    expected = oracle(params, marks, problem, state)
    np.testing.assert_allclose(new, expected, atol=1e-4)
    read_out = (expected @ params["heads"] + params["heads_bias"]) * (marks == 0)[..., None]
    np.testing.assert_allclose(heads, np.moveaxis(read_out, -1, 0), atol=1e-4)


def test_symmetries_of_the_board_move_the_output_alike(params):
    marks, state = random_board(SUDOKU, 2)
    rows = np.array([5, 3, 4, 0, 2, 1, 8, 7, 6])
    cells = np.arange(81).reshape(9, 9)[rows].T.ravel()
    digits = np.random.default_rng(0).permutation(9)

    def moved(x):
        return jnp.asarray(x)[cells][:, digits]

    after, _ = step(params, moved(marks), SUDOKU.groups, moved(state))
    np.testing.assert_allclose(
        after, moved(step(params, marks, SUDOKU.groups, state)[0]), atol=1e-4
    )


def test_no_parameter_depends_on_the_size_of_the_board():
    def shapes(cells, values):
        init = EquivariantDenoiser(cells, values, 16).init
        return jax.eval_shape(init, jax.random.key(0))

    assert shapes(81, 9) == shapes(625, 25)
