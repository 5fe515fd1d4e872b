"""Files on a disk or in object storage, written so that a kill leaves nothing half done in view.

On a disk, a rename shows a whole folder at once. A store has no rename, so there a folder counts
only while it has its `marker`: a file that is written last and removed first.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rmdc.errors import InputError
from rmdc.storage import locks
from rmdc.storage.objects import ObjectPath

Location = Path | ObjectPath
_SCRATCH = ".partial"


def at(path: str | os.PathLike[str] | ObjectPath) -> Location:
    """Returns the place that a user names: a `gs://` or `s3://` URL, or else a local path."""
    if isinstance(path, ObjectPath):
        return path
    if is_url(path):
        return ObjectPath.parse(str(path))
    return Path(path).expanduser()


def is_url(path: object) -> bool:
    """Returns whether a path is a URL, even one whose two slashes `pathlib` has made into one."""
    return "://" in str(path) or str(path).startswith(("gs:/", "s3:/"))


def visible(folder: Location) -> list[Location]:
    """Returns the files and folders right under a folder that are not hidden, by name."""
    found: list[Location] = [*folder.glob("[!.]*")]
    return sorted(found, key=lambda path: path.name)


def under(folder: Location) -> list[str]:
    """Returns the name of every file under a folder, at any depth and relative to it."""
    if isinstance(folder, ObjectPath):
        return folder.files()
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


def version(file: Location) -> tuple[int | str, ...]:
    """Returns values that change whenever a file does, without reading it."""
    if isinstance(file, ObjectPath):
        return (file.stat().tag,)
    return (status := file.stat()).st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size


def write(path: Location, content: bytes) -> None:
    """Writes a file whole or not at all, in a folder that the caller has locked."""
    locks.require_held(path)
    if isinstance(path, ObjectPath):
        path.write_bytes(content)
        return
    partial = path.with_name(f".{path.name}{_SCRATCH}")  # It replaces what a crash left behind.
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:  # A full disk names no file, and needs its space back.
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def remove(path: Location) -> None:
    """Removes a file or a folder, if it is there."""
    if isinstance(path, Path) and path.is_dir() and not path.is_symlink():
        locks.require_held(path)
        shutil.rmtree(path)
        return
    inner = path.files() if isinstance(path, ObjectPath) else []
    for file in (*(path / name for name in inner), path):
        locks.require_held(file)
        file.unlink(missing_ok=True)


def copy(source: Location, target: Location, marker: str | None = None) -> None:
    """Copies a file, or all that a folder holds, with its `marker` last."""
    for name in (
        [""] if source.is_file() else sorted(under(source), key=lambda name: name == marker)
    ):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        write(target / name, (source / name).read_bytes())


@contextlib.contextmanager
def on_disk(path: Location) -> Iterator[Path]:
    """Gives a file or folder as a local path, for a library that reads no other."""
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="rmdc-") as folder:
        copy(path, local := Path(folder, path.name))
        yield local


@contextlib.contextmanager
def new_folder(target: Location, marker: str) -> Iterator[Path]:
    """Gives an empty local folder to fill, which then appears as `target` whole or not at all."""
    if isinstance(target, ObjectPath):
        with tempfile.TemporaryDirectory(prefix="rmdc-") as folder:
            yield Path(folder)
            discard(target, marker)
            copy(Path(folder), target, marker)
        return
    remove(scratch := target.with_name(_SCRATCH))
    try:
        scratch.mkdir(parents=True)
        yield scratch
        for path in (*scratch.rglob("*"), scratch):
            _sync(path)
    except Exception:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    move(scratch, target, marker)
    _sync(target.parent)


def is_in_view(folder: Location, marker: str) -> bool:
    """Returns whether `new_folder` has finished a folder, and `discard` has not begun on it."""
    return folder.exists() if isinstance(folder, Path) else (folder / marker).is_file()


def discard(folder: Location, marker: str) -> None:
    """Takes a folder out of view at once, and then removes it."""
    if isinstance(folder, ObjectPath):
        remove(folder / marker)
        remove(folder)
    else:
        remove(scratch := folder.with_name(_SCRATCH))
        remove(folder.rename(scratch))


def tidy(parent: Location, pattern: str, marker: str) -> None:
    """Removes what a kill has left of folders with such names that were being made or discarded."""
    if isinstance(parent, Path):
        remove(parent / _SCRATCH)
        return
    for folder in parent.glob(pattern):
        if folder.is_dir() and not is_in_view(folder, marker):
            remove(folder)


def move(source: Location, target: Location, marker: str) -> None:
    """Gives a folder a name that none has."""
    if isinstance(source, Path) and isinstance(target, Path):
        locks.require_held(target)
        source.rename(target)
    else:
        remove(target)
        move_into(source, target, marker)


def move_into(source: Location, target: Location, marker: str) -> None:
    """Moves each file and folder of `source` over its namesake in `target`.

    `target` has no marker meanwhile. While `source` has its own, a second call completes the move.
    """
    remove(target / marker)
    for name in sorted((path.name for path in source.glob("*")), key=marker.__eq__):
        old, new = target / name, source / name
        if old.is_dir():
            remove(old)
        if isinstance(new, Path) and isinstance(old, Path):
            new.replace(old)
        else:
            copy(new, old)
    discard(source, marker)


def require_renames(folder: Location) -> None:
    """Refuses a mount that cannot rename a folder, as `new_folder` would find out only later."""
    if isinstance(folder, ObjectPath):
        return
    first, second = folder / f"{_SCRATCH}-1", folder / f"{_SCRATCH}-2"
    first.mkdir(exist_ok=True)
    (first / "file").touch()  # gcsfuse renames an empty one.
    try:
        remove(second)
        first.rename(second)
    except OSError as error:
        raise InputError(
            f"{folder} is on a file system that cannot rename a folder ({error.strerror}), so no "
            "checkpoint could be saved. For a bucket, give its gs:// or s3:// URL, not a mount."
        ) from None
    finally:
        remove(first)
        remove(second)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
