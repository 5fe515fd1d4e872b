"""What is particular to Pallas. Kernels run on the default device, or interpreted on a CPU."""

import functools
import types

import jax
import numpy as np
import pytest

from rmdc import kernels
from rmdc.errors import InputError
from rmdc.kernels import SUDOKU, buckets, pallas, xla
from rmdc.kernels.pallas import agreement, groups, refill
from tests.kernels import cases, oracle, random_rules


@pytest.mark.slow
@pytest.mark.parametrize("op", ["check", "legal_sets", "propagate", "solve"])
@pytest.mark.parametrize(("platform", "call"), [("cuda", "mosaic_gpu"), ("tpu", "tpu_custom_call")])
def test_it_lowers_to_a_real_kernel(op, platform, call):
    function = jax.jit(functools.partial(getattr(kernels, op), implementation="pallas"))
    traced = function.trace(np.zeros((1500, 81), np.uint8))
    assert call in traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.slow
@pytest.mark.parametrize("form", ["groups of cells", "groups of candidates"])
@pytest.mark.parametrize(("platform", "call"), [("cuda", "mosaic_gpu"), ("tpu", "tpu_custom_call")])
def test_propagation_in_any_groups_lowers_to_a_real_kernel(form, platform, call):
    problem, boards = agreement.sample(form)
    function = functools.partial(kernels.propagate, implementation="pallas")
    traced = jax.jit(function).trace(boards, problem=problem)
    assert call in traced.lower(lowering_platforms=(platform,)).as_text()


@pytest.mark.parametrize("hidden_singles", [False, True])
@pytest.mark.parametrize("name", ["mixed", "32 values"])
def test_propagation_in_groups_of_cells_agrees_with_the_oracle(name, hidden_singles):
    if name == "mixed":
        problem, boards, allowed = cases.PROBLEMS[name], cases.boards(name), cases.allowed(name)
    else:  # The last value is the sign of a word.
        problem = kernels.all_different(33, 32, [range(32), (0, 32)])
        boards = np.tile(np.append(np.arange(32, 0, -1), 0), (3, 1)).astype(np.uint8)
        allowed = np.full(boards.shape, 2**32 - 1, np.uint32)
        boards[0, 0], boards[1, :2], boards[2, 32], allowed[1, 1] = 0, 0, 32, 2**31 - 1
    starts = [oracle.start(problem, *row) for row in zip(boards, allowed, strict=True)]
    expected = [oracle.settle(problem, sets, hidden_singles) for sets in starts]
    options = {"hidden_singles": hidden_singles, "allowed": allowed, "problem": problem}
    got = kernels.propagate(boards, implementation="pallas", **options)
    assert got.contradiction.tolist() == [sets is None for sets in expected]
    assert got.candidates.tolist() == [oracle.as_masks(s or [()] * problem.cells) for s in expected]


@pytest.mark.slow
@pytest.mark.parametrize("hidden_singles", [False, True])
def test_propagation_under_random_rules_agrees_with_xla(hidden_singles):
    problems = [random_rules.problem(seed, cells=4, values=4) for seed in range(60)]
    bucket = buckets.bucket_of(problems)  # It adds a value, which a group then rules out.
    bucket = bucket._replace(cells=max(each.cells + each.hidden for each in problems), links=1024)
    rng, dead, narrowed = np.random.default_rng(0), 0, 0
    for problem in problems:
        wide = buckets.padded(problem, bucket)
        boards = wide.board(rng.integers(1, 5, (24, 4)) * (rng.random((24, 4)) < 0.3))
        run = functools.partial(
            kernels.propagate, boards, hidden_singles=hidden_singles, problem=wide.problem
        )
        expected = run(implementation="xla")
        cases.assert_same(run(implementation="pallas"), expected)
        dead += np.sum(expected.contradiction)
        narrowed += np.sum((boards == 0) & ~np.isin(expected.candidates, (0, 15)))
    assert dead > 100 and narrowed > 100


def test_hidden_cells_take_part_and_stay_hidden():
    problem = kernels.problem_of(2, 9, [kernels.Sum((0, 1), 4, distinct=True)])
    got = kernels.propagate([[0, 0], [1, 0], [2, 0]], problem=problem, implementation="pallas")
    assert got.candidates.tolist() == [[0b101, 0b101], [0b001, 0b100], [0, 0]]


def test_groups_that_do_not_fit_are_refused():
    small = cases.PROBLEMS["sudoku4"]
    for problem in (
        small.with_groups(np.stack([small.groups] * 2)),
        kernels.all_different(groups.MAX_CELLS + 1, 2, [(0, 1)]),
        kernels.all_different(2, 2, [(0, 1)] * (groups.MAX_MEMBERS // 2 + 1)),
    ):
        with pytest.raises(InputError, match="share their groups, with up to 768 cells"):
            kernels.propagate([0] * problem.cells, problem=problem, implementation="pallas")


def test_a_kernel_that_is_wrong_or_refused_is_not_trusted(monkeypatch, caplog):
    def is_trusted(kernel):
        monkeypatch.setattr(pallas, "legal_sets", kernel)
        agreement._agrees.cache_clear()
        verdicts = []  # The check runs while its caller is being traced.
        jax.eval_shape(lambda: verdicts.append(agreement.is_trusted("check", SUDOKU)))
        agreement._agrees.cache_clear()
        return verdicts[0]

    def refused(boards, problem):
        raise NotImplementedError("no such instruction")

    monkeypatch.setattr(agreement, "runs_on", lambda device: True)
    assert is_trusted(xla.legal_sets) and not caplog.text
    assert not is_trusted(lambda *args, **rest: xla.legal_sets(*args, **rest).at[-1, 0].add(1))
    assert "so XLA is used: its results differ" in caplog.text
    assert not is_trusted(refused)
    assert "no such instruction" in caplog.text


@pytest.mark.parametrize(
    ("platform", "capability", "runs"),
    [("gpu", "9.0", True), ("gpu", "12.0", True), ("gpu", "8.6", False), ("gpu", "gfx942", False)],
)
def test_only_hopper_and_later_gpus_are_tried(platform, capability, runs):
    device = types.SimpleNamespace(platform=platform, compute_capability=capability)
    assert agreement.runs_on(device) == runs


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
