"""The information boundary: what each stage of a system is handed, and in what order.

The compiler gets a reading of WORLD and the COMMAND. The query reader gets a terminal state and the
QUERY. No type here has room for an answer, a target or an oracle program.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Float, Integer

from rmdc.data_gen.rail import algebra
from rmdc.data_gen.rail.algebra import Schedule, Sizes, State, Tensor
from rmdc.data_gen.rail.language import INTEGER, Command, World
from rmdc.data_gen.rail.queries import Query
from rmdc.data_gen.rail.rectangles import Source


class ParsedWorld(NamedTuple):
    state: State
    names: Integer[Tensor, "batch slot"]


class System(NamedTuple):
    read: Callable[[World], State]
    compile: Callable[[ParsedWorld, Command], Schedule]
    answer: Callable[[State, Query], Float[Tensor, "batch answer"]]


class Result(NamedTuple):
    initial: State
    schedule: Schedule
    terminal: State


def carry_out(system: System, source: Source, sizes: Sizes, initial: State | None = None) -> Result:
    """Reads, compiles and executes, then deletes the system's copy of the source.

    `initial` stands in for the system's own reading, for the oracle-initial diagnostic.
    """
    for value, kind in ((source, Source), (source[0], World), (source[1], Command)):
        if type(value) is not kind:
            raise TypeError(f"a compiler is handed a {kind.__name__}, not {type(value).__name__}")
    world, command = copy = jax.tree.map(jnp.array, source)
    state = jax.device_get(system.read(world)) if initial is None else initial
    schedule = algebra.canonical(
        jax.device_get(system.compile(ParsedWorld(state, world.names), command))
    )
    schedule = Schedule(*(field.astype(INTEGER) for field in schedule))
    for array in jax.tree.leaves(copy):
        array.delete()
    return Result(state, schedule, jax.device_get(algebra.execute(state, schedule, sizes)))


def ask(system: System, terminal: State, query: Query) -> Float[Tensor, "batch answer"]:
    if type(terminal) is not State:
        raise TypeError(f"a query reader is handed a State, not {type(terminal).__name__}")
    return jax.device_get(system.answer(terminal, query))
