import shutil
import types

import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.evidence import checksums, outcomes, runs, statistics
from rmdc.evidence.report import Evaluation
from rmdc.experiments import audit as audits
from rmdc.training import weights
from tests import toy
from tests.evidence.synthetic import edit


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit") / "run"
    assert main(["train", f"--config={toy.__file__}", f"--workdir={folder}"]) == 0
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


@pytest.fixture
def audit(run, capsys):
    def audit(*flags, code=1):
        capsys.readouterr()
        assert main(["audit", str(run), *flags]) == code
        return capsys.readouterr().out

    return audit


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.slow
def test_a_sound_run_passes_and_is_left_as_it_was(run, audit):
    before = contents(run)
    assert audit(code=0) == f"ok     {run}: whole, consistent and replayed\n"
    assert contents(run) == before


def test_a_flipped_byte_in_any_file_or_its_loss_is_caught(run, audit):
    random = np.random.default_rng(0)
    for path, whole in contents(run).items():
        for at in (0, random.integers(len(whole)), len(whole) - 1):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
            text = audit()
            assert str(path) in text or checksums.FILE_NAME in text
        path.unlink()
        assert f"{path} is missing" in audit()
        path.write_bytes(whole)
    audit(code=0)


@pytest.mark.parametrize("name", runs.REQUIRED)
def test_a_new_seal_does_not_hide_a_loss(run, audit, name):
    (run / name).unlink()
    checksums.seal(run)
    assert f"{name} is missing" in audit()


def accuracy(report):
    return report["metrics"]["test"]["accuracy"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("report.json", lambda r: accuracy(r).update(value=0.1), "with outcomes.safetensors"),
        ("report.json", lambda r: accuracy(r).update(low=0.999), "has low 0.999, and replays as"),
        ("report.json", lambda r: r["metrics"]["test"].update(f1=accuracy(r)), "only the report"),
        ("report.json", lambda r: r["data_sha256"].update(test="0"), "other test data"),
        ("report.json", lambda r: r.update(parameters=1), "not the weights that were evaluated"),
        ("report.json", lambda r: r.pop("config"), "malformed"),
        ("config.json", lambda c: c["config"].update(seed=5), "with config.json: seed"),
        ("config.json", lambda c: c.update(started="2000-01-01"), "when the run started"),
    ],
)
def test_a_new_seal_does_not_hide_an_edit(run, audit, name, change, message):
    edit(run / name, change)
    assert message in audit()


def test_only_a_replay_catches_other_weights_under_a_matching_hash(run, audit):
    params, config = weights.read(run).params, weights.read(run).config
    params["linear"]["weight"] = -params["linear"]["weight"]
    other = weights.Weights(params, config)
    (run / weights.FILE_NAME).write_bytes(weights.to_bytes(other))
    edit(run / "report.json", lambda report: report.update(weights_sha256=other.sha256))
    audit("--noreplay", code=0)
    assert "test.accuracy has value" in audit()
    audit("--tolerance=1", code=0)


def test_outcomes_must_replay_example_by_example(run, audit):
    values = outcomes.read(run / outcomes.FILE_NAME).values["test.accuracy"]
    moved = {"test": Evaluation({}, "", {"accuracy": np.roll(values, 1)})}
    (run / outcomes.FILE_NAME).write_bytes(outcomes.to_bytes(moved))
    checksums.seal(run)
    assert "the outcomes of test.accuracy do not replay" in audit()


def test_an_accelerators_run_is_held_to_its_intervals(run, audit):
    values = outcomes.read(run / outcomes.FILE_NAME).values["test.accuracy"]

    def claim(values):
        estimates = statistics.of_outcomes({"accuracy": values})
        found = {"test": Evaluation(estimates, "", {"accuracy": values})}
        (run / outcomes.FILE_NAME).write_bytes(outcomes.to_bytes(found))
        edit(run / "report.json", lambda r: accuracy(r).update(estimates["accuracy"]._asdict()))

    claim(values ^ (np.arange(len(values)) == 0))
    assert "test.accuracy has value" in audit()
    edit(run / "report.json", lambda report: report["hardware"].update(device="NVIDIA H100"))
    assert audit(code=0).endswith("replayed within its intervals\n")
    claim(~values)
    assert "test.accuracy has value" in audit()


@pytest.mark.parametrize(("device", "dtype"), [("cpu", "float32"), ("TPU v4", "bfloat16")])
def test_a_replay_has_the_precision_of_the_run(device, dtype):
    report = runs.Run(weights.located(weights.SHIPPED).parent).report
    assert report["config"]["model"]["dtype"] == "auto"
    run = types.SimpleNamespace(report=report | {"hardware": {"device": device}})
    assert audits._as_evaluated(run).model.dtype == dtype


def test_one_bad_run_or_ledger_does_not_hide_the_rest(run, capsys):
    (shutil.copytree(run, run.with_name("bad")) / "metrics.jsonl").write_text("")
    (run.parent / "ledger.jsonl").write_text("{}\n")
    assert main(["audit", str(run.parent)]) == 1
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [
        *("FAILED", "FAILED", "ok")
    ]
