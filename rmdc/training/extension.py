"""Trains a finished run on to more steps, without ever putting its result at risk.

The longer run is made in a hidden folder, while the finished one stays sealed. Only when it has
finished too does it take the run's place, with the first result under `earlier/STEPS`.
"""

import shutil
from pathlib import Path

from rmdc.evidence import checksums
from rmdc.training.workdir import Workdir

_READY = "finished"


def begin(workdir: Workdir, steps: int) -> Workdir:
    """Returns the folder for the longer run, with a copy of the checkpoints to go on from."""
    longer = workdir.extension(steps)
    if not longer.root.exists():
        scratch = workdir.extension(".partial").root
        results = (workdir.seal, workdir.report, workdir.outcomes, workdir.weights)
        _copy(workdir, scratch, without=(*results, workdir.earlier))
        scratch.rename(longer.root)
    longer.seal.unlink(missing_ok=True)
    return longer


def finish(workdir: Workdir, longer: Workdir) -> None:
    """Seals the longer run and moves it into place. It keeps each result so far as a sealed run."""
    kept = longer.earlier / str(workdir.about()["config"]["steps"])
    _copy(workdir, kept, without=(workdir.checkpoints, workdir.tensorboard, workdir.earlier))
    checksums.seal(kept)
    if workdir.earlier.exists():
        shutil.copytree(workdir.earlier, longer.earlier, dirs_exist_ok=True)
    checksums.seal(longer.root)
    longer.root.rename(workdir.extension(_READY).root)
    install(workdir)


def install(workdir: Workdir) -> None:
    """Moves a finished extension into place, if there is one. It completes a move that was cut."""
    ready = workdir.extension(_READY)
    if ready.seal.exists():
        workdir.seal.unlink(missing_ok=True)
        for path in sorted(ready.root.iterdir(), key=ready.seal.__eq__):  # The seal goes last.
            if (workdir.root / path.name).is_dir():
                shutil.rmtree(workdir.root / path.name)
            path.replace(workdir.root / path.name)
    for folder in (ready.root, ready.root.parent):
        if folder.exists() and not any(folder.iterdir()):
            folder.rmdir()


def _copy(workdir: Workdir, target: Path, without: tuple[Path, ...]) -> None:
    def left_out(folder: str, _: list[str]) -> list[str]:
        hidden = workdir.root.glob(".*")  # They stay in place, while each folder is replaced whole.
        return [path.name for path in (*hidden, *without) if path.parent == Path(folder)]

    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(workdir.root, target, ignore=left_out)
