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
