import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.data_gen import families, generate, trajectories
from rmdc.data_gen.randomness import fold_in
from tests.kernels import oracle

pytestmark = pytest.mark.slow

FAMILY = families.family("sudoku6")
PROBLEM, COUNT = FAMILY.problem, 48
solve_in_order = jax.jit(trajectories.solve_in_order)


def seeds(stream):
    return fold_in(jnp.array([0, stream], jnp.uint32), jnp.arange(COUNT))


def as_sets(bits):
    return [{int(value) + 1 for value in np.flatnonzero(cell)} for cell in np.asarray(bits)]


@pytest.fixture(scope="module")
def examples():
    return generate.generate(FAMILY, 0, "train", COUNT)


@pytest.fixture(scope="module")
def shuffled(examples):
    return solve_in_order(examples.puzzles, examples.solutions, PROBLEM, seeds(0))


@pytest.fixture(scope="module")
def states(shuffled):
    astray = jax.jit(trajectories.off_path)(seeds(2), shuffled, PROBLEM)
    return np.asarray(trajectories.on_path(seeds(1), shuffled)), np.asarray(astray)


def test_both_targets_match_the_oracle_on_and_off_the_path(states):
    boards, deaths = np.concatenate(states), 0
    one_step, kstep = (trajectories.legal_sets(boards, PROBLEM, t) for t in trajectories.TARGETS)
    for board, first, last in zip(boards, one_step, kstep, strict=True):
        assert as_sets(first) == oracle.legal_sets(PROBLEM, board)
        settled = oracle.settle(PROBLEM, oracle.start(PROBLEM, board), hidden_singles=False)
        assert as_sets(last) == (settled or [set()] * PROBLEM.cells)
        deaths += settled is None
    assert 0 < deaths <= COUNT

    rounds = trajectories.rounds_survived(boards, PROBLEM)
    np.testing.assert_array_equal(rounds > 0, one_step)
    np.testing.assert_array_equal(rounds == PROBLEM.cells, kstep)


def test_every_move_fills_a_cell_with_the_fewest_values(examples, shuffled):
    canonical = solve_in_order(examples.puzzles, examples.solutions, PROBLEM)
    for order in (canonical, shuffled):
        for solution, filled_at in zip(
            examples.solutions, np.asarray(order.filled_at), strict=True
        ):
            for move in range(1, filled_at.max() + 1):
                board = np.where(filled_at < move, solution, 0)
                sizes = np.where(board, 99, [*map(len, oracle.legal_sets(PROBLEM, board))])
                (cell,) = np.flatnonzero(filled_at == move)
                assert sizes[cell] == sizes.min()
                assert order is shuffled or cell == sizes.argmin()
    assert (canonical.filled_at != shuffled.filled_at).any(-1).all()


def test_a_state_has_a_solution_just_when_it_is_on_the_path(examples, states):
    for puzzle, on, off in zip(examples.puzzles, *states, strict=True):
        assert (oracle.solve(PROBLEM, on)[0], oracle.solve(PROBLEM, off)[0]) == (1, 0)
        assert all((state == puzzle)[puzzle > 0].all() and not state.all() for state in (on, off))
