"""Runs a config's sweep, arms by seeds, into WORKDIR/ARM/seed-N. Again, it does what is missing.

Usage: rmdc launch --config=FILE[:VARIANT] --workdir=DIR [FLAGS] [--config.FIELD=VALUE ...]

  rmdc launch --config=my_sweep.py --workdir=runs/sweep --jobs=2
  rmdc launch --config=my_sweep.py --workdir=runs/sweep --status
  rmdc launch --config=my_sweep.py --workdir=runs/sweep --on=slurm --slurm=partition=gpu
  rmdc launch --config=my_sweep.py --workdir=gs://b/sweep --on=tpu --tpu=NAME --zone=ZONE --dry_run

It exits with 1 if a run has failed or was refused.
"""

import collections
import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from rmdc import storage
from rmdc.cli.flags import Flags
from rmdc.errors import InputError
from rmdc.launch import jobs as sweep_jobs
from rmdc.launch import local, slurm, tpu
from rmdc.launch.jobs import Job, Status
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import sweep, workdir
from rmdc.training.settings import declared_for

TAKES_UNKNOWN_FLAGS = True
_FLAGS_OF = {"local": ["jobs"], "slurm": ["slurm"], "tpu": ["tpu", "zone", "project", "python"]}
_log = logging.getLogger(__name__)


def define_flags(define: Flags) -> None:
    define.text("config", "A config file with a get_sweep(). Without one, it is a single run.")
    define.text("workdir", "The folder for all the runs, or its gs:// or s3:// URL.")
    define.choice("on", "Where to run.", list(_FLAGS_OF), "local")
    define.switch("dry_run", "Show what would start.")
    define.switch("status", "Show how far each run has come.")
    define.number("jobs", "Local runs at a time. With several, each gets one GPU.", 1, least=1)
    define.texts("slurm", "NAME=VALUE for an option of sbatch. Repeat it.")
    define.text("tpu", "The name of an existing TPU VM.")
    define.text("zone", "Its zone.")
    define.text("project", "Its project, if not gcloud's current one.")
    define.text("python", "The Python on its workers that has rmdc installed.", "python3")


def run(options: flags.FlagValues, args: list[str]) -> int:
    overrides, rest = configs.parse_overrides(args)
    if rest:
        raise InputError(f"launch takes flags only, got {rest[0]!r}. See `rmdc launch --help`.")
    if not (options.config and options.workdir):
        raise InputError("launch needs --config and --workdir. See `rmdc launch --help`.")
    for place, names in _FLAGS_OF.items():
        for name in names:
            if options[name].present and options.on != place:
                raise InputError(f"--{name} goes with --on={place}")
    arms, root = sweep.load(options.config, overrides), workdir.at(options.workdir).root
    if not options.status:
        arms = sweep.continued(arms, root)
        _check(arms, root)
    if options.on == "tpu":  # A path is the workers', so it is not resolved here.
        theirs = root if storage.is_url(root) else Path(options.workdir)
        return _on_tpu(sweep_jobs.of(arms, theirs), options)
    jobs, chosen = sweep_jobs.of(arms, root), slurm.options(options.slurm)
    if options.status:
        return _show(jobs)
    if options.dry_run:
        code = _show(jobs)
        print("Would start:", ", ".join(job.name for job in _startable(jobs)) or "nothing")
        if options.on == "slurm":
            print("With:", " ".join(f"{name}={value}" for name, value in chosen.items()))
        return code
    stopped_by = 0
    with sweep_jobs.locked(root):
        missing = _startable(jobs)
        logs = sweep_jobs.logs_of(root)
        _log.info("Starting %d of %d runs. Their logs are in %s.", len(missing), len(jobs), logs)
        if missing and options.on == "slurm":
            slurm.submit(missing, chosen)
        elif missing:
            stopped_by = local.run(missing, options.jobs, _announce)
    code = _show(jobs)
    return 128 + stopped_by if stopped_by else code


def _check(arms: sweep.Sweep, root: Location) -> None:
    """A wrong field in the last arm should not wait for the runs before it."""
    for arm, (config, *_) in arms.items():
        try:
            declared_for(config.task)
        except InputError:  # The task may exist only where the runs do, and they will say if not.
            continue
        try:
            if not workdir.Workdir(sweep.folder(root, arm, config.seed)).has_results():
                configs.check(config)
        except InputError as error:
            raise InputError(f"arm {arm!r}: {error}") from None


def _statuses(jobs: Sequence[Job]) -> list[Status]:
    in_slurm = slurm.active(jobs)
    return [job.status(in_slurm) for job in jobs]


def _startable(jobs: Sequence[Job]) -> list[Job]:
    pairs = zip(jobs, _statuses(jobs), strict=True)
    return [job for job, status in pairs if status.state in sweep_jobs.STARTABLE]


def _announce(job: Job) -> None:
    _log.info("%s: %s", job.name, job.status().state)


def _show(jobs: Sequence[Job]) -> int:
    statuses, width = _statuses(jobs), max(len(job.name) for job in jobs)
    for job, (state, detail) in zip(jobs, statuses, strict=True):
        print(f"{job.name:<{width}}  {state:<8}  {detail}".rstrip())
    counts = collections.Counter(status.state for status in statuses)
    print(", ".join(f"{count} {state}" for state, count in counts.most_common()))
    return int(bool(counts["failed"] or counts["refused"]))


def _on_tpu(jobs: Sequence[Job], options: flags.FlagValues) -> int:
    if not (options.tpu and options.zone):
        raise InputError("--on=tpu needs --tpu and --zone")
    if options.status:
        raise InputError("run --status without --on=tpu, on a machine that can read the folder")
    target = tpu.Tpu(options.tpu, options.zone, options.project, options.python)
    if options.dry_run:
        print(*map(shlex.join, tpu.commands(target, Path(tpu.SCRIPT))), sep="\n")
        print(f"\n# {tpu.SCRIPT}\n{tpu.script(jobs, target)}", end="")
    else:
        tpu.start(jobs, target)
        _log.info("Started %d runs. Each worker logs to ~/%s.", len(jobs), tpu.LOG)
    return 0
