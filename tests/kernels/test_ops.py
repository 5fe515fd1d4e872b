"""What `ops.py` adds to every back end: batching, transformations and refusals."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc import kernels
from rmdc.errors import InputError
from rmdc.kernels import Problem, all_different, devices, library, ops, sudoku
from tests.kernels import cases, oracle
from tests.kernels.cases import assert_same

SMALL = sudoku(4)
BLANK = np.zeros(81, np.uint8)
_NOT_BUILT = pytest.mark.skipif(library.load("verifier") is None, reason="not built")
each_back_end = pytest.mark.parametrize(
    "implementation", [pytest.param("native", marks=_NOT_BUILT), "xla"]
)


def test_leading_axes_and_vmap_give_what_a_flat_batch_does():
    solve = functools.partial(kernels.solve, problem=SMALL)
    boards = cases.boards("sudoku4")[:36]
    expected = [part.reshape(4, 9, *part.shape[1:]) for part in solve(boards)]
    boards = boards.reshape(4, 9, 16)
    assert_same(solve(boards), expected)
    assert_same(jax.jit(jax.vmap(jax.vmap(solve)))(boards), expected)
    assert_same(jax.vmap(solve, in_axes=1, out_axes=1)(boards), expected)
    assert_same(solve(boards[2, 3]), [part[2, 3] for part in expected])


def test_a_mapped_argument_broadcasts_against_one_with_more_axes():
    full, clues = cases.full_boards("sudoku4"), cases.boards("sudoku4")[10:14]
    got = jax.vmap(lambda board: kernels.check(board, clues, problem=SMALL))(full)
    assert got.tolist() == [[oracle.check(SMALL, board, row) for row in clues] for board in full]


@pytest.mark.slow
@each_back_end
def test_each_board_may_have_its_own_groups(implementation):
    rng = np.random.default_rng(0)
    edges = np.array([[rng.choice(7, 2, replace=False) for _ in range(12)] for _ in range(9)])
    edges[::2, -3:] = -1
    graphs, blank = Problem(edges.astype(np.int32), cells=7, values=3), np.zeros(7, np.uint8)
    expected = [oracle.count_by_brute_force(Problem(graph, 7, 3), blank) for graph in edges]
    assert len(set(expected)) > 3

    def count(problem):
        return kernels.solve(blank, 10**4, implementation, problem=problem).count

    assert count(graphs).tolist() == expected
    assert jax.jit(jax.vmap(count))(graphs).tolist() == expected


@pytest.mark.slow
@each_back_end
def test_the_ends_of_the_range_of_values(implementation):
    options = {"problem": all_different(32, 32, [range(32)]), "implementation": implementation}
    assert kernels.solve([*range(1, 32), 0], **options).solution[-1] == 32
    assert int(kernels.legal_sets([0] * 32, **options)[0]) == 2**32 - 1
    options["problem"] = all_different(2, 1, [])
    assert kernels.solve([[0, 0], [0, 2]], **options).count.tolist() == [1, 0]


@each_back_end
def test_fill_gives_a_blank_board_where_there_is_no_solution(implementation):
    triangle = all_different(3, 2, [(0, 1), (1, 2), (0, 2)])
    assert not kernels.fill(cases.seeds(2), problem=triangle, implementation=implementation).any()


def test_ops_run_inside_a_differentiated_function():
    full = cases.full_boards("sudoku4")[0]

    def loss(logits):
        return logits.sum() * kernels.check(logits.argmax(-1) + 1, problem=SMALL)

    assert (jax.grad(loss)(jnp.eye(4)[full - 1]) == 1).all()


@pytest.mark.parametrize("number", [256, -256, 2**32])
def test_a_number_beyond_a_byte_is_not_read_as_a_blank(number):
    assert kernels.solve([number] + [0] * 15, problem=SMALL).count == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.solve(BLANK[:80]), r"\[\.\.\., 81\], got uint8\[80\]"),
        (lambda: kernels.solve(BLANK * 1.0), "got float64"),
        (lambda: kernels.solve(BLANK, limit=0), "limit must be"),
        (lambda: kernels.solve(BLANK, budget=-1), "budget must be"),
        (lambda: kernels.solve(BLANK, implementation="cuda"), "'cuda'"),
        (lambda: kernels.solve(BLANK[:16], 2, "pallas", problem=SMALL), "9x9"),
        (lambda: kernels.check([BLANK] * 2, [BLANK] * 3), "do not broadcast"),
        (lambda: kernels.fill([1, 2, 3]), "seeds must be"),
        (lambda: all_different(3, 33, []), "1 to 32 values"),
        (lambda: all_different(3, 2, [(0, 3)]), "group 0"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_without_the_library_xla_is_used_and_named_once(monkeypatch, capsys):
    monkeypatch.setattr(library, "load", lambda name: None)
    monkeypatch.setattr(devices, "platform", lambda: "cpu")
    ops._say_that_xla_is_used.cache_clear()
    for _ in range(2):
        assert kernels.check(cases.full_boards("sudoku4"), problem=SMALL).all()
    assert capsys.readouterr().err.count("xla") == 1
    with pytest.raises(InputError, match="not built"):
        kernels.solve(BLANK, implementation="native")
