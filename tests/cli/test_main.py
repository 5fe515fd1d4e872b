import signal
import subprocess
import sys

import pytest

from rmdc.cli.main import COMMANDS, main
from tests.data_gen.reading.samples import line, solved

RMDC = [sys.executable, "-m", "rmdc"]


def imported_by(*args):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *args], capture_output=True, text=True
    )
    return run.returncode, {row.rpartition("|")[2].strip() for row in run.stderr.splitlines()}


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["--help"], 0),
        (["--version"], 0),
        (["solve", "short"], 2),
        (["solve", line(solved()), "--solver=exact"], 0),
        (["solve", "p cnf 2100 1\n1 0\n", "--solver=exact"], 0),  # It reaches clause learning.
    ],
    ids=str,
)
def test_these_never_import_jax(args, code):
    returned, modules = imported_by("-m", "rmdc", *args)
    assert returned == code
    assert "absl.flags" in modules and "jax" not in modules


def test_no_commands_help_or_usage_error_imports_jax():
    program = f"""
from rmdc.cli.main import main
for command in {[*COMMANDS]}:
    assert (main([command, "--help"]), main([command, "--no_such_flag"])) == (0, 2), command
"""
    returned, modules = imported_by("-c", program)
    assert returned == 0 and "absl.flags" in modules and "jax" not in modules


def test_importing_the_package_is_light():
    _, modules = imported_by("-c", "import rmdc")
    assert "rmdc" in modules and "numpy" not in modules


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Usage: rmdc COMMAND"),
        (["slove"], "Did you mean solve?"),
        (["solve", "--solvr=exact"], "Did you mean --solver?"),
        (["solve", "--solver=quick"], "auto|model|guided|exact"),
        (["solve", "--budget=many"], "--budget=many"),
        (["solve"], "needs a file"),
    ],
)
def test_usage_errors(capsys, args, message):
    assert main(args) == 2
    out, err = capsys.readouterr()
    assert not out and message in err


@pytest.mark.parametrize("ending", ["closed pipe", "interrupt"])
def test_an_early_end_is_quiet(tmp_path, ending):
    path = tmp_path / "many.txt"
    path.write_text((line(solved()) + "\n") * 20_000)
    # A test run in the background would pass on that it ignores Ctrl-C.
    program = (
        "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "runpy.run_module('rmdc', run_name='__main__')"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, "solve", path, "--solver=exact"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == (130 if ending == "interrupt" else 141)
