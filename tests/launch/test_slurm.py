"""Submission against fakes. `test_real_slurm.py` runs the jobs."""

import pytest

from tests.launch.sweeps import AWKWARD, launch, program, written


@pytest.fixture
def tools(tmp_path, monkeypatch):
    tools = tmp_path / "bin"
    program(tools, "srun", "#!/bin/sh\nexit 1")
    program(tools, "sbatch", "#!/bin/sh\necho Submitted batch job 7")
    program(tools, "squeue", "#!/bin/sh\necho 7_0 PENDING")
    monkeypatch.setenv("PATH", str(tools))
    return tools


def test_one_array_is_submitted_and_queued_jobs_are_not_submitted_again(tools, tmp_path, capsys):
    config, root = written(tmp_path, {"a": {}, AWKWARD: {}}), tmp_path / "runs"
    flags = ["--on=slurm", "--slurm=gpus-per-node=1", "--slurm=exclusive", "--slurm=comment=$(x)"]
    code, output = launch(capsys, config, root, *flags)
    assert code == 0 and "Slurm job 7_0 is pending" in output
    script = (root / ".launch/slurm/7_submission.sh").read_text()
    for option in ("array=0-1%2", "gpus-per-node=1", "exclusive", "comment='$(x)'", "requeue"):
        assert f"#SBATCH --{option}\n" in script
    assert "pwned" not in script
    assert f"Would start: {AWKWARD}/seed-0\n" in launch(capsys, config, root, "--dry_run")[1]

    program(tools, "squeue", "#!/bin/sh\necho no controller >&2; exit 1")
    code, output = launch(capsys, config, root, *flags)
    assert code == 2 and "cannot tell which jobs are queued: no controller" in output


def test_srun_repeats_the_cpus_and_shows_each_task_its_nodes_gpus(tools, tmp_path, capsys):
    flags = ["--on=slurm", "--slurm=gpus-per-task=1", "--slurm=cpus-per-task=8"]
    assert launch(capsys, written(tmp_path, {"a": {}}), tmp_path / "runs", *flags)[0] == 0
    script = (tmp_path / "runs/.launch/slurm/7_submission.sh").read_text()
    assert " --cpus-per-task=8 --gpu-bind=none " in script.partition("\nsrun ")[2]


def test_a_refusal_is_passed_on(tools, tmp_path, capsys):
    config = written(tmp_path, {"a": {}})
    program(tools, "sbatch", "#!/bin/sh\necho invalid partition >&2; exit 1")
    code, output = launch(capsys, config, tmp_path / "runs", "--on=slurm")
    assert code == 2 and "Slurm refused the jobs: invalid partition" in output
    assert "would misread" in launch(capsys, config, tmp_path / "5%j", "--on=slurm")[1]
    (tools / "sbatch").unlink()
    assert "not on the PATH" in launch(capsys, config, tmp_path / "runs", "--on=slurm")[1]
