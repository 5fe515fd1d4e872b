import datetime
import json
import shutil
import signal
import subprocess

import numpy as np
import orbax.checkpoint as ocp
import pytest
from tensorboardX.proto import event_pb2

from rmdc.errors import InputError
from rmdc.evidence import checksums, outcomes
from rmdc.training import run as runs
from rmdc.training import stopping, weights, workdir
from rmdc.training.loop import DivergedError
from tests.training import tasks


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    return folder, runs.run(tasks.config(), folder)


@pytest.fixture(scope="module")
def crashed_once(tmp_path_factory):
    """Checkpoints at 10 and 20, and a log that goes on to step 25."""
    folder = tmp_path_factory.mktemp("crashed")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match="crash"):
        patch.setenv("TOY_CRASH_AT", "27")
        runs.run(tasks.config(**OFTEN), folder)
    return folder


OFTEN = dict(checkpoint_every=10, log_every=5)


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken[0], tmp_path / "run")


@pytest.fixture
def crashed(crashed_once, tmp_path):
    return shutil.copytree(crashed_once, tmp_path / "run")


def records(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def events(folder):
    (path,) = (folder / "tensorboard").glob("*tfevents*")
    content = path.read_bytes()
    while content:
        length = int.from_bytes(content[:8], "little")
        yield event_pb2.Event.FromString(content[12 : 12 + length])
        content = content[16 + length :]


def test_a_run_learns_and_is_sealed(unbroken):
    folder, report = unbroken
    assert records(folder)[-1]["loss"] < records(folder)[0]["loss"] / 2
    assert report == json.loads((folder / "report.json").read_text())
    assert report["weights_sha256"] == weights.read(folder).sha256
    right = outcomes.read(folder / outcomes.FILE_NAME).values["test.accuracy"]
    assert right.mean() == report["metrics"]["test"]["accuracy"]["value"] > 0.7
    assert report["started"] == json.loads((folder / "config.json").read_text())["started"]
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(report["started"])
    assert age > datetime.timedelta(0)
    if shutil.which("sha256sum"):
        subprocess.run(["sha256sum", "-c", "--quiet", "SHA256SUMS"], cwd=folder, check=True)


def test_plain_orbax_reads_a_checkpoint(unbroken):
    checkpoint = unbroken[0] / "checkpoints/40"
    stored = ocp.StandardCheckpointer().restore(checkpoint / "default")
    assert weights.Weights(stored["params"], {}).sha256 == unbroken[1]["weights_sha256"]
    assert weights.read(checkpoint).sha256 == unbroken[1]["weights_sha256"]


def test_a_finished_run_is_left_alone(unbroken, finished):
    before = contents(finished)
    assert runs.run(tasks.config(), finished) == unbroken[1]
    assert contents(finished) == before


@pytest.mark.parametrize("steps", [40, 60])
def test_a_flipped_byte_in_any_file_is_refused_and_never_resealed(finished, steps):
    for path, content in contents(finished).items():
        middle = len(content) // 2
        path.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
        before = contents(finished)
        with pytest.raises(InputError, match=path.name):
            runs.run(tasks.config(steps=steps), finished)
        assert contents(finished) == before
        path.write_bytes(content)


def test_removing_the_seal_launders_nothing(unbroken, finished):
    (finished / "SHA256SUMS").unlink()
    for name in ("metrics.jsonl", "report.json", "weights.safetensors", outcomes.FILE_NAME):
        (finished / name).write_text("forged")
    about = json.loads((finished / "config.json").read_text())
    (finished / "config.json").write_text(json.dumps(about | {"started": "2999-01-01"}))
    report = runs.run(tasks.config(), finished)
    for field in ("started", "metrics", "weights_sha256", "train_seconds"):
        assert report[field] == unbroken[1][field]
    for name in ("config.json", "metrics.jsonl", "weights.safetensors", outcomes.FILE_NAME):
        assert (finished / name).read_bytes() == (unbroken[0] / name).read_bytes()


def test_a_resumed_run_is_the_unbroken_one(unbroken, crashed):
    started = json.loads((crashed / "config.json").read_text())["started"]
    seen = []
    report = runs.run(tasks.config(**OFTEN), crashed, seen.append)
    assert report["weights_sha256"] == unbroken[1]["weights_sha256"]
    assert report["started"] == started and "extended" not in report
    assert [record["step"] for record in seen] == [25, 30, 35, 40]
    assert [record["step"] for record in records(crashed)] == list(range(5, 41, 5))
    assert workdir.at(crashed).saved_steps() == [30, 40]
    version, *logged = events(crashed)
    assert version.file_version == "brain.Event:2"
    for event, record in zip(logged, records(crashed), strict=True):
        values = {value.tag: value.simple_value for value in event.summary.value}
        assert (event.step, values["train/loss"]) == (record["step"], np.float32(record["loss"]))


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_saves_that_very_step(tmp_path, monkeypatch, request, name):
    monkeypatch.setenv(f"TOY_{name}_AT", "7")
    handler = signal.default_int_handler  # A shell's background job would ignore SIGINT.
    before = signal.signal(signal.Signals[name], handler)
    request.addfinalizer(lambda: signal.signal(signal.Signals[name], before))
    with pytest.raises(stopping.Stopped) as stopped:
        runs.run(tasks.config(), tmp_path)
    assert stopped.value.code == 128 + signal.Signals[name]
    assert workdir.at(tmp_path).saved_steps() == [7]
    assert signal.getsignal(signal.Signals[name]) == handler


@pytest.mark.slow
def test_any_carry_resumes_and_an_undefined_metric_is_null(tmp_path, monkeypatch):
    config = tasks.config("awkward", steps=6, checkpoint_every=3)
    whole = runs.run(config, tmp_path)
    assert [record["undefined"] for record in records(tmp_path)] == [None, None]
    (tmp_path / "SHA256SUMS").unlink()
    shutil.rmtree(tmp_path / "checkpoints/6")
    assert runs.run(config, tmp_path)["weights_sha256"] == whole["weights_sha256"]


def test_a_truncated_checkpoint_is_named_and_the_one_before_it_serves(unbroken, crashed):
    newest = crashed / "checkpoints/20"
    victim = next(newest.glob("default/*/d/*"))
    victim.write_bytes(victim.read_bytes()[:10])
    before = contents(crashed)
    with pytest.raises(InputError, match=f"(?s){victim.name}.*Remove {newest} .* after step 10"):
        runs.run(tasks.config(**OFTEN), crashed)
    assert contents(crashed) == before
    shutil.rmtree(newest)
    report = runs.run(tasks.config(**OFTEN), crashed)
    assert report["weights_sha256"] == unbroken[1]["weights_sha256"]


@pytest.mark.parametrize("variable", ["TOY_SHA256", "TOY_FLIP_LABELS"])
def test_changed_training_data_is_refused(crashed, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    before = contents(crashed)
    with pytest.raises(InputError, match="training data has changed"):
        runs.run(tasks.config(**OFTEN), crashed)
    assert contents(crashed) == before


def test_a_changed_model_is_refused(crashed, monkeypatch):
    monkeypatch.setattr(tasks, "steered", tasks.toy.build)
    monkeypatch.setattr(tasks.toy, "FEATURES", 5)
    monkeypatch.setattr("rmdc.training.loop._exact_sha256", lambda _: data["first_batch_sha256"])
    data = json.loads((crashed / "config.json").read_text())["data"]
    with pytest.raises(InputError, match=r"cannot restore .*20"):
        runs.run(tasks.config(**OFTEN), crashed)


@pytest.mark.parametrize("change", [{"seed": 1}, {"steps": 30}, {"optimiser.clip_norm": 2.0}])
def test_another_config_is_refused_by_field(finished, change):
    with pytest.raises(InputError, match=f"{next(iter(change))}: .* there"):
        runs.run(tasks.config(**change), finished)
    assert not checksums.faults(finished)


def test_more_steps_extend_a_run_and_the_report_says_so(unbroken, finished):
    report = runs.run(tasks.config(steps=50), finished)
    assert report["extended"] == [{"at_step": 40, "from_steps": 40}]
    assert report["started"] == unbroken[1]["started"]
    assert records(finished)[:-1] == records(unbroken[0])
    assert not checksums.faults(finished)


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(crashed, monkeypatch):
    monkeypatch.setenv("TOY_NAN_AT", "28")
    with pytest.raises(DivergedError, match=r"at step 28.*step 20 is kept"):
        runs.run(tasks.config(**OFTEN), crashed)
    assert workdir.at(crashed).saved_steps() == [10, 20]
    assert np.isfinite(weights.read(crashed / "checkpoints/20").params["linear"]["weight"]).all()
    assert not (crashed / "weights.safetensors").exists()


def test_a_refused_config_does_not_claim_the_folder(tmp_path):
    with pytest.raises(InputError, match="nested dictionaries"):
        runs.run(tasks.config("with_list_params"), tmp_path)
    assert runs.run(tasks.config(steps=0), tmp_path)["train_seconds"] == 0


def test_someone_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "report.json").write_text("mine")
    with pytest.raises(InputError, match=r"no config\.json"):
        runs.run(tasks.config(), tmp_path)
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="not written by rmdc"):
        runs.run(tasks.config(), tmp_path)
    assert (tmp_path / "report.json").read_text() == "mine"
    with pytest.raises(InputError, match="neither a path"):
        runs.run(tasks.config(), "bucket://runs")
