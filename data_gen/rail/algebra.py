"""Typed states, and the nine transactions that are the only way to change one.

`apply` and `execute` take any batch shape. An illegal transaction sets the status to REJECT and
changes nothing else.
"""

import enum
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Integer

Tensor = jax.Array | np.ndarray
NO_ROOT = -1


class Sizes(NamedTuple):
    slots: int
    types: int
    values: int
    relations: int
    edges: int  # The most that a state may hold.
    clauses: int  # The most in a command.
    steps: int  # The most in a schedule.


class Status(enum.IntEnum):
    OPEN = 0
    ANSWER = 1
    ABSTAIN = 2
    REJECT = 3


class Op(enum.IntEnum):
    ALLOC = 0
    WRITE = 1
    CLEAR = 2
    LINK = 3
    UNLINK = 4
    SET_ROOT = 5
    COMMIT = 6  # This and the two below end a schedule, with ANSWER, ABSTAIN and REJECT.
    HALT = 7
    REJECT = 8


class State(NamedTuple):
    """A slot that is not live has type 0, value 0 and no edge, and is not the root."""

    live: Bool[Tensor, "*batch slot"]
    types: Integer[Tensor, "*batch slot"]
    values: Integer[Tensor, "*batch slot"]
    edges: Bool[Tensor, "*batch relation slot slot"]
    root: Integer[Tensor, "*batch"]
    status: Integer[Tensor, "*batch"]


class Schedule(NamedTuple):
    """Transactions along the last axis; without that axis, one transaction."""

    opcode: Integer[Tensor, "*batch step"]
    source: Integer[Tensor, "*batch step"]
    target: Integer[Tensor, "*batch step"]
    relation: Integer[Tensor, "*batch step"]
    type: Integer[Tensor, "*batch step"]
    value: Integer[Tensor, "*batch step"]


_READERS = dict(  # The opcodes that read each operand.
    source=np.arange(Op.COMMIT),
    target=np.array([Op.LINK, Op.UNLINK]),
    relation=np.array([Op.LINK, Op.UNLINK]),
    type=np.array([Op.ALLOC]),
    value=np.array([Op.WRITE]),
)


def reached(opcodes: Integer[Tensor, "*batch step"]) -> Bool[Tensor, "*batch step"]:
    """The steps up to and including the first that ends the schedule."""
    ends = opcodes >= Op.COMMIT.value
    return ends.cumsum(-1) == ends


def used(opcodes: Integer[Tensor, "*batch step"]) -> Schedule:
    """Returns for each field the steps that read it."""
    is_reached = reached(opcodes)
    reads = {name: (opcodes[..., None] == ops).any(-1) for name, ops in _READERS.items()}
    return Schedule(is_reached, **{name: is_reached & mask for name, mask in reads.items()})


def canonical(schedule: Schedule) -> Schedule:
    """Zero in every field that nothing reads, so that equal programs are equal arrays."""
    masks = used(schedule.opcode)
    return Schedule(*(field * mask for field, mask in zip(schedule, masks, strict=True)))


def apply(state: State, transaction: Schedule, sizes: Sizes) -> State:
    """An opcode ignores the operands that it does not read, whatever they hold."""
    source = transaction.source[..., None] == jnp.arange(sizes.slots)
    target = transaction.target[..., None] == jnp.arange(sizes.slots)
    relation = transaction.relation[..., None] == jnp.arange(sizes.relations)
    edge = relation[..., :, None, None] & source[..., None, :, None] & target[..., None, None, :]
    has_source = (source & state.live).any(-1)
    has_ends = has_source & (target & state.live).any(-1) & relation.any(-1)
    is_type = (transaction.type >= 0) & (transaction.type < sizes.types)
    is_value = (transaction.value >= 0) & (transaction.value < sizes.values)
    is_open = state.status == Status.OPEN.value

    def does(op: Op, is_legal: Tensor | bool = True) -> jax.Array:
        return jnp.asarray(is_open & (transaction.opcode == op.value) & is_legal)

    allocs = does(Op.ALLOC, (source & ~state.live).any(-1) & is_type)
    writes = does(Op.WRITE, has_source & is_value)
    clears = does(Op.CLEAR, has_source)
    links = does(Op.LINK, has_ends & ((state.edges | edge).sum((-3, -2, -1)) <= sizes.edges))
    unlinks = does(Op.UNLINK, has_ends)
    roots = does(Op.SET_ROOT, has_source)

    born, written, cleared = (flag[..., None] & source for flag in (allocs, writes, clears))
    cut = unlinks[..., None, None, None] & edge
    cut |= cleared[..., None, :, None] | cleared[..., None, None, :]
    loses_root = clears & (state.root == transaction.source)
    changes = allocs | writes | clears | links | unlinks | roots
    status = jnp.where(does(Op.HALT), Status.ABSTAIN.value, Status.REJECT.value)
    status = jnp.where(does(Op.COMMIT), Status.ANSWER.value, status)
    after = State(
        live=(state.live | born) & ~cleared,
        types=jnp.where(born, transaction.type[..., None], state.types) * ~cleared,
        values=jnp.where(written, transaction.value[..., None], state.values) * ~cleared,
        edges=(state.edges | links[..., None, None, None] & edge) & ~cut,
        root=jnp.where(roots, transaction.source, jnp.where(loses_root, NO_ROOT, state.root)),
        status=jnp.where(is_open & ~changes, status, state.status),
    )
    return jax.tree.map(lambda new, old: new.astype(old.dtype), after, state)


@functools.partial(jax.jit, static_argnames="sizes")
def execute(state: State, schedule: Schedule, sizes: Sizes) -> State:
    """The state after every step. It is still OPEN if no step ended the schedule."""
    steps = jax.tree.map(lambda field: jnp.moveaxis(field, -1, 0), schedule)
    return jax.lax.scan(lambda now, step: (apply(now, step, sizes), None), state, steps)[0]
