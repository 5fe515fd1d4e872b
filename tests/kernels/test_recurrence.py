"""The fused recurrence against the Flax module, which is its definition."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards.denoisers import EquivariantDenoiser
from rmdc.boards.marks import EXCLUDED, OPEN
from rmdc.kernels import AtLeastOne, Less, Sum, Table, problem_of
from rmdc.kernels.buckets import Bucket, padded
from rmdc.kernels.problem import SUDOKU, Problem, sudoku

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="the kernel is for CPUs")

TOLERANCE = 1e-3  # Of an array's norm. Rounding can flip a ReLU, so single entries differ more.
BOARDS, STEPS = 3, 3
_EDGES = np.random.default_rng(0).integers(-1, 6, (BOARDS, 20, 1), np.int32)
OWN_GRAPHS = Problem(np.concatenate([_EDGES, np.full_like(_EDGES, 6)], -1), 7, 3)

MIXED = padded(
    problem_of(
        6,
        4,
        [
            Sum([0, 1, 2], 7, distinct=True),
            Less([2, 3]),
            AtLeastOne([(3, 1), (4, 2), (5, 3)]),
            AtLeastOne([(0, 4), (4, 4)]),
            Table([4, 5], [(1, 2), (2, 3), (3, 1), (4, 4), (4, 1)]),
        ],
    ),
    Bucket(cells=10, values=5, links=128, groups=40),
).problem


def inputs(problem, width, by_kind=False):
    rng = np.random.default_rng(width)
    shapes = jax.eval_shape(
        EquivariantDenoiser(1, 1, width, by_kind=by_kind).init, jax.random.key(0)
    )
    params = {k: rng.normal(0, len(x) ** -0.5, x.shape).astype("f") for k, x in shapes.items()}
    marks = rng.choice([0, 0, 1, 2], (BOARDS, problem.cells, problem.values)).astype(np.int8)
    marks[-1] = EXCLUDED  # An idle slot.
    return params, marks, rng.normal(size=(*marks.shape, width)).astype("f")


def outputs_and_gradients(implementation, problem, width, by_kind=False, reported=2):
    params, marks, state = inputs(problem, width, by_kind)
    denoiser = EquivariantDenoiser(
        problem.cells, problem.values, width, implementation=implementation, by_kind=by_kind
    )

    def loss(params, state):
        state, beliefs = denoiser.bind(params)(problem.groups, marks, state, STEPS, reported)
        outputs = [state, *(jnp.where(marks[:, None] == OPEN, head, 0) for head in beliefs)]
        return sum(jnp.sin(x + i).sum() for i, x in enumerate(outputs)), outputs

    return jax.tree.leaves(jax.jit(jax.grad(loss, (0, 1), has_aux=True))(params, state))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "width", "by_kind"),
    [
        (SUDOKU, 16, False),
        (OWN_GRAPHS, 32, False),
        (sudoku(4), 64, True),
        (MIXED, 32, True),
        (MIXED, 16, False),
    ],
    ids=["sudoku", "graphs", "wide", "links by kind", "links"],
)
def test_outputs_and_gradients_agree_with_flax(problem, width, by_kind, monkeypatch):
    expected = outputs_and_gradients("flax", problem, width, by_kind)
    for portable in ("0", "1"):
        monkeypatch.setenv("RMDC_PORTABLE", portable)
        for got, want in zip(
            outputs_and_gradients("native", problem, width, by_kind), expected, strict=True
        ):
            assert np.linalg.norm(got - want) < TOLERANCE * np.linalg.norm(want)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("RMDC_THREADS", threads)
        results.append(outputs_and_gradients("native", sudoku(4), 16, reported=STEPS))
    jax.tree.map(np.testing.assert_array_equal, *results)


def test_a_nan_parameter_is_not_hidden():
    params, marks, state = inputs(sudoku(4), 16)
    params["own"][0, 0] = np.nan
    denoise = EquivariantDenoiser(16, 4, 16, implementation="native").bind(params)
    assert np.isnan(denoise(sudoku(4).groups, marks, state, 1, 1)[0]).any()
