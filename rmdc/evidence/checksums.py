"""The `SHA256SUMS` of a finished run, in the format that `sha256sum -c` reads."""

import os
import re
from collections.abc import Iterable

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence.hashes import file_sha256
from rmdc.storage import Location

FILE_NAME = "SHA256SUMS"
_LINE = re.compile(rb"([0-9a-f]{64})  (.+)\n")


def seal(folder: Location) -> None:
    """Lists every file under `folder`. Call it last, when nothing is open for writing."""
    lines = (f"{file_sha256(folder / name)}  {name}\n" for name in _artefacts(folder))
    storage.write(folder / FILE_NAME, os.fsencode("".join(lines)))


def listed(folder: Location) -> dict[str, str]:
    """The hash of each file, as it was sealed."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"{path} is missing: the run has not finished, or the file was removed")
    hashes = {}
    for number, line in enumerate(path.read_bytes().splitlines(keepends=True), 1):
        if not (match := _LINE.fullmatch(line)):
            raise InputError(f"{path} is altered: line {number} is not a hash and a name")
        hashes[os.fsdecode(match[2])] = match[1].decode()
    return hashes


def faults(folder: Location, required: Iterable[str] = ()) -> list[str]:
    """A sentence for each file that is missing, altered, or was added after the seal."""
    try:
        sealed = listed(folder)
    except InputError as error:
        return [str(error)]
    present, found = set(_artefacts(folder)), []
    for name in sorted({*sealed, *present, *required}):
        if name not in present and not (name in sealed and _is_inside(folder, name)):
            found.append(f"{folder / name} is missing")
        elif name not in sealed:
            found.append(f"{folder / name} is not listed in {FILE_NAME}")
        elif file_sha256(folder / name) != sealed[name]:
            found.append(f"{folder / name} is altered: it does not match {FILE_NAME}")
    return found


def require(folder: Location, *names: str) -> None:
    """Checks just the files that a reader is about to trust."""
    sealed = listed(folder)
    for name in names:
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing")
        if file_sha256(folder / name) != sealed.get(name):
            raise InputError(f"{folder / name} is altered: it does not match {FILE_NAME}")


def _artefacts(folder: Location) -> list[str]:
    """Hidden files are locks, half-written files and a file browser's own, and are never read."""
    names = set(storage.under(folder))
    return sorted(name for name in names - {FILE_NAME} if "/." not in f"/{name}")


def _is_inside(folder: Location, name: str) -> bool:
    """A seal may list a file in a hidden folder, but none outside its own."""
    return (folder / name).is_file() and folder.resolve() in (folder / name).resolve().parents
