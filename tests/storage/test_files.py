import errno
import itertools
from pathlib import Path

import pytest

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import checksums
from rmdc.storage import ObjectPath
from rmdc.training import extension
from rmdc.training.workdir import Workdir

NAMES = ["a/b/c.txt", "a/é %2F+=,#?[x]*", "a.b", "ab/.hidden", "empty"]


def test_a_bucket_answers_as_a_disk_does(bucket, tmp_path):
    def answers(root):
        paths = [root / name for name in [*NAMES, "", "a", "a/b", "absent", "a/b/c"]]
        return [
            (path.is_file() and path.read_bytes(), path.is_dir(), path.exists())
            + ((storage.under(path), [each.name for each in storage.visible(path)]) * path.is_dir())
            for path in paths
        ]

    for name in NAMES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(name.removeprefix("empty").encode())
    storage.copy(tmp_path, bucket)
    assert answers(bucket) == answers(tmp_path)
    for root in (bucket, tmp_path):
        storage.remove(root / "a")
    assert storage.under(bucket) == storage.under(tmp_path) == NAMES[2:]
    with pytest.raises(FileNotFoundError, match=str(bucket / "absent")):
        (bucket / "absent").read_bytes()


@pytest.mark.parametrize("url", ["az://b/run", "s3://", "s3://b/../c", Path("gs://b/run")])
def test_a_bad_url_is_no_local_folder(url):
    with pytest.raises(InputError, match=r"bucket|BUCKET"):
        storage.at(url)


def test_a_mount_that_cannot_rename_a_folder_is_refused(tmp_path, monkeypatch):
    def rename(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(InputError, match="cannot rename a folder"):
        storage.require_renames(tmp_path)
    assert not any(tmp_path.iterdir())


class Killed(BaseException):
    pass


def killed_at_each_write(monkeypatch, prepare, act):
    """Yields what `prepare` gave, once `act` has been cut before its first write, then its next."""
    for limit in itertools.count():
        place, writes = prepare(limit), itertools.count()

        def cut(method, limit=limit, writes=writes):
            def call(*args, **kwargs):
                if next(writes) >= limit:
                    raise Killed
                return method(*args, **kwargs)

            return call

        with monkeypatch.context() as patch:
            for name in ("write_bytes", "unlink"):
                patch.setattr(ObjectPath, name, cut(getattr(ObjectPath, name)))
            try:
                act(place)
            except Killed:
                pass
            else:
                assert limit > 5
                return
        yield place


def checkpointed(workdir, step):
    with storage.new_folder(workdir.checkpoint(step), checksums.FILE_NAME) as scratch:
        for name in ("A", "z"):
            (scratch / name).write_text(str(step))
        checksums.seal(scratch)
    return workdir


def test_a_checkpoint_is_in_view_only_while_it_is_whole(in_memory, monkeypatch):
    def replace(workdir):
        storage.discard(checkpointed(workdir, 2).checkpoint(1), checksums.FILE_NAME)

    def prepare(number):
        return checkpointed(Workdir(in_memory / str(number)), 1)

    for workdir in killed_at_each_write(monkeypatch, prepare, replace):
        assert (steps := workdir.saved_steps())
        assert not any(checksums.faults(workdir.checkpoint(step)) for step in steps)
        storage.tidy(workdir.checkpoints, "*", checksums.FILE_NAME)
        assert len(storage.under(workdir.checkpoints)) == 3 * len(steps)


@pytest.mark.slow
def test_an_extension_that_is_cut_anywhere_loses_neither_run(in_memory, monkeypatch):
    def finished(workdir, steps):
        about = f'{{"format_version": 1, "started": "", "config": {{"steps": {steps}}}}}'
        storage.write(checkpointed(workdir, steps).config, about.encode())
        return workdir

    def prepare(number):
        checksums.seal((workdir := finished(Workdir(in_memory / str(number)), 1)).root)
        return workdir

    def extend(workdir):
        extension.install(workdir)
        if workdir.about()["config"]["steps"] == 1:
            assert not checksums.faults(workdir.root)
            extension.finish(workdir, finished(extension.begin(workdir, 2), 2))

    for workdir in killed_at_each_write(monkeypatch, prepare, extend):
        extend(workdir)
        assert workdir.saved_steps() == [1, 2] and not checksums.faults(workdir.root)
        assert not checksums.faults(workdir.earlier / "1")
        storage.remove(workdir.root)
