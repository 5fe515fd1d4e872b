"""A wrong argument of the Python API gives an `InputError`, and no caller spoils the next."""

import numpy as np
import pytest

import rmdc
from rmdc import kernels
from rmdc.kernels import host

PUZZLE, SMALL = "1..4.4..2..3..1.", kernels.sudoku(4)
BOARDS = rmdc.read(PUZZLE)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rmdc.solve("a\0b"),
        lambda: rmdc.solve(PUZZLE, seed=np.ones(2)),
        lambda: rmdc.solve(PUZZLE, problem=SMALL.with_groups(np.stack([SMALL.groups] * 3))),
        lambda: rmdc.load("x" * 5000),
        lambda: rmdc.load().unroll(BOARDS, steps=-1),
        lambda: rmdc.load().unroll([[1, 2], [3]]),
        lambda: rmdc.load().decode(BOARDS[0], SMALL),
        lambda: rmdc.load().decode(BOARDS + 9, SMALL),
        lambda: rmdc.load().decode(BOARDS, SMALL, seed=-1),
        lambda: rmdc.evaluate(files=[5]),
        lambda: rmdc.evaluate(files="a.csv", rules={"colors": 3}),
        lambda: rmdc.evaluate(overrides={5: 1}),
        lambda: kernels.solve(BOARDS, problem="sudoku4"),
        lambda: kernels.fill([0, 1], problem=4),
        lambda: host.check(BOARDS, problem=4),
    ],
)
def test_a_wrong_argument_is_an_input_error(call):
    with pytest.raises(rmdc.InputError):
        call()


def test_editing_a_loaded_model_leaves_the_next_one_whole():
    model = rmdc.load()
    model.params.clear()
    model.config["decoder"]["budget"] = 0
    assert rmdc.load().params and rmdc.load().config["decoder"]["budget"]
