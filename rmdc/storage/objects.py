"""Paths in object storage, with the methods of `pathlib.Path` that runs need, through obstore.

A store has no folders: one exists while some object's name lies under it. An object appears whole
or not at all. Nothing is cached, and a request that fails is an `OSError`, never a "no".
"""

import contextlib
import dataclasses
import errno
import fnmatch
import functools
import io
import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

from rmdc import extras
from rmdc.errors import InputError

SCHEMES = ("gs://", "s3://")
_URL = re.compile(r"(?P<bucket>\w+://[\w.-]+)(?P<key>/.*)?", re.DOTALL)


class Status(NamedTuple):
    """What `ObjectPath.stat` tells of an object."""

    st_size: int
    st_mtime: float
    tag: str  # It changes with the content.


@dataclasses.dataclass(frozen=True)
class ObjectPath:
    """An object, or a folder of them. It is no `os.PathLike`, so it never names a local file.

    >>> print(ObjectPath.parse("gs://bucket/runs/a/").parent / "b")
    gs://bucket/runs/b
    """

    bucket: str  # With its scheme, as in "gs://name".
    key: PurePosixPath  # From the bucket's root, which is "/".

    @classmethod
    def parse(cls, url: str) -> "ObjectPath":
        """Returns the path of a `gs://` or `s3://` URL."""
        match = _URL.fullmatch(url)
        if not (match and url.startswith(SCHEMES)):
            raise InputError(f"{url} is neither a path, gs://BUCKET/... nor s3://BUCKET/...")
        path = cls(match["bucket"], PurePosixPath("/", (match["key"] or "").lstrip("/")))
        if not path._is_possible:
            raise InputError(f"a path in a bucket holds no .. and no control character: {url!r}")
        return path

    def __str__(self) -> str:
        return f"{self.bucket}{self.key}"

    def __truediv__(self, name: str) -> "ObjectPath":
        return ObjectPath(self.bucket, self.key / name)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def stem(self) -> str:
        return self.key.stem

    @property
    def suffix(self) -> str:
        return self.key.suffix

    @property
    def parent(self) -> "ObjectPath":
        return ObjectPath(self.bucket, self.key.parent)

    @property
    def parents(self) -> list["ObjectPath"]:
        return [ObjectPath(self.bucket, key) for key in self.key.parents]

    def with_suffix(self, suffix: str) -> "ObjectPath":
        return ObjectPath(self.bucket, self.key.with_suffix(suffix))

    def resolve(self) -> "ObjectPath":
        return self

    absolute = resolve

    def is_symlink(self) -> bool:
        return False

    def stat(self) -> Status:
        with self._store() as store:
            about = store.head(self._name)
        return Status(about["size"], about["last_modified"].timestamp(), about["e_tag"])

    def is_file(self) -> bool:
        try:
            return bool(self.name and self._is_possible and self.stat())
        except FileNotFoundError:
            return False

    def is_dir(self) -> bool:
        with self._store() as store:
            return any(store.list(self._name, chunk_size=1))

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def glob(self, pattern: str) -> list["ObjectPath"]:
        """Returns the objects and folders right under this one whose names match."""
        with self._store() as store:
            listing = store.list_with_delimiter(self._name)
        found = {*listing["common_prefixes"], *(each["path"] for each in listing["objects"])}
        names = sorted(PurePosixPath(each).name for each in found - {self._name})
        return [self / name for name in names if fnmatch.fnmatchcase(name, pattern)]

    def files(self) -> list[str]:
        """Returns the name of every object under this folder, at any depth and relative to it."""
        with self._store() as store:
            listing = store.list(self._name).collect()
        keys = {PurePosixPath("/", each["path"]) for each in listing}
        # Consoles and gcsfuse make an empty object for each folder.
        folders = {self.key, *(parent for key in keys for parent in key.parents)}
        return sorted(str(key.relative_to(self.key)) for key in keys - folders)

    def read_bytes(self) -> bytes:
        with self._store() as store:
            return bytes(store.get(self._name).bytes())

    def read_text(self, encoding: str) -> str:
        return io.TextIOWrapper(self.open("rb"), encoding).read()

    def open(self, mode: Literal["rb"]) -> io.BytesIO:
        return io.BytesIO(self.read_bytes())

    def write_bytes(self, content: bytes) -> None:
        with self._store() as store:
            store.put(self._name, content)

    def create(self, content: bytes) -> None:
        """Writes the object, or raises `FileExistsError` if another writer was first."""
        with self._store() as store:
            store.put(self._name, content, mode="create")

    def unlink(self, missing_ok: Literal[True]) -> None:
        with contextlib.suppress(FileNotFoundError), self._store() as store:
            store.delete(self._name)

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """Does nothing, since a folder comes with its first object."""

    @property
    def _is_possible(self) -> bool:
        return ".." not in self.key.parts and self._name.isprintable()

    @property
    def _name(self) -> str:
        return str(self.key).removeprefix("/")

    @contextlib.contextmanager
    def _store(self) -> Iterator[Any]:
        errors = extras.require("obstore.exceptions", "cloud")
        try:
            yield client(self.bucket)
        except FileNotFoundError:
            raise OSError(errno.ENOENT, "No such object or bucket", str(self)) from None
        except (errors.AlreadyExistsError, errors.PreconditionError):
            raise OSError(errno.EEXIST, "The object exists", str(self)) from None
        except (errors.BaseError, ValueError) as error:
            reason = " ".join(str(error).partition("\n\nDebug source")[0].split())
            raise OSError(errno.EIO, reason[:500], str(self)) from None


@functools.cache
def client(bucket: str) -> Any:
    """Returns obstore's client, which takes its credentials and endpoint from the environment."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL", "") if bucket.startswith("s3:") else ""
    options = {"client_options": {"allow_http": True}} if endpoint.startswith("http:") else {}
    return extras.require("obstore.store", "cloud").from_url(bucket, **options)
