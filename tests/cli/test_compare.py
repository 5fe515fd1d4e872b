import csv
import json
import shutil

import numpy as np
import pytest

from rmdc.cli.main import main
from tests.evidence import synthetic
from tests.evidence.synthetic import config, right, write


@pytest.fixture
def sweep(tmp_path):
    return synthetic.sweep(tmp_path / "sweep", {"a": 0.9, "control": 0.6})


@pytest.fixture
def compare(capsys):
    def compare(*args, code=0):
        assert main(["compare", *map(str, args)]) == code
        return capsys.readouterr()

    return compare


def rows(output):
    return json.loads(output.out)["rows"]


def test_arms_are_pooled_and_paired_with_the_control(sweep, compare):
    a, control = rows(compare(sweep, "--format=json"))
    ours, theirs = (np.mean([right(share, seed) for seed in range(3)], 0) for share in (0.9, 0.6))
    assert (a["arm"], a["seeds"], a["mean"]) == ("a", 3, pytest.approx(ours.mean()))
    assert a["difference"] == pytest.approx((ours - theirs).mean())
    assert (a["higher on"], a["lower on"]) == ((ours > theirs).sum(), (ours < theirs).sum())
    assert a["difference low"] > 0 and a["p"] < 0.01
    assert control["difference"] is None
    assert rows(compare(sweep, "--format=json", "--reference=a"))[1]["difference"] < 0


def test_parameters_compute_and_every_differing_field_are_listed(sweep, tmp_path, compare):
    other = write(tmp_path / "other", config(7, width=60, data={"batch": 16}, new=None), right(0.5))
    found = rows(compare(sweep / "control", other, "--table=differences", "--format=json"))
    assert [list(row.values())[1:] for row in found] == [
        ["data.batch", "16", "8"],
        ["new", "null", "(absent)"],
        ["seed", "[7]", "[0, 1, 2]"],
    ]
    assert "control       1,234     30               3.5  Test CPU" in compare(sweep).out


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        (config(3, width=90, data={"batch": 16}), "d" * 64, "differ in data.batch (8 against 16)"),
        (config(3, width=90), "e" * 64, "differ in data_sha256.test"),
        (config(2, width=90), "d" * 64, "have the same seed"),
    ],
)
def test_only_seeds_are_pooled(sweep, compare, settings, data, message):
    write(sweep / "a/another", settings, right(0.9), data)
    assert message in compare(sweep, code=2).err


def test_scores_on_other_examples_get_no_difference(tmp_path, compare):
    runs = [write(tmp_path / name, config(), right(0.5), data=name) for name in "ab"]
    output = compare(*runs, "--format=json")
    assert [row["difference"] for row in rows(output)] == [None, None]
    assert "its examples are others" in output.err


def test_an_unfinished_run_is_named_and_an_altered_one_refused(sweep, compare):
    (sweep / "a/seed-1/SHA256SUMS").unlink()
    assert f"has no SHA256SUMS: {sweep}/a/seed-1" in compare(sweep).out
    synthetic.edit(sweep / "a/seed-0/report.json", lambda r: r.update(parameters=1), reseal=False)
    assert "seed-0/report.json is altered" in compare(sweep, code=2).err


def test_metrics_are_chosen_by_pattern(tmp_path, compare):
    run = write(tmp_path / "run", config(), right(0.5), cost=np.arange(200.0))
    assert [r["metric"] for r in rows(compare(run, "--metric=co*", "--format=json"))] == [
        "test.cost"
    ]
    assert "Did you mean test.cost?" in compare(run, "--metric=test.cots", code=2).err


def test_the_suffix_picks_the_format_and_a_name_stays_text(sweep, tmp_path, compare):
    shutil.move(sweep / "a", sweep / synthetic.HOSTILE)
    compare(sweep, f"--output={tmp_path}/table.csv")
    first = next(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert first["arm"] == "'" + synthetic.HOSTILE


def test_bad_usage(sweep, tmp_path, compare):
    (tmp_path / "empty").mkdir()
    assert "holds no runs" in compare(tmp_path / "empty", code=2).err
    assert "is not a folder" in compare(tmp_path / "absent", code=2).err
    assert "given twice" in compare(sweep, sweep / "a", code=2).err
    assert "no arm is named 'b'" in compare(sweep, "--reference=b", code=2).err
    assert "sealed run" in compare(sweep, f"--output={sweep}/a/seed-0/report.json", code=2).err


def test_a_grid_has_a_column_for_each_field_and_is_chosen_on_validation(tmp_path, compare):
    root = synthetic.grid(tmp_path)
    results = rows(compare(root, "--format=json"))
    assert [(row["model.width"], row["rate"]) for row in results] == [
        (width, rate) for width in (16, 32) for rate in (0.01, 0.1)
    ]
    arms = rows(compare(root, "--format=json", "--table=arms"))
    assert [(row["model.width"], row["rate"]) for row in arms if row["choice"]] == [(32, 0.01)]
    (best,) = rows(compare(root, "--format=json", "--table=best"))
    assert best.items() <= results[2].items()
    assert best["mean"] < results[3]["mean"]
    assert "Test figures of 32-0.01, the highest in validation.accuracy" in compare(root).out
    assert "of 16-0.01, the lowest in validation.loss" in compare(root, "--minimise=loss").out


def test_no_arm_is_chosen_on_test_data_or_on_unlike_examples(tmp_path, sweep, compare):
    root = synthetic.grid(tmp_path / "grid", seeds=[0])
    assert "use validation" in compare(root, "--maximise=test.accuracy", code=2).err
    assert "not both" in compare(root, "--maximise=accuracy", "--minimise=loss", code=2).err
    synthetic.amend(root / "16-0.1/seed-0", data_sha256={"test": "d" * 64, "validation": "other"})
    assert "on different examples" in compare(root, "--maximise=accuracy", code=2).err
    assert "No arm is picked" in compare(root).out
    assert "Test figures" not in compare(sweep).out


def test_flops_are_costs_where_a_report_has_them(sweep, compare):
    for seed in range(3):
        synthetic.amend(sweep / f"a/seed-{seed}", flops={"example": 100 + seed, "training": 7e12})
    a, control = rows(compare(sweep, "--table=costs", "--format=json"))
    assert (a["FLOPs an example"], a["FLOPs of training"]) == (101, 7e12)
    assert control["FLOPs an example"] is None
    assert "FLOPs an evaluation" not in a


@pytest.mark.parametrize(
    ("count", "shown"),
    [(50, "50 of 200 trained on"), (None, "not checked against the training data"), (0, None)],
)
def test_examples_that_were_trained_on_or_unchecked_are_marked(sweep, compare, count, shown):
    about = {"source": "test.csv", "examples": 200, "trained_on": count}
    synthetic.amend(sweep / "a/seed-1", data={"test": about})
    assert [row.get("examples") for row in rows(compare(sweep, "--format=json"))] == [shown, None]
    assert (f"The test examples of a: {shown}." in compare(sweep).out) == bool(shown)
