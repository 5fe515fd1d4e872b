"""The script's own logic, with a `python` that starts nothing. No test here needs a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "launch" / "gpu_check.sh"


@pytest.fixture
def check(tmp_path):
    """Only the search for packages is real, and it sees those that `installed` names alone."""

    def check(*parts, installed=(), exit_code=0):
        for name in installed:
            (tmp_path / f"{name}.py").touch()
        python = tmp_path / "python"
        cases = f'-) exec "{sys.executable}" -S "$@";; -m) exit {exit_code};;'
        python.write_text(f"#!/bin/sh\ncase $1 in {cases} esac")
        python.chmod(0o755)
        environment = os.environ | {"PYTHON": str(python), "PYTHONPATH": str(tmp_path)}
        command = [SCRIPT, tmp_path / "out", *parts]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return check


def test_parts_whose_packages_are_missing_name_them_and_the_rest_run(check, tmp_path):
    done = check(installed=["jaxtyping", "absl"])
    assert done.returncode == 3
    lines = next(tmp_path.glob("out/*/summary.txt")).read_text().splitlines()
    assert lines[:2] == ["kernels: passed", "tests: skipped, since it needs pytest"]
    assert "orbax-checkpoint" in lines[-1] and "absl-py" not in lines[-1]


def test_a_failure_outranks_a_skip(check):
    done = check("kernels", "tests", installed=["jaxtyping"], exit_code=7)
    assert done.returncode == 1
    assert done.stdout.startswith("kernels: FAILED (exit 7)\ntests: skipped")


def test_an_unknown_part_is_refused(check):
    done = check("kernel")
    assert done.returncode == 2 and "The parts are" in done.stderr
