import dataclasses
from xml.etree import ElementTree

import numpy as np

from rmdc.boards import drawing
from rmdc.kernels.problem import all_different, sudoku

SVG = "{http://www.w3.org/2000/svg}"


def parts(svg):
    root = ElementTree.fromstring(svg)
    *values, caption = (text.text for text in root.iter(f"{SVG}text"))
    *cells, walls = root.iter(f"{SVG}path")
    red = [i for i, cell in enumerate(cells) if cell.get("fill") == "#f6bdb8"]
    return "".join(values), red, caption, walls.get("d").count("M")


def test_the_first_failures_are_drawn_with_their_clashes():
    boards = np.tile(np.uint8([1, 1, 3, 4, 3, 4, 1, 2, 2, 0, 4, 3, 4, 3, 2, 1]), (9, 1))
    drawn = drawing.failures(boards * (boards == 4), boards, np.arange(9) < 2, sudoku(4))
    assert len(drawn) == drawing.DRAWN
    assert parts(drawn[0]) == ("113434122434321", [0, 1], "example 3: 2 clashing, 1 blank", 24)


def test_each_graph_has_its_own_edges():
    problem = all_different(3, 2, [(0, 1)])
    problem = dataclasses.replace(problem, groups=np.int32([[[0, 1]], [[1, 2]]]))
    boards = np.ones((2, 3), np.uint8)
    drawn = drawing.failures(0 * boards, boards, np.zeros(2, bool), problem)
    assert [parts(svg)[1] for svg in drawn] == [[0, 1], [1, 2]]
