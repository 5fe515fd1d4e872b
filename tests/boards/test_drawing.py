import dataclasses
from xml.etree import ElementTree

import numpy as np

from rmdc.boards import drawing
from rmdc.data_gen.instances import Instance
from rmdc.kernels.problem import all_different, sudoku
from rmdc.kernels.rules import AtLeastOne, Less, Sum, WeightedSum, problem_of


def having(svg, name):
    return [n for n in ElementTree.fromstring(svg).iter() if name in n.get("class", "").split()]


def texts(svg, name):
    return [node.text for node in having(svg, name)]


def clashing(svg):
    return [i for i, cell in enumerate(having(svg, "cell")) if "clash" in cell.get("class")]


def test_the_first_failures_are_drawn_with_their_clashes():
    boards = np.tile(np.uint8([1, 1, 3, 4, 3, 4, 1, 2, 2, 0, 4, 3, 4, 3, 2, 1]), (9, 1))
    drawn = drawing.failures(boards * (boards == 4), boards, np.arange(9) < 2, sudoku(4))
    assert len(drawn) == drawing.DRAWN
    assert ("".join(texts(drawn[0], "value")), clashing(drawn[0])) == ("113434122434321", [0, 1])
    assert texts(drawn[0], "caption") == ["example 3"]
    assert texts(drawn[0], "counts") == ["2 of 12 rules broken, 1 blank"]
    assert texts(drawn[0], "fault") == [
        "row 1 must not repeat a value",
        "the region at r1c1 must not repeat",
    ]


def test_each_graph_has_its_own_edges():
    problem = all_different(3, 2, [(0, 1)])
    problem = dataclasses.replace(problem, groups=np.int32([[[0, 1]], [[1, 2]]]))
    boards = np.ones((2, 3), np.uint8)
    drawn = drawing.failures(0 * boards, boards, np.zeros(2, bool), problem)
    assert [clashing(svg) for svg in drawn] == [[0, 1], [1, 2]]
    assert texts(drawn[1], "fault") == ["nodes 2 and 3 must differ"]


def test_problems_of_any_size_name_what_they_break():
    sums = problem_of(3, 4, [Sum([0, 1], equals=5), Less([1, 2])])
    formula = problem_of(2, 2, [AtLeastOne([(0, 1), (1, 2)]), AtLeastOne([(0, 2)])])
    instances = [
        Instance(sums, np.uint8([0, 0, 0])),
        Instance(sums, np.uint8([0, 0, 4]), name="<script>&\x00'"),
        Instance(formula, np.uint8([0, 0])),
    ]
    padded = np.uint8([[4, 1, 2, 9], [1, 1, 3, 9], [2, 1, 9, 9]])
    first, second = drawing.failures_of(instances, padded, np.array([True, False, False]))
    assert texts(first, "caption") == ["<script>& '"]
    assert (texts(first, "fault"), clashing(first)) == (["cell 0 + cell 1 must be 5"], [0, 1, 2])
    assert "1 of the clues changed" in " ".join(texts(first, "counts"))
    assert texts(second, "value") == ["T", "F"]
    assert texts(second, "fault") == ["clause 1: not x1 or x2"]


def test_a_weighted_sum_is_put_in_words():
    problem = problem_of(2, 3, [WeightedSum([(0, 2), (1, 3)], [3, -1], at_most=2)])
    drawn = drawing.svg(problem, np.uint8([0, 0]), np.uint8([2, 1]), "")
    words = "3 [cell 0 = 2] + -1 [cell 1 = 3] must be at most 2"
    assert (" ".join(texts(drawn, "fault")), clashing(drawn)) == (words, [0, 1])
