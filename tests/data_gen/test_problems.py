import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from rmdc.data_gen import problems
from rmdc.data_gen.problems import graphs_named, jigsaw, problem_named
from rmdc.errors import InputError
from rmdc.kernels.problem import SUDOKU, boxes


@pytest.mark.parametrize(
    ("name", "cells", "values", "groups"),
    [
        ("sudoku", 81, 9, 27),
        ("Sudoku6", 36, 6, 18),
        ("sudoku25", 625, 25, 75),
        ("diagonal", 81, 9, 29),
        ("jigsaw", 81, 9, 27),
        ("latin", 81, 9, 18),
        ("latin7", 49, 7, 14),
        ("colouring", 40, 4, 160),
        ("coloring:nodes=60, colors=3", 60, 3, 135),
    ],
)
def test_names(name, cells, values, groups):
    problem = problem_named(name)
    assert (problem.cells, problem.values, len(problem.groups)) == (cells, values, groups)
    assert problem.is_sudoku9 == (name == "sudoku")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("suduko", "Did you mean sudoku"),
        ("", "Choose from"),
        ("sudoku7", "does not divide into boxes"),
        ("latin33", "2 to 32"),
        ("jigsaw16", "no problem"),
        ("colouring:size=3", "got 'size=3'"),
        ("colouring:nodes=4,colours=2,edges=5", "edges must be from 1 to 4"),
        ("colouring:nodes=100000", "nodes must be from 2 to 1000"),
        ("no_such_module:PROBLEM", "cannot import"),
        ("numpy:pi", "is a float"),
    ],
)
def test_a_bad_name_says_why(name, message):
    with pytest.raises(InputError, match=message):
        problem_named(name)


def test_an_import_path():
    assert problem_named("rmdc.kernels.problem:SUDOKU") is SUDOKU
    assert graphs_named("colouring:MY_PROBLEM") is None


def test_the_jigsaw_has_connected_regions_and_none_is_a_box():
    for region in problem_named("jigsaw").groups[18:].tolist():
        assert region not in boxes(9)
        assert ndimage.label(np.isin(np.arange(81), region).reshape(9, 9))[1] == 1


def test_a_region_map_is_text_or_an_array():
    array = np.array([[7, 7, 7, 1], [0, 7, 1, 1], [0, 0, 3, 1], [0, 3, 3, 3]])
    assert jigsaw(array).groups.tolist() == jigsaw("AAAB CABB CCDB CDDD").groups.tolist()
    assert jigsaw(array).groups[8].tolist() == [0, 1, 2, 5]
    with pytest.raises(InputError, match="region 'A' has 5 cells"):
        jigsaw("AAAA CABB CCDB CDDD")
    with pytest.raises(InputError, match="square number"):
        jigsaw("AAB")


def test_names_need_no_jax():
    code = f"import sys, {problems.__name__} as p; p.problem_named('jigsaw'); print(*sys.modules)"
    assert "jax" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
