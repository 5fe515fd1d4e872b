"""The repository's results/ folder can be checked as it is published."""

import json
import shutil
from pathlib import Path

import pytest

from rmdc.cli.main import main
from rmdc.experiments import gates
from tests.evidence import synthetic

RESULTS = Path(__file__).parents[2] / "results"
LEDGERS = sorted(path.parent for path in RESULTS.rglob("ledger.jsonl"))


@pytest.fixture
def run(capsys):
    def run(*args, code=0):
        assert main(list(map(str, args))) == code
        return capsys.readouterr()

    return run


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(RESULTS / "ruler/ruler_teach", tmp_path / "copy")


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("folder", LEDGERS, ids=lambda folder: folder.name)
def test_every_published_verdict_stands_and_follows_from_its_table(folder):
    entries = map(json.loads, (folder / "ledger.jsonl").read_text().splitlines())
    given = {entry["gate"]: entry["verdict"] for entry in entries if entry["kind"] == "verdict"}
    standings = gates.standings(folder)
    assert {each.gate: each.status for each in standings} == given
    for each in standings:
        count = len(each.table.rows)
        assert f"{count} of {count} estimates follow from runs.csv" in " ".join(each.table.notes)


def test_a_changed_figure_voids_its_gates_and_a_missing_one_is_named(copy, run):
    lines = (copy / "runs.csv").read_text().splitlines(keepends=True)
    replace(copy / "runs.csv", '"none",0,0.0,', '"none",0,0.001,')
    shown = run("gate", "show", f"--workdir={copy}").out
    assert "hand_teaches: VOID" in shown and "beats_one_step: PASS" in shown
    assert "Not checked: the reports" in shown
    (copy / "runs.csv").write_text("".join(line for line in lines if '"none"' not in line))
    assert "not checked: condition 1" in run("gate", "show", f"--workdir={copy}").out


def test_a_published_table_gives_the_means_of_its_runs(tmp_path, run):
    root = synthetic.sweep(tmp_path / "sweep", {"=a": 0.9, "control": 0.6})
    (tmp_path / "published").mkdir()
    run("compare", root, "--table=runs", "--metric=*", f"--output={tmp_path}/published/runs.csv")
    whole, published = (
        json.loads(run("compare", path, "--format=json").out)
        for path in (root, tmp_path / "published")
    )
    for ours, theirs in zip(published["rows"], whole["rows"], strict=True):
        assert all(ours[key] == theirs[key] for key in ("arm", "seeds", "mean", "difference"))
        assert ours["p"] is None
    assert "no ledger has them: the config and data of =a, control" in " ".join(published["notes"])


def test_compare_report_and_recovery_read_published_figures(tmp_path, run):
    shown = run("compare", RESULTS / "paper/transformer", "--reference=full").out
    assert "model.tied" in shown and "no per-example outcomes" in shown
    rows = json.loads(run("compare", RESULTS / "demo", "--format=json", "--table=costs").out)[
        "rows"
    ]
    assert [row["arm"] for row in rows] == ["demo", "demo/short"]
    teachers = RESULTS / "ruler/ruler_teach"
    shown = run("ruler", "recovery", teachers).out
    assert "1.072 [" in shown and "no seal was checked" in shown
    assert 'class="status PASS"' in run("report", teachers, "--output=-").out


def test_a_table_saved_by_a_spreadsheet_reads_the_same(copy, run):
    before = run("compare", copy).out
    text = (copy / "runs.csv").read_text().replace('"', "").replace("\n", "\r\n")
    (copy / "runs.csv").write_bytes(text.encode("utf-8-sig"))
    assert run("compare", copy).out == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"gold",1,', '"gold",one,', "line 3: seed must be a number, got 'one'"),
        ('"gold",1,', '"gold",1,7,', "line 3: expected"),
        ('"gold",1,', '"gold",0,', "given twice"),
        ('"arm"', '"name"', "is not a table of runs"),
    ],
)
def test_a_damaged_table_is_refused(copy, run, old, new, message):
    replace(copy / "runs.csv", old, new)
    assert message in run("compare", copy, code=2).err


def test_a_published_table_is_not_written_over(copy, run):
    before = (copy / "runs.csv").read_bytes()
    run("compare", copy, f"--output={copy}/runs.csv", code=2)
    run("ruler", "recovery", copy, f"--output={copy}/runs.csv", code=2)
    run("report", copy, "--output=-", f"--tables={copy}", code=2)
    assert (copy / "runs.csv").read_bytes() == before
