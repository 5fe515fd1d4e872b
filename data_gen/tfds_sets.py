"""Our generated sets as TFDS data sets, and puzzles read from TFDS. It needs no TensorFlow.

Importing this registers `rmdc_puzzles`, so `tfds.data_source("rmdc_puzzles/sudoku")` works.
"""

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import read_only_builder

from rmdc.data_gen import SPLITS, generate, problems
from rmdc.data_gen.families import Examples
from rmdc.data_gen.reading import symbols
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

_CHUNK = 4096


@dataclasses.dataclass(eq=False)
class Recipe(tfds.core.BuilderConfig):
    """The difficulty applies to the training split alone, as it does in a config."""

    family: str = "sudoku"
    seed: int = 0
    train_size: int = 10_000
    held_out_size: int = 1000
    min_guesses: int = 0
    climb: int = 0


class RmdcPuzzles(tfds.core.GeneratorBasedBuilder):
    """Generated puzzles with a solution each. Record i is example i of `rmdc generate`."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = [  # noqa: RUF012
        *(Recipe(name=name, family=name) for name in problems.NAMES),
        Recipe(name="sudoku_hard", min_guesses=4),
    ]

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"file_format": "array_record", **options})

    def _info(self) -> tfds.core.DatasetInfo:
        name = self.builder_config.family
        problem = problems.problem_named(name)
        board = tfds.features.Tensor(shape=(problem.cells,), dtype=np.uint8, encoding="bytes")
        features = {"puzzle": board, "solution": board}
        if graphs := problems.graphs_named(name):
            features["groups"] = tfds.features.Tensor(shape=(graphs.edges, 2), dtype=np.int32)
        return tfds.core.DatasetInfo(
            builder=self,
            description="Puzzles with a solution each. A board has a value a cell, 0 for a blank.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("puzzle", "solution"),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator]:
        return {split: self._generate_examples(split) for split in SPLITS}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        recipe, is_train = self.builder_config, split == "train"
        chunks = generate.stream(
            recipe.family,
            seed=recipe.seed,
            split=split,
            count=recipe.train_size if is_train else recipe.held_out_size,
            min_guesses=recipe.min_guesses * is_train,
            climb=recipe.climb * is_train,
        )
        given = ([column for column in chunk if column is not None] for chunk in chunks)
        rows = (row for columns in given for row in zip(*columns, strict=True))
        for index, row in enumerate(rows):
            yield index, dict(zip(("puzzle", "solution", "groups"), row, strict=False))


def prepare(builder: RmdcPuzzles) -> None:
    """Builds the files unless they exist. The runs of a sweep may all ask at once."""
    root = Path(builder.data_dir_root)
    root.mkdir(parents=True, exist_ok=True)
    if not sys.stderr.isatty():
        tfds.disable_progress_bar()
    with filelock.FileLock(root / f".{builder.name}.lock"), contextlib.redirect_stdout(sys.stderr):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )


def read(name: str, split: str, problem: Problem) -> Examples:
    """Reads a data set's files under TFDS_DATA_DIR. Ours are built if need be; none is fetched.

    `solutions` is None unless the examples bring their own `groups`.
    """
    records = opened(name, split, "puzzle", f"the data set {name}")
    features = records.dataset_info.features
    wanted = ("puzzle", "solution", "groups") if "groups" in features else ("puzzle",)
    if "groups" in features and "solution" not in features:
        raise InputError(f"the data set {name} has groups, so it needs a feature named solution")
    columns: dict[str, list[np.ndarray]] = {feature: [] for feature in wanted}
    for first, chunk in in_chunks(records):
        for feature, column in columns.items():
            values = [record[feature] for record in chunk]
            if feature != "groups":
                values = [
                    _board(value, problem, f"{name}, record {number} of {split}: its {feature}")
                    for number, value in enumerate(values, first)
                ]
            column.append(np.stack(values))
    if not columns["puzzle"]:
        raise InputError(f"split {split!r} of the data set {name} has no puzzles")
    arrays = {feature: np.concatenate(column) for feature, column in columns.items()}
    return Examples(arrays["puzzle"], arrays.get("solution"), arrays.get("groups"))


def opened(name: str, split: str, feature: str, title: str) -> Any:
    """Returns the records of a split, which must have `feature`. Errors call the set `title`."""
    try:
        records = _builder(name).as_data_source(split)
    except InputError:
        raise
    except Exception as error:  # TFDS raises many kinds for a name, a split or a format.
        reason = " ".join(str(error).split())[:400]
        raise InputError(f"cannot read split {split!r} of {title}: {reason}") from None
    features = records.dataset_info.features
    if not isinstance(features, tfds.features.FeaturesDict) or feature not in features:
        raise InputError(f"{title} has no feature named {feature}")
    return records


def in_chunks(records: Any) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Yields many records at a time, after the number of the first, which counts from 1."""
    for first in range(0, len(records), _CHUNK):
        yield first + 1, records.__getitems__(range(first, min(first + _CHUNK, len(records))))


def _builder(name: str) -> tfds.core.DatasetBuilder:
    try:
        return read_only_builder.builder_from_files(name)
    except tfds.core.DatasetNotFoundError:
        if name.partition("/")[0].partition(":")[0] != RmdcPuzzles.name:
            raise
    builder = tfds.builder(name)
    prepare(builder)
    return read_only_builder.builder_from_files(name)


def _board(value: Any, problem: Problem, what: str) -> np.ndarray:
    if isinstance(value, bytes | str):
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        value = list(symbols.decode(text))
    board = np.ravel(value)
    if len(board) != problem.cells or board.dtype.kind not in "iu":
        raise InputError(f"{what} must be {problem.cells} integers, got {len(board)} {board.dtype}")
    if board.min() < 0 or board.max() > problem.values:
        raise InputError(f"{what} has a value outside 0 to {problem.values}")
    return board.astype(np.uint8)
