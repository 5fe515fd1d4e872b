"""Trains a finished run on to more steps, without ever putting its result at risk.

The longer run is made in a hidden folder, while the finished one stays sealed. Only when it has
finished too does it take the run's place, with the first result under `earlier/STEPS`.
"""

import contextlib
from pathlib import Path

from rmdc import storage
from rmdc.evidence import checksums
from rmdc.storage import Location
from rmdc.training.workdir import Workdir

_READY = "finished"


def begin(workdir: Workdir, steps: int) -> Workdir:
    """Returns the folder for the longer run, with a copy of the checkpoints to go on from."""
    longer = workdir.extension(steps)
    if not storage.is_in_view(longer.root, longer.config.name):
        results = (workdir.seal, workdir.report, workdir.outcomes, workdir.weights)
        with storage.new_folder(longer.root, longer.config.name) as scratch:
            _copy(workdir, scratch, without=(*results, workdir.earlier))
    storage.remove(longer.seal)
    return longer


def finish(workdir: Workdir, longer: Workdir) -> None:
    """Seals the longer run and moves it into place. It keeps each result so far as a sealed run."""
    storage.remove(kept := longer.earlier / str(workdir.about()["config"]["steps"]))
    _copy(workdir, kept, without=(workdir.checkpoints, workdir.tensorboard, workdir.earlier))
    checksums.seal(kept)
    storage.copy(workdir.earlier, longer.earlier)
    checksums.seal(longer.root)
    storage.move(longer.root, workdir.extension(_READY).root, checksums.FILE_NAME)
    install(workdir)


def install(workdir: Workdir) -> None:
    """Moves a finished extension into place, if there is one. It completes a move that was cut."""
    ready = workdir.extension(_READY)
    if ready.seal.exists():
        storage.move_into(ready.root, workdir.root, checksums.FILE_NAME)
    storage.remove(ready.root)
    if isinstance(hidden := ready.root.parent, Path):
        with contextlib.suppress(OSError):  # It may be absent, or hold an unfinished extension.
            hidden.rmdir()


def _copy(workdir: Workdir, target: Location, without: tuple[Location, ...]) -> None:
    # Hidden files stay in place, while each folder is replaced whole.
    for path in storage.visible(workdir.root):
        if path not in without:
            storage.copy(path, target / path.name)
