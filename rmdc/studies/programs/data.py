"""Training batches in buckets of size, held-out graphs, and hints of a node's degree."""

import bisect
import functools
import math

import jax
import numpy as np
from jaxtyping import Float, Int

from rmdc.data_gen import SPLITS
from rmdc.data_gen.programs import corpus
from rmdc.data_gen.programs.graph import DATA, EXECUTION, MOTIFS, NONE, PAD
from rmdc.errors import InputError
from rmdc.evidence.hashes import json_sha256
from rmdc.studies.programs.arrays import Tree, padded
from rmdc.studies.programs.settings import ProgramSettings
from rmdc.training import sharding

Batch = dict[str, np.ndarray]
_ROWS = 8  # A batch is a multiple of this, so that it splits over devices.
_MOST_KNOWN = 0.5


def true_degrees(batch: Batch) -> Int[np.ndarray, "2 batch node"]:
    """Each node's in-degree and out-degree."""
    rows, degrees = np.arange(len(batch["kinds"]))[:, None], []
    for own, others in ((EXECUTION, DATA), (DATA, EXECUTION)):
        degrees.append((batch["kinds"] == own).astype(int))
        np.add.at(degrees[-1], (rows, batch["parents"]), batch["kinds"] == others)
    return np.stack(degrees)


class Data:
    def __init__(self, settings: ProgramSettings) -> None:
        self._settings, self._train, self._seed = settings.data, settings.train, settings.seed
        self.sizes = settings.data.buckets

    @functools.cached_property
    def _splits(self) -> dict[str, list[Tree]]:
        found = corpus.load(self._settings.corpus, self.sizes[-1])
        return {name: [*map(Tree.of, getattr(found, name))] for name in SPLITS}

    def graphs(self, split: str, most: int) -> list[Tree]:
        if trees := [tree for tree in self._splits[split] if len(tree.motifs) <= most]:
            return trees
        raise InputError(
            f"the corpus {self._settings.corpus} has no {split} graph of 4 to {most} nodes"
        )

    def train_sha256(self) -> str:
        return json_sha256(self._splits["train"])

    @functools.cached_property
    def _buckets(self) -> list[list[Tree]]:
        buckets: list[list[Tree]] = [[] for _ in self.sizes]
        for tree in self.graphs("train", self.sizes[-1]):
            buckets[bisect.bisect_left(self.sizes, len(tree.motifs))].append(tree)
        return buckets

    def batch(self, step: int) -> Batch:
        """Draws about `train.nodes` nodes from one bucket. Every graph is equally likely."""
        draws = np.random.default_rng([self._seed, step])
        batches = [*map(len, self._buckets)] / self._rows
        return self._drawn(draws.choice(len(batches), p=batches / batches.sum()), draws)

    def batch_of_each_bucket(self) -> list[Batch]:
        """Returns a batch of every shape that training can draw, if the devices can share each."""
        used = [bucket for bucket, members in enumerate(self._buckets) if members]
        rows = math.lcm(_ROWS, jax.device_count())
        nodes = rows * math.lcm(*(self.sizes[bucket] for bucket in used))
        advice = f"; every bucket's does if train.nodes is a multiple of {nodes}"
        for bucket in used:
            sharding.require_divisible(self._rows[bucket], advice)
        return [self._drawn(bucket, np.random.default_rng(0)) for bucket in used]

    @functools.cached_property
    def _rows(self) -> Int[np.ndarray, " bucket"]:
        """They ignore the number of devices, so that a run's batches are the same everywhere."""
        return _ROWS * (self._train.nodes // (_ROWS * np.array(self.sizes))).clip(1)

    def _drawn(self, bucket: int, draws: np.random.Generator) -> Batch:
        members = self._buckets[bucket]
        trees = [members[i] for i in draws.integers(len(members), size=self._rows[bucket])]
        batch = padded(trees, self.sizes[bucket])
        is_partly_known = draws.random((len(trees), 1)) < self._train.partly_known
        share = is_partly_known * draws.uniform(0, _MOST_KNOWN, (len(trees), 1))
        known = (draws.random(batch["kinds"].shape) < share) & (batch["kinds"] != NONE)
        return batch | {"known": known, "degrees": self.hints(batch, draws)}

    @functools.cached_property
    def _mean_degrees(self) -> Float[np.ndarray, "2 motif"]:
        batch = padded(self.graphs("train", self.sizes[-1]), self.sizes[-1])
        motifs = batch["motifs"].ravel()
        sums = [np.bincount(motifs, each.ravel(), PAD + 1) for each in true_degrees(batch)]
        return (sums / np.bincount(motifs, minlength=PAD + 1).clip(1)).astype(np.float32)

    def expected_degrees(self, batch: Batch) -> Float[np.ndarray, "2 batch node"]:
        """The mean in-degree and out-degree of each node's motif, over the training set."""
        return self._mean_degrees[:, batch["motifs"]]

    def hints(self, batch: Batch, draws: np.random.Generator) -> Float[np.ndarray, "batch node"]:
        shape = batch["motifs"].shape
        match self._settings.degrees:
            case "expected":
                return self.expected_degrees(batch)[0]
            case "random":
                return self.expected_degrees({"motifs": draws.integers(len(MOTIFS), size=shape)})[0]
            case "true":
                return true_degrees(batch)[0].astype(np.float32)
        return np.zeros(shape, np.float32)
