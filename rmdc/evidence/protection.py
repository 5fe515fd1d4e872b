"""The places that no output may take: weights, ledgers and the files of runs."""

import json

from rmdc.errors import InputError
from rmdc.evidence import checksums, ledger, runs
from rmdc.storage import Location

_OWN_NAMES = (*runs.REQUIRED, checksums.FILE_NAME, runs.CHECKPOINTS)


def require_outside(path: Location) -> None:
    """Refuses a path where a new file or folder would destroy a result, or fail a run's audit."""
    target = path.resolve()
    if target.name.lower() == ledger.FILE_NAME:
        raise InputError(f"{path} has the name of a ledger; write to another file")
    require_unsealed(path)
    for child in (target, *target.parents):
        # A task's own files, such as a registry, are known by their copies in the checkpoints.
        copies = (folder / child.name for folder in child.parent.glob(f"{runs.CHECKPOINTS}/*"))
        if _has_begun(child.parent) and (
            child.name in _OWN_NAMES or any(copy.exists() for copy in copies)
        ):
            raise InputError(f"{path} belongs to the run in {child.parent}; write it elsewhere")
    if target.is_file() and _is_safetensors(target):
        raise InputError(f"{path} holds weights; write to another file, or remove it first")


def require_unsealed(path: Location) -> None:
    """Refuses a path that is a sealed run or lies inside one."""
    for folder in (path.resolve(), *path.resolve().parents):
        is_run = any((folder / name).is_file() for name in (runs.CONFIG, runs.WEIGHTS))
        if is_run and (folder / checksums.FILE_NAME).is_file():
            raise InputError(f"{path} is inside the sealed run {folder}; write it elsewhere")


def require_no_runs(folder: Location) -> None:
    """Refuses a new run a folder with a ledger or other runs, which its seal would take in."""
    inner = [run for run in runs.find(folder, may_be_empty=True) if _has_begun(run)]
    if taken := [*inner, *folder.glob(ledger.FILE_NAME)]:
        raise InputError(f"{folder} holds {taken[0]}; give the run a folder of its own")


def _has_begun(folder: Location) -> bool:
    try:
        return {"config", "started"} <= set(json.loads((folder / runs.CONFIG).read_bytes()))
    except (OSError, ValueError, TypeError):
        return False


def _is_safetensors(file: Location) -> bool:
    """Such a file begins with the length of its JSON header, in eight bytes."""
    with file.open("rb") as stream:
        return stream.read(10)[4:] == b'\0\0\0\0{"'
