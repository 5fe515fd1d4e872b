"""QUERY: a question about a terminal state, and its true answer."""

import enum
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Integer

from rmdc.data_gen.rail.algebra import NO_ROOT, Sizes, State, Status, Tensor
from rmdc.data_gen.rail.language import INTEGER


class Kind(enum.IntEnum):
    VALUE = 0  # Of `source`.
    ROOT_VALUE = 1
    DEGREE = 2  # How many successors `source` has in `relation`.
    LINKED = 3  # 1 or 0.


class Query(NamedTuple):
    kind: Integer[Tensor, "*batch"]
    relation: Integer[Tensor, "*batch"]
    source: Integer[Tensor, "*batch"]
    target: Integer[Tensor, "*batch"]


# An answer is a status, or NUMBERS plus a number. ANSWER's place says that there is no such slot.
ABSENT, NUMBERS = Status.ANSWER.value, len(Status)


def answer_count(sizes: Sizes) -> int:
    return NUMBERS + max(sizes.values, sizes.slots + 1)


def every(sizes: Sizes) -> Query:
    """Each question that can be asked, with zero in the fields that its kind does not read."""
    slots, relations = range(sizes.slots), range(sizes.relations)
    rows = [
        *itertools.product([Kind.VALUE], [0], slots, [0]),
        (Kind.ROOT_VALUE, 0, 0, 0),
        *itertools.product([Kind.DEGREE], relations, slots, [0]),
        *itertools.product([Kind.LINKED], relations, slots, slots),
    ]
    return Query(*np.array(rows, INTEGER).T)


def all_answers(state: State) -> Integer[np.ndarray, "n query"]:
    """Answers every query about each state, in the order of `every`."""
    live, _, values, edges, root, status = map(np.asarray, state)
    count = len(live)
    root_value = np.where(root == NO_ROOT, ABSENT, NUMBERS + values[np.arange(count), root])
    parts = [
        np.where(live, NUMBERS + values, ABSENT),
        root_value,
        NUMBERS + np.einsum("nrst->nrs", edges.astype(INTEGER)),
        INTEGER(NUMBERS) + edges,
    ]
    facts = np.concatenate([part.reshape(count, -1) for part in parts], -1, dtype=INTEGER)
    return np.where(status[:, None] == Status.ANSWER, facts, status[:, None])


def answers(state: State, query: Query, sizes: Sizes) -> Integer[np.ndarray, " n"]:
    """The true answer to each state's own query."""
    is_asked = (np.stack(query, -1)[:, None] == np.stack(every(sizes), -1)).all(-1)
    return all_answers(state)[is_asked]
