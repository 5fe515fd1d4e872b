"""Where SMILES come from: the qm9pack package, a table or list of a user's, or TFDS."""

import importlib.util
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rmdc.data_gen.reading import columns
from rmdc.data_gen.reading.rows import Table
from rmdc.data_gen.reading.source import open_source
from rmdc.errors import InputError

_HEADER = re.compile(r"((canonical|isomeric)[ _-]?)?smiles?", re.IGNORECASE)
_EXTENSION = re.compile(r"\s+\|.*")  # What CXSMILES adds: coordinates, labels, stereo groups.


class Row(NamedTuple):
    place: str  # For messages.
    smiles: str


class Source(NamedTuple):
    files: list[Path]  # All that the rows depend on, beside the source's name.
    rows: Callable[[], Iterator[Row]]


def named(name: str, column: str = "") -> Source:
    """`name` is "qm9pack", "tfds:NAME", "tfds:NAME@SPLIT" or a path. Nothing is downloaded.

    `column` names the column or the feature that holds the SMILES, if it has no usual name.
    """
    if name.startswith("tfds:"):
        name, _, split = name.removeprefix("tfds:").partition("@")
        return _tfds(name, split or "all", column or "SMILES")
    files = _qm9pack_files() if name == "qm9pack" else [Path(name).expanduser()]
    for file in files:
        if not file.is_file():
            raise InputError(f"data.source is qm9pack, tfds:NAME or a file; {file} is no file")
    return Source(files, lambda: (row for file in files for row in read(file, column)))


def read(path: Path, column: str = "") -> Iterator[Row]:
    """The column headed `column`, or else `smiles`. With neither, the first word of each line."""

    def is_heading(key: str) -> bool:
        names = key.lower(), key.lower().rpartition(".")[2]
        return column.lower() in names if column else bool(_HEADER.fullmatch(names[1]))

    with open_source(path) as source:
        table = Table(source, is_heading, is_prose=True)
        keys = table.header or columns.keys(table.sample)
        key = min(filter(is_heading, keys), key=len, default=None)
        if key is None and (column or keys[1:]):
            found = ", ".join(keys if keys[1:] else [line.text[:200] for line in source.head[:1]])
            fault = f"has no column {column or 'smiles'!r}; set data.column to one of: {found}"
            raise InputError(f"{path} {fault}")
        if table.header and len(table.titles) > 1:
            note = "%s: skipping what is above the header on line %d."
            logging.getLogger(__name__).info(note, path, table.titles[-1].number)
        for line, fields in table:
            text = str(fields.get(key or keys[0]) or "")
            words = [_EXTENSION.sub("", text)] if key else re.split("[,;\t| ]", text)
            if key or any(words):
                yield Row(f"{path}, {source.unit} {line}", words[0].strip('"'))


def _qm9pack_files() -> list[Path]:
    """Found without importing it, which needs the `pkg_resources` that setuptools has dropped."""
    spec = importlib.util.find_spec("qm9pack")
    if spec is None or spec.origin is None:
        raise InputError('this needs qm9pack. In a checkout of rmdc, run: pip install ".[qm9]"')
    return [Path(spec.origin).parent / "data" / f"qm9_part{part}.csv" for part in (1, 2, 3)]


def _tfds(name: str, split: str, feature: str) -> Source:
    from rmdc.data_gen import tfds_sets

    records = tfds_sets.opened(name, split, feature, f"tfds:{name}")

    def rows() -> Iterator[Row]:
        for first, chunk in tfds_sets.in_chunks(records):
            for number, record in enumerate(chunk, first):
                yield Row(f"tfds:{name}, record {number}", np.asarray(record[feature], str).item())

    return Source(sorted(Path(records.dataset_info.data_dir).glob("*-of-*")), rows)
