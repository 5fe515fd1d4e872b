"""Training and scoring on puzzles that bring their own rules."""

import numpy as np
import pytest

from rmdc.data_gen import stated as families
from rmdc.data_gen.reading.stated import as_json
from rmdc.errors import InputError
from rmdc.experiments import evaluation
from rmdc.kernels import host
from rmdc.studies.sudoku import stated
from rmdc.studies.sudoku.settings import DataSettings
from rmdc.training import run
from rmdc.training import task as tasks
from tests.studies.sudoku.test_task import config_of

MIXTURE = "kenken:side=4-5 + sat:variables=8-12"


def file_of(path, name, count, start=0):
    found = families.instances(families.family_named(name), 0, "train", count, start)
    path.write_text("\n".join(map(as_json, found)))
    return str(path)


def data_of(held_out=(), **fields):
    return stated.StatedData(DataSettings(**fields), 0, 16, dict.fromkeys(held_out, 2))


def test_a_batch_has_every_family_and_whole_solutions():
    data = data_of(family=MIXTURE, train_size=6)
    batch = data.batch(3)
    assert host.check(
        batch.solutions, batch.puzzles, problem=data.problem.with_groups(batch.groups)
    ).all()
    assert set((batch.solutions.max(-1) > 2).tolist()) == {False, True}
    assert batch.sha256 == data_of(family=MIXTURE, train_size=6).batch(3).sha256
    assert batch.sha256 != data.batch(4).sha256


def test_an_unseen_family_is_scored_and_never_trained_on():
    data = data_of(["test"], family="sat:variables=8", unseen="queens:side=9", train_size=4)
    held_out = data.held_out("test")
    assert held_out.families == ["sat_variables_8"] * 2 + ["queens_side_9"] * 2
    assert data.problem.values == 2 and len(data.seen()) == 4
    assert not np.isin(held_out.origin.fingerprints, data.seen()).any()


def test_a_file_that_overlaps_the_held_out_one_is_refused_or_thinned(tmp_path):
    files = {
        "train_from": file_of(tmp_path / "train.jsonl", "kenken:side=4", 5),
        "test_from": file_of(tmp_path / "test.jsonl", "kenken:side=4", 4, start=3),
    }
    assert stated.describes(DataSettings(**files))
    with pytest.raises(InputError, match="2 of the 4 test puzzles are also in"):
        data_of(["test"], **files).batch(1)
    assert len(data_of(["test"], overlap="drop", **files).seen()) == 3


def test_a_training_puzzle_with_no_solution_is_named(tmp_path):
    path = tmp_path / "train.json"
    path.write_text(
        '{"name": "odd", "cells": 2, "values": 2, "rules": [{"sum": [0], "equals": 3}]}'
    )
    with pytest.raises(InputError, match=r"puzzle 1 \(odd\): found no valid solution"):
        data_of(train_from=str(path)).batch(1)


@pytest.mark.slow
def test_a_network_for_one_size_is_refused_before_it_is_trained():
    with pytest.raises(InputError, match="depend on the size of a board"):
        tasks.build(config_of("sudoku", data__family="sat", model__name="transformer"))


@pytest.mark.slow
def test_training_on_tables_beats_the_untrained_network_and_knows_its_data(tmp_path):
    config = config_of(
        "rules:smoke",
        steps=250,
        log_every=50,
        data__family="kenken:side=4",
        train__merit_weight=0.0,
        decoder__guess__merit=0.0,
        data__train_size=40,
        decoder__budget=32,
        eval__size=24,
        eval__hand_rule=False,
        eval__untrained_size=24,
    )
    report = run.run(config, tmp_path / "run")
    metrics = report["metrics"]["validation"]
    assert metrics["board_accuracy"]["low"] > metrics["untrained_board_accuracy"]["high"]
    file = file_of(tmp_path / "own.jsonl", "kenken:side=4", 5, start=38)
    scored = evaluation.evaluate(tmp_path / "run", {"eval.untrained_size": 0}, file)
    assert (report["data"]["validation"]["trained_on"], scored["data"][file]["trained_on"]) == (
        0,
        2,
    )
