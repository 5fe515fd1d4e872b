"""Puzzles that were trained on are found, whatever their source, and the report says so."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import rmdc
from rmdc.cli.main import main
from rmdc.data_gen import canonical, families
from rmdc.data_gen.generate import generate
from rmdc.data_gen.reading import symbols
from rmdc.kernels import sudoku
from rmdc.training import weights
from tests.data_gen.test_canonical import image
from tests.test_stored_runs import ARCHIVE

pytestmark = pytest.mark.slow

TINY = [
    "--config=sudoku:smoke",
    "--config.data.family=sudoku6",
    "--config.steps=1",
    "--config.train.merit_weight=0",
    "--config.eval.hand_rule=false",
]


def saved(path, boards):
    Path(path).write_text("".join(f"{symbols.to_text(board)}\n" for board in boards))
    return str(path)


def found(source, file):
    return rmdc.evaluate(source, files=[file])["data"][file]


@pytest.fixture(scope="module")
def puzzles():
    """The run's training set, and puzzles that it never saw."""
    return generate("sudoku6", 0, "train", 64).puzzles, generate("sudoku6", 0, "test", 16).puzzles


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaks") / "run"
    assert main(["train", *TINY, f"--workdir={folder}"]) == 0
    return folder


def test_what_generate_gives_by_default_is_not_passed_off_as_new(run, tmp_path, capsys):
    fresh = tmp_path / "fresh.csv"
    assert main(["generate", "sudoku6", "--count=64", f"--output={fresh}"]) == 0
    assert main(["eval", f"--workdir={run}", f"--data={fresh}"]) == 0
    assert "NOT HELD OUT: 64 of the 64" in capsys.readouterr().out
    for _ in range(2):  # The second time, from the cache.
        table = tmp_path / "table.csv"
        assert main(["eval", f"--workdir={run}", f"--data={fresh}", f"--output={table}"]) == 0
        assert "64 of the 64" in capsys.readouterr().err
        assert table.read_text().splitlines()[1].endswith(",64")
    assert json.loads((run / "report.json").read_text())["data"]["validation"]["trained_on"] == 0


def test_a_bare_weights_file_knows_images_of_its_puzzles(run, puzzles, tmp_path, capsys):
    rng, (train, new) = np.random.default_rng(0), puzzles
    boards = [*(image(board, rng) for board in train[:5]), *new]
    bare, file = shutil.copy(run / "weights.safetensors", tmp_path), saved(tmp_path / "a", boards)
    about = found(bare, file)
    assert (about["trained_on"], about["others"]["board_accuracy"]["n"]) == (5, 16)

    answers = tmp_path / "answers.csv"
    assert main(["solve", file, "--solver=exact", f"--output={answers}"]) == 0
    assert (
        main(["score", str(answers), "--column=solution", f"--train={bare}", "--format=csv"]) == 0
    )
    assert '"in_train_up_to_symmetry",5,21' in capsys.readouterr().out


def test_no_file_is_trusted_by_its_name_and_fine_tuning_remembers(run, puzzles, tmp_path):
    train, new = puzzles
    own = saved(tmp_path / "train.txt", new[:7])
    flags = [f"--config.data.train_from={own}", f"--config.start_from={run}"]
    assert main(["train", *TINY, *flags, f"--workdir={tmp_path}/tuned"]) == 0
    saved(own, new[7:])
    assert found(tmp_path / "tuned", own)["trained_on"] == 0
    both = saved(tmp_path / "both.txt", [*new[:7], *train[:2]])
    assert found(tmp_path / "tuned", both)["trained_on"] == 9


def test_the_shipped_weights_know_their_generated_puzzles():
    boards = generate("sudoku", 0, "train", 3, start=2998, min_guesses=10).puzzles
    turned = boards.reshape(3, 9, 9).mT.reshape(3, 81)
    is_seen = np.isin(canonical.views(turned, sudoku()), weights.read("shipped").seen).any(-1)
    assert is_seen.tolist() == [True, True, False]


def test_weights_of_format_1_are_checked_only_if_their_set_can_be_made_again(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    old = tmp_path / "sudoku/finished"
    data = weights.read(old).config["data"]
    family = families.family(data["family"]).split_by_solution
    boards = generate(family, 0, "train", data["train_size"], min_guesses=data["min_guesses"])
    file = saved(tmp_path / "train.txt", boards.puzzles[:3])
    assert found(old, file)["trained_on"] == 3
    assert found(shutil.copy(old / "weights.safetensors", tmp_path), file)["trained_on"] is None


def test_4x4_boards_are_not_called_held_out(tmp_path, capsys):
    small = ["--config.data.family=sudoku4", "--config.steps=0"]
    assert main(["train", *TINY, *small, f"--workdir={tmp_path}"]) == 0
    assert "NOT HELD OUT" in capsys.readouterr().out
    assert not families.family("sudoku4").holds_out and families.family("sudoku6").holds_out


def test_6x6_splits_share_no_puzzle_up_to_symmetry():
    def shared(family):
        train = generate(family, 1, "train", 4000).puzzles
        test = generate(family, 1, "test", 1000).puzzles
        return canonical.overlap(test, [(train, np.arange(1, 4001))], sudoku(6)).lines.astype(bool)

    family = families.family("sudoku6")
    assert not shared(family).any() and shared(family.split_by_solution).any()


def test_a_size_given_with_a_file_samples_it(run, puzzles, tmp_path):
    file = saved(tmp_path / "a", puzzles[0])
    report = rmdc.evaluate(run, {"eval.size": "10"}, [file])
    assert report["metrics"][file]["board_accuracy"]["n"] == 10
