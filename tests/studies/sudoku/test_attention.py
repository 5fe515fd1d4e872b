import json

import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.studies.sudoku import attention


def test_a_head_that_looks_along_its_row_is_measured_as_one():
    row = np.arange(81) // 9
    along, uniform = attention.table(np.array([(row[:, None] == row) / 9])).rows
    assert [each.value for each in along[1:]] == pytest.approx([1, 1 / 9, 1 / 3, 0])
    assert [each.value for each in uniform[1:]] == pytest.approx([*[1 / 9] * 3, 60 / 81])


@pytest.mark.slow
def test_the_shipped_transformer_has_a_head_for_each_kind_of_group(tmp_path, capsys):
    assert main(["attention", "--format=json", f"--plot={tmp_path}/heads.png"]) == 0
    heads = json.loads(capsys.readouterr().out)["rows"][:-1]
    for group in ("row", "column", "box"):
        assert max(head[group] for head in heads) > 0.5
    assert (tmp_path / "heads.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--weights=sudoku", "not those of a transformer"), ("--plot=a.gif", ".png")],
)
def test_other_weights_and_other_pictures_are_refused(flag, message, capsys):
    assert main(["attention", "--weights=sudoku", flag]) == 2
    assert message in capsys.readouterr().err
