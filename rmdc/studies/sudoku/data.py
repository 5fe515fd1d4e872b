"""The examples that a config's `data` section describes."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int32

from rmdc.data_gen import families, generate, symmetries
from rmdc.data_gen.families import Examples
from rmdc.errors import InputError
from rmdc.evidence.hashes import arrays_sha256

# Keeps the draw of a batch apart from the key that the trainer gives the loss at the same step.
_BATCH_STREAM = 2**32 - 1


def sha256(examples: Examples) -> str:
    return arrays_sha256({k: v for k, v in examples._asdict().items() if v is not None})


class Data:
    def __init__(self, settings: Any, seed: int, batch_size: int) -> None:
        if batch_size < 1 or settings.train_size < 0:
            raise InputError("train.pool must be at least 1, and data.train_size at least 0")
        if settings.implementation not in ("auto", "native", "xla", "pallas"):
            raise InputError(
                "data.implementation is auto, native, xla or pallas, "
                f"got {settings.implementation!r}"
            )
        self.family = families.family(settings.family)
        self._settings, self._seed, self._batch_size = settings, seed, batch_size
        self._implementation = settings.implementation.replace("auto", "") or None
        self._difficulty = dict(min_guesses=settings.min_guesses, climb=settings.climb)
        self._draw = jax.jit(self._batch)

    def held_out(self, split: str, count: int) -> Examples:
        """Unfiltered, whatever the difficulty of the training puzzles."""
        return generate.generate(
            self.family, self._settings.seed, split, count, implementation=self._implementation
        )

    @functools.cached_property
    def train_set(self) -> Examples | None:
        """None if every batch is generated afresh."""
        if not self._settings.train_size:
            return None
        examples = generate.generate(
            *(self.family, self._settings.seed, "train", self._settings.train_size),
            implementation=self._implementation,
            **self._difficulty,
        )
        return jax.device_put(examples)

    def batch(self, step: int) -> Examples:
        return self._draw(self.train_set, step)

    def _batch(self, train_set: Examples | None, step: Int32[Array, ""]) -> Examples:
        size = self._batch_size
        key = jax.random.fold_in(
            jax.random.fold_in(jax.random.key(self._seed), _BATCH_STREAM), step
        )
        rows_key, symmetry_key = jax.random.split(key)
        if train_set is None:
            indices = jax.random.bits(rows_key, (size,), jnp.uint32)
            examples = generate.examples(
                *(self.family, self._settings.seed, "train", indices),
                implementation=self._implementation,
                **self._difficulty,
            )
        else:
            rows = jax.random.randint(rows_key, (size,), 0, len(train_set.puzzles))
            examples = jax.tree.map(lambda leaf: leaf[rows], train_set)
        if not self._settings.augment:
            return examples
        puzzles, solutions = jax.vmap(symmetries.augment, (0, None, 0, 0))(
            jax.random.split(symmetry_key, size),
            *(self.family.problem, examples.puzzles, examples.solutions),
        )
        return examples._replace(puzzles=puzzles, solutions=solutions)
