import json
import re

import pytest

from rmdc.cli.main import main
from tests import toy
from tests.training.processes import Process


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--workdir="], "needs --config and --workdir"),
        (["--steps=3"], "--config.FIELD"),
        (["stray"], "flags only"),
        (["--config.task=no.such:task"], "cannot import the task"),
        (["--devices=2"], "goes with --dry_run"),
        (["--dry_run", "--config.steps=-1"], "from 0"),
        (["--dry_run", "--config.start_from=nowhere"], "no weights"),
        (["--dry_run", "--coordinator=auto"], "give --devices"),
        (["--processes=2"], "go with --coordinator"),
        (["--coordinator=127.0.0.1"], "HOST:PORT"),
        (["--coordinator=127.0.0.1:9", "--processes=2", "--process=2"], "from 0 to N - 1"),
    ],
)
def test_bad_usage_makes_no_folder(tmp_path, capsys, flags, message):
    assert main(["train", f"--config={toy.__file__}", f"--workdir={tmp_path}/run", *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_dry_run_foretells_the_report_and_writes_nothing(tmp_path, capsys):
    train = ["train", f"--config={toy.__file__}", f"--workdir={tmp_path}/run"]
    assert main([*train, "--dry_run"]) == 0
    foretold = capsys.readouterr().out
    assert not (tmp_path / "run").exists()
    assert main(train) == 0
    report = json.loads((tmp_path / "run/report.json").read_text())
    assert f"parameters  {report['parameters']}\n" in foretold
    assert f"{report['flops']['training']:.3g} in all" in foretold

    assert main([*train, "--dry_run", "--config.steps=50"]) == 0
    assert "50, of which 40 saved" in capsys.readouterr().out
    assert main([*train, "--dry_run", "--config.seed=1"]) == 2


@pytest.mark.slow
def test_a_dry_run_gives_each_device_its_share_of_the_memory(tmp_path):
    def sized(devices):
        flags = [f"--config={toy.__file__}", f"--config.data.batch_size={2**20}", "--dry_run"]
        process = Process(tmp_path / "log", "train", *flags, f"--devices={devices}")
        return process.wait(), process.output

    # A row has four floats in the batch and four in the carry, and a label of at most four bytes.
    inputs = float(re.search(r"inputs (\S+) MiB", sized(4)[1])[1])
    assert 32 / 4 <= inputs <= 36 / 4
    code, output = sized(3)
    assert code == 2 and "does not divide among 3" in output
