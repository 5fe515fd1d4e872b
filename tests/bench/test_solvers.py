import json

import numpy as np
import pytest

from rmdc.bench import local_search, peers, solvers
from rmdc.bench.timing import WrongAnswer
from rmdc.cli.main import main
from rmdc.data_gen.instances import Instance
from rmdc.kernels import AtLeastOne, all_different, host, problem_of
from tests.kernels import random_rules


def blank(problem):
    return Instance(problem, np.zeros(problem.cells, np.uint8))


@pytest.mark.parametrize("solver", ["exact", "kissat", "cp-sat"])
def test_each_complete_solver_agrees_with_brute_force(solver):
    if solver == "cp-sat" and not peers.has_or_tools():
        pytest.skip("OR-Tools is not installed")
    for seed in range(60):
        problem = random_rules.problem(seed)
        board = solvers._SOLVE[solver](blank(problem), 0)
        is_solvable = random_rules.are_solutions(problem, random_rules.every_board(problem)).any()
        assert host.check(board, problem=problem) if is_solvable else not board.any()


def test_local_search_finds_planted_solutions():
    rng = np.random.default_rng(0)
    edges = [(a, b) for a, b in rng.integers(40, size=(130, 2)) if a % 3 != b % 3]
    clauses = [
        list(zip(rng.permutation(30)[:3], [2, *rng.integers(1, 3, 2)], strict=True))
        for _ in range(120)
    ]
    for problem in (all_different(40, 3, edges), problem_of(30, 2, map(AtLeastOne, clauses))):
        assert local_search.applies_to(blank(problem))
        assert host.check(local_search.solve(blank(problem), 0), problem=problem)


@pytest.mark.parametrize("board", [[1, 1], [0, 0]])
def test_a_wrong_board_or_a_false_denial_is_caught(board):
    boards = {"right": np.array([1, 2]), "silent": None, "wrong": np.array(board)}
    with pytest.raises(WrongAnswer, match="wrong gave"):
        solvers._require_right(blank(all_different(2, 2, [(0, 1)])), boards, "edge")


@pytest.mark.slow
def test_a_solver_that_passes_the_limit_has_no_verdict(tmp_path):
    (tmp_path / "a.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    (tmp_path / "b.cnf").write_text("p cnf 2 1\n1 2 0\n")
    flags = ["--sections=solvers", "--solvers=exact,local", "--limit=0.3"]
    assert main(["bench", f"{tmp_path}/*.cnf", *flags, f"--output={tmp_path}/out.json"]) == 0
    [found] = json.loads((tmp_path / "out.json").read_text())["sets"]
    counts = [(each["solver"], each["solved"], each["refuted"]) for each in found["results"]]
    assert counts == [("exact", 1, 1), ("local", 1, 0)]
