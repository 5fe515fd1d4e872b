"""The decoder, the hand rule and the shipped weights on groups of candidates."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rmdc
from rmdc.boards import controls, singles
from rmdc.boards.backtracking import ROOT, Backtracking
from rmdc.boards.marks import CHOSEN, EXCLUDED, OPEN, Beliefs, marks_of, starting_marks
from rmdc.boards.recurrence import Recurrence
from rmdc.boards.settings import BacktrackingSettings, DecoderSettings
from rmdc.boards.solver import shipped_weights_for
from rmdc.data_gen import stated
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.problems import problem_named
from rmdc.data_gen.reading.stated import as_json
from rmdc.kernels import AtLeastOne, Less, Sum, all_different, host, problem_of, sudoku
from rmdc.kernels.links import links_of
from tests.kernels import random_rules

SMALL = problem_of(5, 5, [Sum([0, 1, 2], 9, distinct=True), Less([0, 1]), Sum([2, 3, 4], 12)])


def test_singles_along_links_are_the_singles_of_a_board():
    problem, rng = sudoku(4), np.random.default_rng(0)
    marks = marks_of(jnp.uint8(rng.integers(1, 5, (64, 16)) * (rng.random((64, 16)) < 0.2)), 4)
    rounds = jax.jit(singles.rounds, static_argnums=2)
    plain, linked = rounds(marks, problem.groups, 3), rounds(marks, links_of(problem.groups, 4), 3)
    assert 0 < plain[1].any((1, 2, 3)).mean() < 1
    jax.tree.map(np.testing.assert_array_equal, plain, linked)


@pytest.mark.slow
@pytest.mark.parametrize("with_sets", [False, True])
def test_the_hand_rule_solves_just_the_problems_that_have_a_solution(with_sets):
    problems = [random_rules.problem(seed, cells=4, values=4) for seed in range(24)]
    puzzles = [Instance(problem, np.zeros(4, np.uint8)) for problem in problems]
    found = controls.hand_rule_on_each(puzzles, DecoderSettings.read({"budget": 512}), with_sets)
    solvable = [random_rules.are_solutions(p, random_rules.every_board(p)).any() for p in problems]
    assert found.solved.tolist() == solvable and 0 < sum(solvable) < 24
    for problem, board, solved in zip(problems, found.boards, found.solved, strict=True):
        assert not solved or random_rules.are_solutions(problem, board[None])[0]


def test_a_clause_with_no_member_left_makes_the_decoder_retreat():
    problem = problem_of(3, 2, [AtLeastOne([(0, 1), (1, 1)])])
    recurrence = Recurrence(Backtracking(), lambda *_: jnp.zeros(2, bool), 1, 2, jnp.zeros)

    def sees_nothing(groups, marks, state, steps, reported):
        return state, Beliefs(*jnp.zeros((3, 2, 1, 3, 2)))

    @jax.jit
    def restarts(puzzles):
        slots = recurrence.fresh(puzzles, problem.groups)
        return recurrence.step(sees_nothing, slots, puzzles, problem.groups).slots.memory.restarts

    assert restarts(jnp.uint8([[2, 2, 0], [2, 1, 0]])).tolist() == [1, 0]


def test_a_puzzle_starts_without_the_values_that_its_rules_forbid():
    problem = problem_of(2, 4, [Sum([0, 1], 4, distinct=True)])
    marks = starting_marks(jnp.uint8([[0, 3]]), 4, problem.groups)
    assert marks[0].tolist() == [[OPEN, EXCLUDED] * 2, [EXCLUDED, EXCLUDED, CHOSEN, EXCLUDED]]


@pytest.mark.parametrize(("waits", "guesses"), [(2, 0), (3, 1), (0, 1)])
def test_the_decoder_can_wait_while_candidates_still_fall(waits, guesses):
    decoder = Backtracking(BacktrackingSettings(waits=waits, stall=np.inf))
    marks, zeros = marks_of(jnp.zeros(2, jnp.uint8), 3), np.zeros((2, 3), "f")
    beliefs = Beliefs(zeros - np.float32([0, 0, 20]), zeros - 9, zeros)
    trail = decoder.start(marks)._replace(entropy=jnp.float32(9))
    decision = jax.jit(decoder.decide)(marks, trail, beliefs, jnp.int32(4))
    assert (decision.marks[:, 2] == EXCLUDED).all() and decision.memory.depth == ROOT + guesses


def test_the_sudoku_weights_are_the_default_where_each_group_holds_every_value():
    names = ("sudoku16", "jigsaw", "latin", "colouring")
    problems = [*map(problem_named, names), all_different(3, 2, [(0, 1)]), SMALL]
    assert [*map(shipped_weights_for, problems)] == ["sudoku"] * 3 + ["rules"] * 3


@pytest.mark.slow
def test_the_shipped_weights_solve_a_file_of_mixed_rules(tmp_path):
    names = ("kenken:side=4", "queens:side=8", "kakuro:side=5", "futoshiki:side=5")
    puzzles = [next(stated.instances(stated.family_named(name), 7, "test", 1)) for name in names]
    (path := tmp_path / "mixed.jsonl").write_text("\n".join(map(as_json, puzzles)))
    answers = rmdc.solve(path, "model")
    for answer, (problem, puzzle, *_) in zip(answers, puzzles, strict=True):
        assert random_rules.are_solutions(problem, answer.board[None])[0]
        assert (answer.board * (puzzle > 0) == puzzle).all()
        alone = rmdc.solve(puzzle, problem=problem)
        assert (alone.solver, alone.steps) == ("model", answer.steps)


@pytest.mark.slow
def test_every_call_of_a_model_shows_the_users_cells_alone():
    model, blank = rmdc.load("rules"), np.zeros((1, 5), np.uint8)
    assert SMALL.hidden
    assert model.unroll(blank, 2, problem=SMALL).logits.shape == (1, 2, 5, 5)
    trace = model.trace(blank[0], SMALL)
    assert trace.solved and trace.marks.shape[1:] == (5, 5)
    assert host.check(trace.beliefs[-1].argmax(-1) + 1, problem=SMALL)
    count = random_rules.are_solutions(SMALL, random_rules.every_board(SMALL)).sum()
    assert model.guided(blank, SMALL, limit=999).count.tolist() == [count]
