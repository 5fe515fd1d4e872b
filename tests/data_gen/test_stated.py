import dataclasses
import functools
import hashlib
import itertools
import math
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from pysat.solvers import Solver

from rmdc.data_gen import SPLITS
from rmdc.data_gen.generate import examples, generate
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.problems import problem_named
from rmdc.data_gen.stated import NAMES, family_named, fingerprint, instances, sat
from rmdc.data_gen.stated.draws import Draws
from rmdc.errors import InputError
from rmdc.kernels import SUDOKU, AllDifferent, AtLeastOne, Less, Sum, Table, problem_of
from rmdc.kernels.rules import rules_of


@functools.cache
def sample(name, split="train", count=6):
    return list(instances(family_named(name), 3, split, count))


def clauses_of(instance):
    """States the rules again, without the groups that the generators search with."""
    problem, fresh = instance.problem, itertools.count(10**4)
    values = range(1, problem.values + 1)

    def has(cell, value):
        return cell * problem.values + value

    def differ(cells):
        pairs = itertools.combinations(cells, 2)
        return [[-has(a, v), -has(b, v)] for a, b in pairs for v in values]

    for cell, clue in enumerate(instance.puzzle.tolist()):
        yield [has(cell, v) for v in values if clue in (0, v)]
        yield from ([-has(cell, v), -has(cell, w)] for v, w in itertools.combinations(values, 2))
    for rule in problem.rules:
        if isinstance(rule, AllDifferent | Sum):
            yield from differ(rule.cells)
        if isinstance(rule, AllDifferent):
            yield from ([has(cell, v) for cell in rule.cells] for v in values)
        elif isinstance(rule, Less):
            low, high = rule.cells
            yield from ([-has(low, v), -has(high, w)] for v in values for w in values if v >= w)
        elif isinstance(rule, Sum):
            sets = itertools.combinations(values, len(rule.cells))
            options = {next(fresh): own for own in sets if sum(own) == rule.equals}
            yield list(options)
            for option, own in options.items():
                yield from ([-option, *(has(cell, v) for cell in rule.cells)] for v in own)
                yield from ([-option, *(has(cell, v) for v in own)] for cell in rule.cells)
        else:
            options = {next(fresh): row for row in rule.allowed}
            yield list(options)
            for option, row in options.items():
                yield from ([-option, has(*pair)] for pair in zip(rule.cells, row, strict=True))


@pytest.mark.parametrize("name", ["killer", "kakuro", "kenken", "futoshiki"])
def test_a_clause_learning_solver_finds_the_solution_and_no_other(name):
    assert family_named(name).has_one_solution
    for instance in sample(name):
        cells = np.arange(instance.problem.cells)
        literals = (cells * instance.problem.values + instance.solution).tolist()
        with Solver(bootstrap_with=clauses_of(instance)) as solver:
            assert solver.solve(assumptions=literals)
            solver.add_clause([-literal for literal in literals])
            assert not solver.solve()


@pytest.mark.parametrize(("name", "kind", "most"), [("killer", Sum, 7), ("kenken", Table, 4)])
def test_cages_are_connected_and_cover_a_board_without_clues(name, kind, most):
    for problem, puzzle, _, _ in sample(name):
        cages = [rule.cells for rule in problem.rules if isinstance(rule, kind)]
        grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(problem.values, problem.values))
        assert sorted(itertools.chain(*cages)) == list(grid) and not puzzle.any()
        assert all(len(cage) <= most and nx.is_connected(grid.subgraph(cage)) for cage in cages)


def test_a_kenken_table_has_all_the_legal_rows_of_one_operation():
    def results(row):
        both = [max(row) - min(row), max(row) / min(row)] if len(row) == 2 else []
        return [sum(row), math.prod(row), *both]

    for problem, _, solution, _ in sample("kenken:side=4-6"):
        side = problem.values
        for cage in (rule for rule in problem.rules if isinstance(rule, Table)):
            places = [divmod(cell, side) for cell in cage.cells]
            legal = {
                row
                for row in itertools.product(range(1, side + 1), repeat=len(places))
                for seen in [
                    [(k, at[k], v) for at, v in zip(places, row, strict=True) for k in (0, 1)]
                ]
                if len(set(seen)) == len(seen)
            }
            assert legal.intersection(cage.allowed) in [
                {row for row in legal if results(row)[operation] == result}
                for operation, result in enumerate(results(solution[list(cage.cells)].tolist()))
            ]


def test_each_kakuro_cell_is_in_one_run_across_and_one_down():
    for problem, puzzle, _, _ in sample("kakuro"):
        runs, cells = [rule.cells for rule in problem.rules], list(range(problem.cells))
        members = list(itertools.chain(*runs))
        assert members[: len(cells)] == cells == sorted(members[len(cells) :])
        assert all(2 <= len(run) <= 9 for run in runs) and not puzzle.any()
        assert nx.is_connected(nx.Graph(pair for run in runs for pair in itertools.pairwise(run)))


def test_futoshiki_signs_join_cells_that_touch():
    for problem, *_ in sample("futoshiki"):
        signs = [rule.cells for rule in problem.rules if isinstance(rule, Less)]
        steps = [np.subtract(*(divmod(cell, problem.values) for cell in pair)) for pair in signs]
        assert {abs(step).sum() for step in steps} == {1}


def test_queens_are_placed_apart_and_their_rules_allow_the_known_number_of_placements():
    for _, puzzle, solution, _ in sample("queens:side=4-32", count=30):
        rows = np.arange(len(solution))
        assert all(len({*(solution + slope * rows)}) == len(rows) for slope in (-1, 0, 1))
        assert ((puzzle == 0) | (puzzle == solution)).all()
    boards = np.array(list(itertools.permutations(range(1, 8))))
    rules = sample("queens:side=7")[0].problem.rules
    assert np.all([rule.holds(boards) for rule in rules], axis=0).sum() == 40


def test_a_formula_is_the_first_satisfiable_one_that_is_drawn():
    refused = 0
    for seed in map(str, range(8)):
        problem, _, solution, _ = sat.sat(Draws(seed), variables=20)
        draws = Draws(seed)
        while True:
            clauses = [tuple(sat._clause(draws, 20)) for _ in range(91)]
            signed = [[(cell + 1) * (2 * value - 3) for cell, value in each] for each in clauses]
            with Solver(bootstrap_with=signed) as solver:
                if solver.solve():
                    break
            refused += 1
        assert [rule.candidates for rule in problem.rules] == clauses
        assert all(len(dict(clause)) == 3 for clause in clauses)
        assert all(any(solution[cell] == value for cell, value in each) for each in clauses)
    assert refused


PINNED = {
    "killer": "ec1ad3d12b1d9176",
    "kakuro": "6c92e2f69b30a465",
    "kenken": "9252cdc79864a1f7",
    "futoshiki": "81b7923d20d6124c",
    "queens": "f0cbf066c8e7f657",
    "sat": "5ef9491fb9e3a0f5",
}


def digest(found):
    stated = [(i.problem.rules, i.puzzle.tolist(), i.solution.tolist(), i.name) for i in found]
    plain = [([(r.key, *vars(r).values()) for r in rules], *rest) for rules, *rest in stated]
    return hashlib.sha256(repr(plain).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", NAMES)
def test_the_examples_never_change(name):
    assert digest(sample(name)) == PINNED[name]
    assert digest(generate(name, 3, "train", 1, start=4)) == digest(sample(name)[4:5])
    assert digest(generate(name, 4, "train", 1)) != digest(sample(name)[:1])


def test_no_queens_puzzle_is_in_two_splits_even_when_turned_or_mirrored():
    def images(puzzle):
        board = puzzle[:, None] == np.arange(1, len(puzzle) + 1)
        return {np.rot90(side, turns).tobytes() for side in (board, board.T) for turns in range(4)}

    found = [sample("queens:side=7", split, count=20) for split in SPLITS]
    seen = [set().union(*(images(each.puzzle) for each in split)) for split in found]
    assert all(a.isdisjoint(b) for a, b in itertools.combinations(seen, 2))


def renamed(instance, rng, with_values):
    problem = instance.problem
    cell = rng.permutation(problem.cells)
    value = np.arange(problem.values + 1)
    value[1:] = rng.permutation(value[1:]) if with_values else value[1:]

    def moved(rule):
        if hasattr(rule, "candidates"):
            return type(rule)([(cell[c], value[v]) for c, v in rule.candidates][::-1])
        if isinstance(rule, Table):
            return Table(
                cell[list(rule.cells)][::-1],
                rng.permutation(value[np.array(rule.allowed)])[:, ::-1],
            )
        cells = cell[list(rule.cells)]
        return dataclasses.replace(rule, cells=cells if isinstance(rule, Less) else cells[::-1])

    rules, puzzle = [moved(rule) for rule in rules_of(problem)], np.empty_like(instance.puzzle)
    rng.shuffle(rules)
    puzzle[cell] = value[instance.puzzle]
    return Instance(problem_of(problem.cells, problem.values, rules), puzzle)


@pytest.mark.parametrize("name", NAMES)
def test_renaming_keeps_a_fingerprint(name):
    rng, with_values = np.random.default_rng(0), name in ("kenken", "queens", "sat")
    for instance in sample(name):
        assert fingerprint(renamed(instance, rng, with_values)) == fingerprint(instance)
    assert name == "queens" or len({fingerprint(each) for each in sample(name)}) == 6


def test_a_fingerprint_tells_the_clues_of_all_different_problems_apart():
    rng = np.random.default_rng(0)
    puzzles = [Instance(SUDOKU, k.solution * (rng.random(81) < 0.3)) for k in sample("killer")]
    prints = [fingerprint(puzzle) for puzzle in puzzles]
    assert len(set(prints)) == 6 and isinstance(prints[0], np.uint64)
    assert [fingerprint(renamed(puzzle, rng, with_values=True)) for puzzle in puzzles] == prints


def test_one_changed_literal_changes_a_fingerprint():
    instance = sample("sat")[0]
    (first, *others), cells = instance.problem.rules, instance.problem.cells
    (cell, value), *rest = first.candidates
    changed = problem_of(cells, 2, [AtLeastOne([(cell, 3 - value), *rest]), *others])
    assert fingerprint(instance._replace(problem=changed)) != fingerprint(instance)


def test_names():
    assert family_named(" KenKen: side = 4-9").name == "kenken"
    assert family_named("queens:side=20-20").name == "queens:side=20"
    assert {each.problem.values for each in sample("kenken:side=4-6")} == {4, 5, 6}
    assert [family_named(name) for name in ("sudoku", "queens:MINE", "killer.json")] == [None] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: family_named("sat:side=9"), "expected variables=N or variables=N-M, got 'side=9'"),
        (lambda: family_named("kenken:side=6-4"), "the smaller side first, as 4-6"),
        (lambda: family_named("kakuro:side=6-40"), "side must be from 5 to 16, got 40"),
        (lambda: family_named("queens:side=6,side=8"), "side is given twice"),
        (lambda: problem_named("colouring:nodes=6-9"), "expected nodes=N, colours=N"),
        (lambda: instances(family_named("sat"), 0, "dev", 1), "unknown split 'dev'"),
        (lambda: instances(family_named("sat"), -1, "test", 1), "seed must be"),
        (lambda: generate("killer", 0, "train", 1, climb=1), "neither min_guesses nor climb"),
        (lambda: problem_named("killer"), "each killer puzzle brings its own rules"),
        (lambda: examples("sat", 0, "train", [0]), "each sat puzzle brings its own rules"),
    ],
)
def test_bad_requests_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_command_imports_no_jax():
    script = "import sys; from rmdc.cli.main import main; main(['generate', 'killer'])"
    script += "; sys.exit('jax' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b'"distinct":true' in done.stdout
