import logging

import jax
import numpy as np
import pytest

from rmdc.data_gen import canonical, generate
from rmdc.data_gen.reading import symbols
from rmdc.errors import InputError
from rmdc.studies.sudoku import data, sources
from rmdc.studies.sudoku.settings import DataSettings
from rmdc.training import config as configs
from rmdc.training import sharding

SIZE = 12


@pytest.fixture(scope="module")
def train():
    return generate.generate("sudoku", 0, "train", SIZE)


@pytest.fixture(scope="module")
def held_out():
    return generate.generate("sudoku", 0, "test", SIZE)


@pytest.fixture
def warnings(monkeypatch):
    said = []
    log = logging.getLogger(sources.__name__)
    monkeypatch.setattr(log, "warning", lambda text, *args: said.append(text % args))
    return said


def source(seed=0, **fields):
    fields = {"train_size": SIZE, "min_guesses": 0, "climb": 0, "augment": False, **fields}
    config = configs.overridden(configs.load("sudoku"), {f"data.{k}": v for k, v in fields.items()})
    return data.Data(DataSettings.read(config.data), seed, 4, {"test": SIZE}, steps=3)


def saved(path, boards):
    path.write_text("puzzle\n" + "".join(f"{symbols.to_text(board)}\n" for board in boards))
    return str(path)


def disguised(board):
    """Transposed, with two rows swapped and the digits reversed."""
    grid = board.reshape(9, 9).T[[1, 0, *range(2, 9)]]
    return np.where(grid, 10 - grid, 0).astype(np.uint8).ravel()


def test_a_file_trains_as_the_generated_set_that_it_holds(tmp_path, train):
    own, generated = source(train_from=saved(tmp_path / "train.csv", train.puzzles)), source()
    assert own.train_set.sha256 == generated.train_set.sha256 == train.sha256
    np.testing.assert_array_equal(own.batch(3).solutions, generated.batch(3).solutions)
    assert not np.array_equal(own.batch(3).puzzles, own.batch(4).puzzles)
    assert not np.array_equal(own.batch(3).puzzles, source(seed=1).batch(3).puzzles)
    assert own.has_one_solution


def test_the_processes_rows_make_up_one_processs_batch(monkeypatch):
    def stamped(key, _, *boards):  # Shows each row's key, and is far quicker to compile.
        return tuple(board + jax.random.key_data(key)[0] for board in boards)

    monkeypatch.setattr(data.symmetries, "augment", stamped)
    whole, parts = source(augment=True).batch(5), []
    for rows in (range(2), range(2, 4)):
        monkeypatch.setattr(sharding, "own_rows", lambda _, rows=rows: rows)
        parts.append(source(augment=True).batch(5))
    joined = jax.tree.map(lambda *halves: np.concatenate(halves), *parts)
    assert joined.sha256 == whole.sha256


def test_overlap_up_to_symmetry_is_refused_dropped_or_announced(
    tmp_path, train, held_out, warnings
):
    leaks = [disguised(held_out.puzzles[7]), held_out.puzzles[7], held_out.puzzles[2]]
    path = saved(tmp_path / "train.csv", [*train.puzzles, *leaks])
    with pytest.raises(InputError, match=r"2 of the 12 test puzzles .*train.csv.* line 15"):
        source(train_from=path).batch(1)
    assert source(train_from=path, overlap="drop").train_set.sha256 == train.sha256
    assert len(source(train_from=path, overlap="allow").train_set.puzzles) == SIZE + 3
    assert "Dropped 3" in warnings[1] and "not a held-out" in warnings[2]


def test_a_held_out_file_is_used_whole_and_checked_before_training(tmp_path, train, held_out):
    path = saved(tmp_path / "test.csv", held_out.puzzles)
    assert source(test_from=path).held_out("test").boards.tolist() == held_out.puzzles.tolist()
    saved(tmp_path / "test.csv", [disguised(train.puzzles[0])])
    with pytest.raises(InputError, match="also in the generated training set"):
        source(test_from=path).batch(1)
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        source(train_size=0, test_from=str(tmp_path / "absent.csv")).batch(1)


@pytest.mark.slow
def test_batches_made_afresh_are_fingerprinted_and_kept_from_a_test_file(tmp_path, monkeypatch):
    afresh = source(train_size=0, augment=True)
    boards = np.concatenate([afresh.batch(step).puzzles for step in (1, 2, 3, 4)])
    is_seen = np.isin(canonical.views(boards, afresh.family.problem), afresh.seen()).any(-1)
    assert is_seen.tolist() == [True] * 12 + [False] * 4
    with pytest.raises(InputError, match="2 of the 6 test puzzles are also in the batches"):
        source(train_size=0, test_from=saved(tmp_path / "test.csv", boards[10:])).seen()
    monkeypatch.setattr(data, "MOST_CELLS_AFRESH", 81 * 11)
    assert afresh.seen() is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("small.csv", "puzzle\n1..4.4....4.4..1\n", "data.family=sudoku4"),
        ("graph.col", "p edge 2 1\ne 1 2\n", "is one graph"),
    ],
)
def test_a_training_file_of_another_problem_names_the_field(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        source(train_from=str(tmp_path / name)).batch(1)


def test_training_puzzles_may_have_several_solutions_but_not_none(tmp_path, train):
    open_board = train.puzzles[0] * (np.arange(81) < 40).astype(np.uint8)
    assert not source(train_from=saved(tmp_path / "a.csv", [open_board])).has_one_solution
    path = saved(tmp_path / "b.csv", [train.puzzles[0], np.ones(81, np.uint8)])
    with pytest.raises(InputError, match=r"b\.csv, line 3: found no valid solution"):
        source(train_from=path).batch(1)
