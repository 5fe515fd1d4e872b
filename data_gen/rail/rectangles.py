"""Episodes in rectangles: two worlds by two commands, under one query.

The answers differ along all four sides, and each command changes the answer in at least one world.
So neither ignoring an axis nor leaving the state as it was gets any pair right.
"""

import functools
import itertools
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Bool, Integer

from rmdc.data_gen import SPLITS
from rmdc.data_gen.rail import algebra, commands, interpreter, language, queries, worlds
from rmdc.data_gen.rail.algebra import Op, Schedule, Sizes, State, Status, Tensor
from rmdc.data_gen.rail.language import INTEGER, Command, Vocabulary, World
from rmdc.data_gen.rail.queries import Kind, Query
from rmdc.errors import InputError
from rmdc.evidence.hashes import arrays_sha256

_CANDIDATES = 4  # Commands tried on each pair of worlds.
_PAIRS = np.array([*itertools.combinations(range(_CANDIDATES), 2)])
_CHUNK_CELLS = 2**17  # Possible edges in one draw of worlds, which bounds its memory.
_LEAST_YIELD = 0.01
Tree = TypeVar("Tree")


class Source(NamedTuple):
    """All that a model may see before the query."""

    world: World
    command: Command


class Truth(NamedTuple):
    """What an episode should give. Only losses and scores may read it."""

    initial: State
    program: Schedule
    terminal: State
    answer: Integer[Tensor, "*batch"]


class Episodes(NamedTuple):
    """From `generate`, episode `4 * r + 2 * w + c` has rectangle r's world w and command c."""

    source: Source
    query: Query
    truth: Truth

    @property
    def sha256(self) -> str:
        return arrays_sha256({f"{i:02}": leaf for i, leaf in enumerate(jax.tree.leaves(self))})


def take(tree: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def cells(rectangles: Integer[np.ndarray, " n"]) -> Integer[np.ndarray, " 4*n"]:
    return (4 * rectangles[:, None] + np.arange(4)).ravel()


@functools.lru_cache(maxsize=len(SPLITS))
def generate(sizes: Sizes, seed: int, split: str, count: int) -> Episodes:
    """The first `count` rectangles of a split. Each depends only on the other arguments."""
    groups = max(_CHUNK_CELLS // (sizes.relations * max(sizes.slots, 8) ** 2), 2)
    chunks: list[Episodes] = []
    found = 0
    while found < count:
        # NumPy keeps this generator's streams fixed across releases, unlike `default_rng`'s.
        random = np.random.RandomState([seed, SPLITS.index(split), len(chunks)])
        chunks.append(_chunk(random, groups, sizes))
        found += len(chunks[-1].query.kind) // 4
        if found + 1 < _LEAST_YIELD * groups * len(chunks):
            raise InputError(f"almost no rectangle fits {sizes}; allow more steps or edges")
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: 4 * count], *chunks)


def _chunk(random: np.random.RandomState, groups: int, sizes: Sizes) -> Episodes:
    """A group is a cast of names, two worlds and a few commands. It gives a rectangle or none."""
    order = np.argsort(random.random_sample((groups, sizes.slots)))
    live = order >= random.randint(1, sizes.slots // 4 + 2, (groups, 1))
    names = np.argsort(random.random_sample((groups, language.NAMES)))[:, : sizes.slots]
    names = (names + Vocabulary.of(sizes).names).astype(INTEGER)
    states = worlds.draw(random, live.repeat(2, 0), sizes)
    cast = np.arange(groups).repeat(_CANDIDATES)
    candidates = commands.draw(random, names[cast], live[cast], order[cast].argmax(-1), sizes)

    group, w, c = np.indices((groups, 2, _CANDIDATES)).reshape(3, -1)
    initial, command = take(states, 2 * group + w), take(candidates, _CANDIDATES * group + c)
    program, fits = interpreter.program(initial, names[group], command, sizes)
    terminal = jax.device_get(algebra.execute(initial, program, sizes))
    is_legal = (terminal.status != Status.REJECT) | (program.opcode == Op.REJECT).any(-1)
    is_sound = fits & is_legal & (initial.edges.sum((1, 2, 3)) <= sizes.edges)

    after = queries.all_answers(terminal)
    before = queries.all_answers(states._replace(status=states.status + Status.ANSWER))
    every = queries.every(sizes)
    kept, pair, asked = _choose(
        random,
        before.reshape(groups, 2, 1, -1),
        after.reshape(groups, 2, _CANDIDATES, -1),
        is_sound.reshape(groups, 2, _CANDIDATES).all(1),
        np.asarray(every.kind),
    )
    world_rows = (2 * kept[:, None] + np.arange(2)).ravel()
    rows = (_CANDIDATES * world_rows[:, None] + pair.repeat(2, 0)).ravel()
    texts = worlds.describe(random, take(states, world_rows), names[world_rows // 2], sizes)
    asked = asked.repeat(4)
    return Episodes(
        Source(take(texts, np.arange(len(rows)) // 2), take(command, rows)),
        take(every, asked),
        Truth(*take((initial, program, terminal), rows), after[rows, asked]),
    )


def _choose(
    random: np.random.RandomState,
    before: Integer[np.ndarray, "group 2 1 query"],
    after: Integer[np.ndarray, "group 2 command query"],
    is_sound: Bool[np.ndarray, "group command"],
    kinds: Integer[np.ndarray, " query"],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups that hold a rectangle; for each, a kind of query, a query and two commands."""
    matters = (after[:, 0] != after[:, 1]) & (after != before).any(1) & is_sound[..., None]
    one, other = _PAIRS.T
    works = matters[:, one] & matters[:, other] & (after[:, :, one] != after[:, :, other]).all(1)
    kept = np.flatnonzero(works.any((1, 2)))

    def one_of(allowed: np.ndarray) -> np.ndarray:
        return (random.random_sample(allowed.shape) + allowed).argmax(-1)

    works, of_kind = works[kept], kinds == np.arange(len(Kind))[:, None]
    can_ask = works.any(1)[:, None] & of_kind
    rows = np.arange(len(kept))
    asked = one_of(can_ask[rows, one_of(can_ask.any(-1))])
    pair = one_of(works[rows, :, asked])
    return kept, _PAIRS[pair], asked
