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
        _copy(workdir, scratch, without=(*results, workdir.earlier(0).root.parent))
        scratch.rename(longer.root)
    longer.seal.unlink(missing_ok=True)
    return longer


def keep_earlier(workdir: Workdir, longer: Workdir) -> None:
    """Copies the results so far into the longer run, each as a sealed run without checkpoints."""
    kept = longer.earlier(workdir.about()["config"]["steps"])
    folder = workdir.earlier(0).root.parent
    _copy(workdir, kept.root, without=(workdir.checkpoints, workdir.tensorboard, folder))
    checksums.seal(kept.root)
    if folder.exists():
        shutil.copytree(folder, kept.root.parent, dirs_exist_ok=True)


def install(workdir: Workdir, longer: Workdir | None = None) -> None:
    """Moves a finished extension into place. Without one, it completes a move that a kill cut."""
    ready = workdir.extension(_READY)
    if longer:
        longer.root.rename(ready.root)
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
