import pytest

from rmdc.cli.main import main
from tests import toy


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--workdir="], "needs --config and --workdir"),
        (["--steps=3"], "--config.FIELD"),
        (["stray"], "flags only"),
        (["--config.task=no.such:task"], "cannot import the task"),
        (["--processes=2"], "go with --coordinator"),
        (["--coordinator=127.0.0.1"], "HOST:PORT"),
        (["--coordinator=127.0.0.1:9", "--processes=2", "--process=2"], "from 0 to N - 1"),
    ],
)
def test_bad_usage_makes_no_folder(tmp_path, capsys, flags, message):
    assert main(["train", f"--config={toy.__file__}", f"--workdir={tmp_path}/run", *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
