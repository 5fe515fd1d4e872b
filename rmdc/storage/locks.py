"""One writer at a time: by `flock` on a disk, and by a lease where there is no `flock`.

A lease is a small file with a time of expiry, which its holder keeps renewing. Leases are numbered,
and whoever creates the next number holds the lock, so two writers cannot both win. A holder that
was only paused has lost the lock once there is a higher number, and checks that before each write.
"""

import contextlib
import errno
import json
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from rmdc.errors import InputError
from rmdc.storage.objects import ObjectPath

FORMAT_VERSION = 1
LEASE_SECONDS = 30.0  # How long a killed writer keeps its lock.
_RENEWALS = 6  # In that time.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_log = logging.getLogger(__name__)
_held: dict[Path | ObjectPath, int] = {}  # The number of each lease that this process holds.


class _Lease(NamedTuple):
    number: int
    expires: float


@contextlib.contextmanager
def held(lock: Path | ObjectPath, refusal: str | None = None) -> Iterator[None]:
    """Holds a lock within the block. It guards the folder that it lies in.

    Args:
      lock: The lock's file.
      refusal: The error if a live process holds it. With None, this waits for that process.
    """
    lock.parent.mkdir(parents=True, exist_ok=True)
    # A second is enough to outwait `is_held`, which takes the lock for a moment.
    try:
        release = _flocked(lock, timeout=-1 if refusal is None else 1) or _leased(lock, refusal)
    except BlockingIOError:
        raise InputError(refusal) from None
    try:
        yield
    finally:
        release()


def is_held(lock: Path | ObjectPath) -> bool:
    """Returns whether some process holds the lock."""
    try:
        if lock.is_file() and (release := _flocked(lock, timeout=0)):
            release()
            return False
    except BlockingIOError:
        return True
    return _newest(lock).expires > time.time()


def require_held(path: Path | ObjectPath) -> None:
    """Refuses a write to a path whose lease another process has taken from this one."""
    for lock, number in [*_held.items()]:
        if lock.parent in path.parents and max(_numbers(lock), default=0) != number:
            raise InputError(
                f"another process has taken over {lock.parent}, as this one was silent for "
                f"{LEASE_SECONDS:.0f} s. This one stops, and writes no more."
            )


def _flocked(lock: Path | ObjectPath, timeout: float) -> Callable[[], None] | None:
    """Returns the function that releases the lock, or None where there is no `flock`."""
    if isinstance(lock, ObjectPath):
        return None
    import filelock  # Only now: solving has no use for it.

    # Its own fallback is a marker file, which would outlive a killed run for ever.
    native = filelock.FileLock(lock, timeout=timeout, fallback_to_soft=False)
    try:
        native.acquire()
    except filelock.Timeout:
        raise BlockingIOError from None
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        return None
    return native.release


def _leased(lock: Path | ObjectPath, refusal: str | None) -> Callable[[], None]:
    number = _held[lock] = _taken(lock, refusal)
    file, has_ended = _folder(lock) / str(number), threading.Event()

    def renew(seconds: float) -> None:
        with contextlib.suppress(OSError):  # At worst the lease expires, and `require_held` tells.
            file.write_bytes(_content(seconds))

    def keep() -> None:
        while not has_ended.wait(LEASE_SECONDS / _RENEWALS):
            renew(LEASE_SECONDS)

    def release() -> None:
        has_ended.set()
        keeper.join()
        del _held[lock]
        renew(-time.time())  # The file stays, so that no number is ever used twice.

    (keeper := threading.Thread(target=keep, daemon=True)).start()
    return release


def _taken(lock: Path | ObjectPath, refusal: str | None) -> int:
    """Returns the number of a new lease, once the last one has ended or its holder is silent."""
    watched, since = None, math.inf
    _folder(lock).mkdir(exist_ok=True)
    while True:
        last = _newest(lock)
        # The second test does without the holder's clock, which may be ahead.
        is_silent = last == watched and time.monotonic() - since > LEASE_SECONDS
        if last.expires <= time.time() or is_silent:
            if _won(lock, last.number + 1):
                return last.number + 1
        elif last != watched:
            if watched and refusal is not None:
                raise BlockingIOError
            if not watched:
                _log.info("Waiting for the last writer of %s, which may have died.", lock.parent)
            watched, since = last, time.monotonic()
        time.sleep(LEASE_SECONDS / _RENEWALS / 5)


def _won(lock: Path | ObjectPath, number: int) -> bool:
    file = _folder(lock) / str(number)
    if not _created(file):
        return False
    if _created(file):
        raise InputError(
            f"the server of {lock.parent} ignores conditional writes, so it has no lock"
        )
    for older in (numbers := _numbers(lock)):
        if older < number:
            (_folder(lock) / str(older)).unlink(missing_ok=True)
    return max(numbers) == number  # After a long pause, it may have made a number that was removed.


def _created(file: Path | ObjectPath) -> bool:
    try:
        if isinstance(file, ObjectPath):
            file.create(_content(LEASE_SECONDS))
        else:
            with file.open("xb") as stream:
                stream.write(_content(LEASE_SECONDS))
    except FileExistsError:
        return False
    return True


def _newest(lock: Path | ObjectPath) -> _Lease:
    if not (number := max(_numbers(lock), default=0)):
        return _Lease(0, 0)
    file = _folder(lock) / str(number)
    try:
        return _Lease(number, json.loads(file.read_bytes())["expires"])
    except ValueError:  # On a disk, it is being written.
        return _Lease(number, file.stat().st_mtime + LEASE_SECONDS)
    except FileNotFoundError:  # A newer one has just replaced it.
        return _Lease(number, time.time() + LEASE_SECONDS)


def _numbers(lock: Path | ObjectPath) -> list[int]:
    return [int(each.name) for each in _folder(lock).glob("*") if each.name.isdecimal()]


def _folder(lock: Path | ObjectPath) -> Path | ObjectPath:
    return lock.parent / f"{lock.name}.leases"


def _content(seconds: float) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, "expires": time.time() + seconds}).encode()
