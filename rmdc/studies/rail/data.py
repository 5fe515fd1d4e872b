"""The episodes of a run, in their order, and the registry of the training ones."""

import functools
from pathlib import Path

import numpy as np
from jaxtyping import Integer

from rmdc.data_gen.rail import rectangles
from rmdc.data_gen.rail.algebra import Sizes
from rmdc.data_gen.rail.rectangles import Episodes
from rmdc.errors import InputError
from rmdc.studies.rail import registry as registries
from rmdc.studies.rail.registry import Registry
from rmdc.studies.rail.settings import RailSettings


class Data:
    """Nothing here depends on the architecture's seed, and nothing is made until it is needed."""

    def __init__(self, settings: RailSettings) -> None:
        self.sizes = Sizes(**settings.sizes.as_dict())
        self._settings, self._bound = settings.data, settings.registry

    @functools.cached_property
    def train(self) -> Episodes:
        return self.population("train", self._settings.train_size)

    @functools.cached_property
    def registry(self) -> Registry:
        """The training set's registry. It is checked against its hashes, even if just built."""
        own = Registry.of(self.train.truth.program.opcode, self.train.sha256)
        hashes = {name: getattr(self._bound, name) for name in own.hashes}
        if not self._bound.path:
            hashes = {name: pinned or own.hashes[name] for name, pinned in hashes.items()}
            return registries.parse(own.content, **hashes, path=Path(registries.FILE_NAME))
        if not all(hashes.values()):
            raise InputError("registry.path needs registry.file_sha256 and registry.payload_sha256")
        loaded = registries.load(Path(self._bound.path).expanduser(), **hashes)
        if loaded != own:
            raise InputError(f"{self._bound.path} is inconsistent with this run's training traces")
        return loaded

    @functools.cached_property
    def _classes(self) -> Integer[np.ndarray, " n"]:
        return self.registry.classes(self.train.truth.program.opcode)

    def batch(self, step: int) -> tuple[Episodes, Integer[np.ndarray, " batch"]]:
        """Episodes and their skeletons' classes. Each epoch shuffles the episodes anew."""
        size, count = self._settings.batch_size, len(self._classes)
        epochs, places = np.divmod((step - 1) * size + np.arange(size), count)
        rows = [
            _shuffled(count, self._settings.ordering, epoch)[place]
            for epoch, place in zip(epochs.tolist(), places, strict=True)
        ]
        return rectangles.take((self.train, self._classes), np.array(rows))

    def scored(self, split: str, size: int) -> Episodes:
        """The first `size` rectangles of a split, in the run's ordering."""
        count = self._settings.train_size if split == "train" else self._settings.held_out_size
        first = _shuffled(count, self._settings.ordering, 0)[:size]
        return rectangles.take(self.population(split, count), rectangles.cells(first))

    def population(self, split: str, count: int) -> Episodes:
        return rectangles.generate(self.sizes, self._settings.seed, split, count)


@functools.lru_cache(maxsize=4)
def _shuffled(count: int, ordering: int, epoch: int) -> Integer[np.ndarray, " count"]:
    return np.random.RandomState([ordering, epoch]).permutation(count)
