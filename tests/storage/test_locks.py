import errno
import fcntl
import json
import threading
import time

import pytest

from rmdc import storage
from rmdc.errors import InputError
from rmdc.storage import ObjectPath, locks


@pytest.fixture(params=["in_memory", "served", errno.ENOSYS, errno.ENOLCK])
def lock(request, tmp_path, monkeypatch):
    """In a bucket, or on a disk without flock."""
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2 if request.param == "served" else 0.3)
    if isinstance(request.param, str):
        return request.getfixturevalue(request.param) / ".lock"

    def flock(*_):
        raise OSError(request.param, "no flock")

    monkeypatch.setattr(fcntl, "flock", flock)
    return tmp_path / ".lock"


def left_by_another(lock, number, expires):
    (folder := lock.parent / ".lock.leases").mkdir(exist_ok=True)
    (folder / str(number)).write_bytes(json.dumps({"expires": expires}).encode())


def test_a_live_holder_is_not_joined(lock, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 30)  # So that a busy machine loses no lease.
    monkeypatch.setattr(locks, "_RENEWALS", 600)
    assert not locks.is_held(lock)
    with locks.held(lock, "taken"):
        assert locks.is_held(lock)
        with pytest.raises(InputError, match="taken"), locks.held(lock, "taken"):
            pass
        storage.write(lock.parent / "file", b"")
    assert not locks.is_held(lock)


@pytest.mark.parametrize("clock_error", [0, 3600])
def test_a_killed_holder_is_outwaited(lock, clock_error):
    expires = time.time() + locks.LEASE_SECONDS
    left_by_another(lock, 7, expires + clock_error)
    with locks.held(lock, "taken"):
        assert time.time() >= expires


def test_a_holder_that_was_replaced_changes_nothing(lock):
    with locks.held(lock, "taken"):
        storage.write(file := lock.parent / "file", b"before")
        left_by_another(lock, 2, time.time() + 60)
        with pytest.raises(InputError, match="taken over"):
            storage.write(file, b"after")
        with pytest.raises(InputError, match="taken over"):
            storage.remove(file)
    assert file.read_bytes() == b"before" and locks.is_held(lock)


def test_of_writers_that_all_find_a_lease_free_one_wins(lock):
    left_by_another(lock, 1, 0)
    results = []
    threads = [threading.Thread(target=lambda: results.append(locks._won(lock, 2))) for _ in "1234"]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    assert sorted(results) == [False, False, False, True]
    assert not locks._won(lock, 1)  # As for one that was paused since before number 1.


def test_a_server_without_conditional_writes_is_refused(in_memory, monkeypatch):
    monkeypatch.setattr(ObjectPath, "create", ObjectPath.write_bytes)
    with pytest.raises(InputError, match="conditional writes"), locks.held(in_memory / ".lock"):
        pass
