"""A source's distinct molecules, encoded once and kept in the user's cache folder."""

import contextlib
import dataclasses
import logging
import zlib
from typing import NamedTuple

import filelock
import numpy as np
import platformdirs
from jaxtyping import UInt8

from rmdc import storage
from rmdc.data_gen.molecules import sources
from rmdc.data_gen.molecules.encoding import Encoding, UnfitError, chem
from rmdc.errors import InputError
from rmdc.evidence import arrays
from rmdc.evidence.hashes import arrays_sha256, file_sha256, json_sha256

FORMAT_VERSION = 1
_SPLIT_OF_BUCKET = ("train",) * 8 + ("validation", "test")
_log = logging.getLogger(__name__)


class Molecules(NamedTuple):
    tokens: UInt8[np.ndarray, "molecule token"]
    smiles: list[str]  # Canonical.

    def split(self, name: str) -> "Molecules":
        """8:1:1 by a hash of the canonical SMILES, so no spelling of a molecule is in two."""
        buckets = (zlib.crc32(each.encode()) % len(_SPLIT_OF_BUCKET) for each in self.smiles)
        rows = [row for row, bucket in enumerate(buckets) if _SPLIT_OF_BUCKET[bucket] == name]
        return Molecules(self.tokens[rows], [self.smiles[row] for row in rows])


def load(name: str, encoding: Encoding, skips_unfit: bool = False, column: str = "") -> Molecules:
    """The molecules of `sources.named(name, column)`, in the order of their canonical SMILES."""
    source = sources.named(name, column)
    contents = [file_sha256(file) for file in source.files]
    versions = FORMAT_VERSION, chem().rdBase.rdkitVersion
    key = json_sha256([name, column, contents, dataclasses.asdict(encoding), skips_unfit, versions])
    path = platformdirs.user_cache_path("rmdc") / "molecules" / f"{key}.safetensors"
    try:
        stored, about = arrays.read(path, FORMAT_VERSION)
        is_whole = about.get("sha256") == arrays_sha256(stored)
    except (OSError, InputError):
        is_whole = False
    if not is_whole:
        _log.info("Encoding the molecules of %s.", name)
        stored, summary = _encoded(name, source, encoding, skips_unfit)
        about = dict(format_version=FORMAT_VERSION, sha256=arrays_sha256(stored), summary=summary)
        with contextlib.suppress(OSError), filelock.FileLock(path.parent / ".lock"):
            storage.write(path, arrays.to_bytes(stored, about))
    _log.info("%s", about["summary"])
    return Molecules(stored["tokens"], stored["smiles"].tobytes().decode().split())


def _encoded(
    name: str, source: sources.Source, encoding: Encoding, skips_unfit: bool
) -> tuple[dict[str, np.ndarray], str]:
    found: dict[str, np.ndarray] = {}
    rows, skipped = 0, []
    for place, smiles in source.rows():
        rows += 1
        try:
            tokens, canonical = encoding.encode(smiles)
        except InputError as error:
            message = f"{place}: {smiles[:80]!r} {error}"
            if rows == 1 and smiles and not isinstance(error, UnfitError):
                message += ". A table needs a column headed smiles, or data.column to name one"
            if not skips_unfit:
                raise InputError(f"{message}. data.skip_unfit=true leaves such rows out") from None
            skipped.append(message)
        else:
            found.setdefault(canonical, tokens)
    repeats = rows - len(skipped) - len(found)
    summary = f"{name}: {len(found):,} molecules from {rows:,} rows; {repeats:,} repeats"
    if skipped:
        summary += f" and {len(skipped):,} unfit rows left out, the first at {skipped[0]}"
    if not found:
        raise InputError(summary)
    ordered = sorted(found)
    names = np.frombuffer(" ".join(ordered).encode(), np.uint8)
    return {"tokens": np.stack([found[each] for each in ordered]), "smiles": names}, summary
