import itertools
import math
import random
import re

import numpy as np
import pytest

from rmdc.boards import drawing
from rmdc.boards.layouts import layout_of
from rmdc.data_gen import problems, stated
from rmdc.kernels.problem import all_different, lines
from rmdc.kernels.rules import AllDifferent, Less, Sum, Table, problem_of
from tests.kernels import random_rules

TIMES, MINUS, OVER = "\N{MULTIPLICATION SIGN}", "\N{MINUS SIGN}", "\N{DIVISION SIGN}"


def contents(layout, style):
    return [shape.content for shape in layout.shapes if shape.style == style]


def corners(path):
    return [(float(x) / 40, float(y) / 40) for x, y in re.findall(r"[ML]([\d.]+) ([\d.]+)", path)]


def on_latin(side, *rules):
    return layout_of(problem_of(side**2, side, [*map(AllDifferent, lines(side)), *rules]))


def crossword(picture, seed, is_renumbered=False):
    """Returns a picture's white squares, and the problem that has its runs in a random order."""
    rows, rng = picture.split(), random.Random(seed)
    white = [(x, y) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark == "."]
    if is_renumbered:
        rng.shuffle(white)
    runs = []
    for (dx, dy), (x, y) in itertools.product([(1, 0), (0, 1)], white):
        if (x - dx, y - dy) not in white:
            onward = ((x + n * dx, y + n * dy) for n in itertools.count())
            runs.append([white.index(s) for s in itertools.takewhile(white.__contains__, onward)])
    rng.shuffle(runs)
    rules = [Sum(run, 5 * len(run), distinct=True) for run in runs if len(run) > 1]
    return white, problem_of(len(white), 9, rules)


@pytest.mark.parametrize(
    "picture",
    [
        "##### #..## #.... ###..",
        "#### #... #... #...",
        "##### #..## #.... ####. ###..",  # Some cells are in one run, and a run down counts up.
        "###### #..#.. #..#.. ###### #...## #...##",  # Three pieces.
    ],
)
def test_a_kakuro_is_recovered_from_its_runs(picture):
    for seed in range(5):
        white, problem = crossword(picture, seed)
        layout = layout_of(problem)
        assert layout.places == white
        for shape in (shape for shape in layout.shapes if shape.style == "total"):
            rule = problem.rules[shape.rule]
            (x, y), (next_x, next_y) = (white[cell] for cell in rule.cells[:2])
            assert shape.content == str(rule.equals)
            assert (shape.at[0] // 40, shape.at[1] // 40) == (2 * x - next_x, 2 * y - next_y)


def test_a_kakuro_in_another_numbering_is_recovered_from_the_order_of_each_run():
    white, problem = crossword("###### #..### #..... ###...", seed=1, is_renumbered=True)
    assert layout_of(problem).places in (white, [(y, x) for x, y in white])


def test_sums_that_no_crossword_has_are_listed():
    triangle = [Sum([0, 1], 3), Sum([1, 2], 5), Sum([0, 2], 4)]
    assert layout_of(problem_of(3, 3, triangle)).kind == "plain"


@pytest.mark.parametrize(
    ("cells", "holds", "label"),
    [
        ([0, 1], lambda a, b: a + b == 5, "5+"),
        ([0, 1], lambda a, b: abs(a - b) == 2, f"2{MINUS}"),
        ([0, 1], lambda a, b: 2 * a == b or a == 2 * b, f"2{OVER}"),
        ([0, 1, 5], lambda a, b, c: a * b * c == 24, f"24{TIMES}"),
        ([0, 1, 5], lambda a, b, c: a + b + c == 9 and a != b != c, "9+"),
        ([0, 1], lambda a, b: 3 in (a + b, a * b, abs(a - b), a / b, b / a), "3"),
        ([0], lambda a: a == 3, "3"),
        ([0, 1], lambda a, b: a + b == 5 and a < b, "?"),  # Half of a sum is no sum.
    ],
)
def test_a_table_is_labelled_by_the_operation_that_makes_it(cells, holds, label):
    rows = [row for row in itertools.product(range(1, 5), repeat=len(cells)) if holds(*row)]
    assert contents(on_latin(4, Table(cells, rows)), "label") == [label]


def test_a_sign_points_at_the_smaller_cell():
    layout = on_latin(4, Less([0, 1]), Less([5, 1]), Less([0, 15]))
    across, down = (corners(path) for path in contents(layout, "sign"))
    assert across[1] == pytest.approx((0.92, 0.5)) and across[0][0] == across[2][0] > 1
    assert down[1] == pytest.approx((1.5, 1.08)) and down[0][1] == down[2][1] < 1


def test_a_cage_is_one_closed_line():
    (path,) = contents(on_latin(4, Sum([1, 4, 5, 6, 10], 12)), "cage")
    assert {corners(path).count(corner) for corner in corners(path)} == {2}


def test_regions_get_walls_and_diagonals_a_tint():
    (tint,) = contents(layout_of(problems.diagonal(4)), "tint")
    assert set(corners(tint)) == {(x, y) for x in range(4) for y in (x, 3 - x)}
    labels = "AAABCABBCCDBCDDD"
    (walls,) = contents(layout_of(problems.jigsaw(labels)), "wall")
    ends = corners(walls)
    upright = {a for a, b in zip(ends[::2], ends[1::2], strict=True) if 0 < a[0] == b[0] < 4}
    assert upright == {(i % 4, i // 4) for i in range(16) if i % 4 and labels[i] != labels[i - 1]}


def test_nodes_are_apart_and_neighbours_near():
    order = np.random.default_rng(0).permutation(40)
    ring = list(zip(order, np.roll(order, 1), strict=True))
    places = layout_of(all_different(40, 3, ring)).places
    distances = [math.dist(a, b) for a, b in itertools.combinations(places, 2)]
    assert min(distances) > 1
    assert np.mean([math.dist(places[a], places[b]) for a, b in ring]) < np.mean(distances) / 2


@pytest.mark.parametrize(
    ("family", "kind", "style"),
    [
        ("killer", "grid", "cage"),
        ("kakuro:side=6", "grid", "total"),
        ("kenken:side=5", "grid", "label"),
        ("futoshiki:side=5", "grid", "sign"),
        ("queens", "queens", "attack"),
        ("sat:variables=10", "formula", "tile"),
    ],
)
def test_every_rule_of_a_generated_puzzle_is_drawn(family, kind, style):
    ((problem, puzzle, solution, _),) = stated.instances(stated.family_named(family), 0, "train", 1)
    layout = layout_of(problem)
    drawn = {shape.rule for shape in layout.shapes if shape.style == style and shape.content != "?"}
    assert layout.kind == kind
    assert drawn == {i for i, rule in enumerate(layout.rules) if rule.key != "all_different"}
    assert ">0 of " in drawing.svg(problem, puzzle, solution, family)


def test_any_problem_is_drawn_as_broken_just_when_it_is():
    for seed in range(200):
        problem = random_rules.problem(seed)
        board = np.random.default_rng(seed).integers(1, problem.values + 1, problem.cells)
        (is_solution,) = random_rules.are_solutions(problem, board[None])
        assert (">0 of " in drawing.svg(problem, 0 * board, board, "")) == is_solution
