"""Deterministic examples: number i depends only on the family, seed, split and difficulty."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Integer

from rmdc.data_gen import difficulty, families, problems, split_number, splits, stated
from rmdc.data_gen.families import Boards, Examples, Family
from rmdc.data_gen.randomness import Seeds, fold_in
from rmdc.data_gen.rejection import first_accepted
from rmdc.errors import InputError
from rmdc.kernels import devices, library

EXAMPLES_PER_SEED = 2**32

_SOLUTION_PATIENCE = 1024
# Settings are refused unless a few trial examples each pass within about this many 9x9 draws.
_TRIAL_PATIENCE = 2**14
_TRIAL_EXAMPLES = 8
_MARGIN = 32  # The real run is this much more patient, so that chance does not stop it.
_CHUNK = 4096  # 9x9 puzzles in one call; fewer of anything dearer.


@dataclasses.dataclass(frozen=True)
class _Recipe:
    """All that is fixed at compile time."""

    family: Family
    min_guesses: int
    climb: int
    implementation: str | None
    threads: int = dataclasses.field(default_factory=library.threads)  # Compiled into native calls.

    def __post_init__(self) -> None:
        if not 0 <= self.min_guesses <= difficulty.MAX_GUESSES:
            raise InputError(
                f"min_guesses must be from 0 to {difficulty.MAX_GUESSES}, got {self.min_guesses}"
            )
        if not 0 <= self.climb < 2**31:
            raise InputError(f"climb must be from 0 to {2**31 - 1} rounds, got {self.climb}")
        if self.climb and self.family.pose is not None:
            raise InputError(f"climb needs puzzles made by removing clues, not {self.family.name}")

    @property
    def cost(self) -> float:
        """Roughly what one draw costs, in plain 9x9 puzzles."""
        problem = self.family.problem
        return (1 + self.climb) * (1 if problem.is_sudoku9 else 4 * max(problem.cells / 81, 1) ** 3)

    @property
    def trial_patience(self) -> int:
        least = 16 if self.family.puzzle_fingerprint is None else 256  # Nine in ten may be refused.
        return max(round(_TRIAL_PATIENCE / self.cost), least)

    def fastest_device(self) -> contextlib.AbstractContextManager:
        """Outside `jit`, the host's C++ verifier is used even where there is an accelerator."""
        is_native = self.implementation in (None, "native") and library.load("verifier")
        return devices.on_host() if is_native else contextlib.nullcontext()


def examples(
    family: Family | str,
    seed: int | Integer[Array, ""],
    split: str,
    indices: Integer[ArrayLike, " n"],
    *,
    min_guesses: int = 0,
    climb: int = 0,
    implementation: str | None = None,
) -> Examples:
    """Returns the examples numbered `indices`. It is pure, and `seed` and `indices` may be traced.

    Args:
      family: A `Family`, or a name that `rmdc generate` takes, if its puzzles have one shape.
      seed: Each seed has its own sequence of examples.
      split: "train", "validation" or "test".
      indices: The examples' numbers in that sequence.
      min_guesses: Keeps only puzzles on which the reference search guesses this often. A filter
        that almost nothing passes is an `InputError`, raised while tracing.
      climb: Rounds of hill climbing towards harder puzzles, before the filter.
      implementation: The verifier's back end. It does not change the result.
    """
    recipe = _Recipe(_resolved(family), min_guesses, climb, implementation)
    return _examples(recipe, seed, split, indices)


def generate(
    family: Family | str,
    seed: int,
    split: str,
    count: int,
    start: int = 0,
    *,
    min_guesses: int = 0,
    climb: int = 0,
    implementation: str | None = None,
) -> Any:
    """Returns `count` examples, numbered from `start`, as `Examples` of NumPy arrays.

    Puzzles that bring their own rules, such as "killer", differ in shape, so they come as a list of
    `Instance`. The other arguments are those of `examples`. Unless `implementation` names another
    back end, the C++ verifier makes them on the CPU, whatever the default device is.

    >>> generate("sudoku", seed=0, split="test", count=3).puzzles.shape
    (3, 81)
    >>> generate("queens:side=8", seed=0, split="train", count=3)[0].puzzle.shape
    (8,)
    """
    if isinstance(family, str) and (own := stated.family_named(family)):
        if min_guesses or climb:
            raise InputError(f"{own.kind} takes neither min_guesses nor climb")
        return list(stated.instances(own, seed, split, count, start))
    options: dict = dict(min_guesses=min_guesses, climb=climb, implementation=implementation)
    chunks = stream(family, seed, split, count, start, **options)
    return jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)


def stream(
    family: Family | str,
    seed: int,
    split: str,
    count: int,
    start: int = 0,
    *,
    min_guesses: int = 0,
    climb: int = 0,
    implementation: str | None = None,
) -> Iterator[Examples]:
    """Yields what `generate` returns in one chunk or more, so that memory does not grow."""
    if min(start, count) < 0 or start + count > EXAMPLES_PER_SEED:
        raise InputError(
            f"a seed has examples 0 to {EXAMPLES_PER_SEED - 1}; cannot take {count} from {start}"
        )
    recipe = _Recipe(_resolved(family), min_guesses, climb, implementation)
    largest = max(round(_CHUNK / recipe.cost / (1 + min_guesses)), 8)
    calls = max(-(-count // largest), 1)
    size = -(-count // calls)  # Even chunks: one compilation, and little padding.
    for first in range(start, start + max(count, 1), max(size, 1)):
        wanted = min(size, start + count - first)
        with recipe.fastest_device():
            drawn = _examples(recipe, seed, split, np.uint32(first + np.arange(size)))
        chunk = jax.tree.map(lambda leaf, wanted=wanted: np.asarray(leaf)[:wanted], drawn)
        if not chunk.solutions.all():
            raise _unattainable(recipe, split)
        yield chunk


def _examples(recipe: _Recipe, seed: int | Array, split: str, indices: ArrayLike) -> Examples:
    with recipe.fastest_device():
        _require_attainable(recipe, split)
    indices = jnp.asarray(indices, jnp.uint32)
    patience = recipe.trial_patience * _MARGIN
    return _draw(recipe, patience, _seed_words(seed), split_number(split), indices)


def _resolved(family: Family | str) -> Family:
    return families.family(family) if isinstance(family, str) else family


def _seed_words(seed: int | Array) -> Seeds | np.ndarray:
    if isinstance(seed, jax.core.Tracer):
        high = seed >> 32 if seed.dtype.itemsize == 8 else jnp.zeros_like(seed)
        return jnp.stack([seed, high]).astype(jnp.uint32)
    if not 0 <= int(seed) < 2**64:
        raise InputError(f"a seed must be from 0 to 2**64 - 1, got {seed}")
    return np.array([int(seed) % 2**32, int(seed) >> 32], np.uint32)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _draw(recipe: _Recipe, patience: int, seed: Seeds, split: Array, indices: Array) -> Examples:
    family, implementation = recipe.family, recipe.implementation

    def propose_solutions(seeds: Seeds) -> tuple[Boards, Array]:
        solutions = family.draw_solutions(seeds, implementation)
        accepted = (solutions > 0).all(-1)
        if family.fingerprint is not None:
            accepted &= splits.in_split(family.fingerprint(solutions), split)
        return solutions, accepted

    def unfiltered(seeds: Seeds) -> Examples:
        solutions = first_accepted(
            propose_solutions,
            fold_in(seeds, 0),
            lanes=_lanes(len(seeds)),
            patience=_SOLUTION_PATIENCE,
        )
        drawn = family.draw_puzzles(fold_in(seeds, 1), solutions, implementation)
        if recipe.climb:
            drawn = difficulty.climbed(
                family, fold_in(seeds, 2), drawn, recipe.climb, implementation
            )
        return drawn

    def propose(seeds: Seeds) -> tuple[Examples, Array]:
        drawn = unfiltered(seeds)
        accepted = jnp.ones(len(seeds), bool)
        if recipe.min_guesses:
            rating = difficulty.guesses(family.problem, drawn, recipe.min_guesses, implementation)
            accepted &= rating >= recipe.min_guesses
        if family.puzzle_fingerprint is not None:
            accepted &= splits.in_split(family.puzzle_fingerprint(drawn.puzzles), split)
        # Without solutions to draw on, trying again is no use: the blank board reports it.
        return drawn, accepted | (drawn.solutions == 0).any(-1)

    # The seed is stirred first, or the next fold could cancel a difference between two seeds.
    seeds = fold_in(fold_in(fold_in(seed, 0), split), indices)
    if not recipe.min_guesses and family.puzzle_fingerprint is None:
        return unfiltered(fold_in(seeds, 0))
    return first_accepted(propose, seeds, lanes=_lanes(len(seeds)), patience=patience)


def _lanes(count: int) -> int:
    """A CPU pays for every lane, so it takes many narrow rounds; an accelerator pays per round."""
    return max(count // 8 if devices.platform() == "cpu" else 2 * count, min(count, 8), 1)


@functools.cache
def _require_attainable(recipe: _Recipe, split: str) -> None:
    """Tries the settings for real, even while tracing, because compiled code cannot raise."""
    number = split_number(split)
    name = recipe.family.name
    is_shipped = name in problems.NAMES and recipe.family is families.family(name)
    if is_shipped and not recipe.min_guesses:
        return
    indices = np.arange(_TRIAL_EXAMPLES, dtype=np.uint32)
    if not is_shipped:  # Asked apart, since a search that gives up is too slow to try often.
        seeds = np.stack([indices, indices], axis=-1)
        plant = jax.jit(lambda seeds: recipe.family.draw_solutions(seeds, recipe.implementation))
        if not np.asarray(plant.lower(seeds).compile()(seeds)).all(-1).any():
            raise InputError(f"found no solution of {name}: its rules may allow none")
    arguments = (_seed_words(0), np.int32(number), indices)
    trial = _draw.lower(recipe, recipe.trial_patience, *arguments).compile()(*arguments)
    if not np.asarray(trial.solutions).all():
        raise _unattainable(recipe, split)


def _unattainable(recipe: _Recipe, split: str) -> InputError:
    name = recipe.family.name
    if not recipe.min_guesses:
        return InputError(
            f"found no {split} solution of {name} in {_SOLUTION_PATIENCE} tries. It has too few "
            "to split: Family(name, problem, fingerprint=None) lets the splits overlap."
        )
    _require_attainable(dataclasses.replace(recipe, min_guesses=0, climb=0), split)
    return InputError(
        f"min_guesses={recipe.min_guesses} is out of reach for {name}: {recipe.trial_patience:,} "
        "puzzles in a row were easier. Lower it"
        + (", or raise climb." if recipe.family.pose is None else ".")
    )
