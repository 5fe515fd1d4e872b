"""Naked and hidden singles: the hand-written rule that teaches the network, and is its control.

A naked single is a cell with one candidate left. A hidden single is the last candidate left in
a group that needs one, such as a value's last place in a row.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32, PRNGKeyArray

from rmdc.boards.denoisers import Denoiser, Heads, Params
from rmdc.boards.marks import EXCLUDED, OPEN, Groups, Marks, on_each_board
from rmdc.kernels.incidence import Incidence
from rmdc.kernels.links import AT_LEAST_ONE, AT_MOST_ONE, Links

Alive = Bool[Array, "board cell value"]

# A round passes messages out to the groups and back, which takes the network two applications.
APPLICATIONS_PER_ROUND = 2
_SURE = 1e4  # A logit that no threshold of a decoder doubts.


def rounds(
    marks: Marks, groups: Groups, count: int
) -> tuple[Bool[Array, "board round cell value"], Bool[Array, "board round cell value"]]:
    """Returns the candidates left after each of `count` rounds, and those that are in conflict.

    A candidate is in conflict if one of its groups has no place left, or two that are forced.
    """
    one_round = _round(marks, groups)

    def step(alive: Alive, _: None) -> tuple[Alive, tuple[Alive, Alive]]:
        alive, in_conflict = one_round(alive)
        return alive, (alive, in_conflict)

    _, labels = jax.lax.scan(step, marks != EXCLUDED, length=count)
    return labels[0].swapaxes(0, 1), labels[1].swapaxes(0, 1)


class _State(NamedTuple):
    is_struck: Alive
    in_conflict: Alive
    age: Int32[Array, " board"]


@dataclasses.dataclass(frozen=True)
class HandRule(Denoiser):
    """Singles in the network's place, at a round for every two evaluations.

    It finds all the candidates that are left equally likely, and no guess better than another.
    `with_sets` adds a round of the verifier's own propagation to each round of singles, which is
    stronger where a cell has several candidates in one group.
    """

    with_sets: bool = False

    def init(self, key: PRNGKeyArray) -> Params:
        return {}

    def initial_state(self, boards: int) -> _State:
        nothing = jnp.zeros((boards, self.cells, self.values), bool)
        return _State(nothing, nothing, jnp.zeros(boards, jnp.int32))

    @property
    def head_count(self) -> int:
        return 2

    def unroll(
        self,
        params: Mapping[str, Any],
        groups: Groups,
        marks: Marks,
        state: _State,
        steps: int,
        reported: int,
    ) -> tuple[_State, Heads]:
        one_round = _round(marks, groups, self.with_sets)
        # Where only the last of some whole rounds is reported, no step between them is needed.
        is_whole = reported == 1 and steps % APPLICATIONS_PER_ROUND == 0
        stride = APPLICATIONS_PER_ROUND if is_whole else 1

        def step(state: _State, _: None) -> tuple[_State, _State]:
            alive, in_conflict = one_round((marks != EXCLUDED) & ~state.is_struck)
            age = state.age + stride
            is_due = (age % APPLICATIONS_PER_ROUND < stride)[:, None, None]
            is_struck = state.is_struck | (is_due & ~alive & (marks == OPEN))
            state = _State(is_struck, state.in_conflict | (is_due & in_conflict), age)
            return state, state

        state, states = jax.lax.scan(step, state, length=steps // stride)
        heads = jnp.stack([-_SURE * states.is_struck, _SURE * states.in_conflict], 2)
        return state, heads[-reported:].swapaxes(0, 1)


def _round(
    marks: Marks, groups: Groups, with_sets: bool = False
) -> Callable[[Alive], tuple[Alive, Alive]]:
    if isinstance(groups, Links):

        def along_links(own: Incidence, alive: Alive, marks: Marks) -> tuple[Alive, Alive]:
            def by_group(flags: Array) -> Array:
                return own.in_group(own.of_candidates(flags))

            alive = alive & ~own.struck(alive) if with_sets else alive
            kinds = own.links.has(AT_MOST_ONE), own.links.has(AT_LEAST_ONE)
            return _singles(by_group, own.to_candidates, *kinds, marks, alive)

        return lambda alive: on_each_board(along_links, groups, alive, marks)

    _, cells, values = marks.shape
    membership = jax.nn.one_hot(groups, cells).sum(-2)
    is_complete = membership.sum(-1, keepdims=True) == values

    def by_group(by_cell: Array) -> Array:
        return membership @ by_cell.astype(jnp.float32)

    def by_cell(by_group: Array) -> Array:
        return membership.mT @ by_group.astype(jnp.float32)

    return functools.partial(_singles, by_group, by_cell, True, is_complete, marks)


def _singles(
    by_group: Callable[[Array], Array],
    by_cell: Callable[[Array], Array],
    allows_one: Array | bool,
    needs_one: Array,
    marks: Marks,
    alive: Alive,
) -> tuple[Alive, Alive]:
    """`by_group` sums over each group's candidates, and `by_cell` over each candidate's groups."""
    places, options = by_group(alive), alive.sum(-1, keepdims=True)
    sure = alive & ((options == 1) | (by_cell(needs_one & (places == 1)) > 0))
    sure_in_group, sure_in_cell = allows_one * by_group(sure), sure.sum(-1, keepdims=True)
    is_doubled = (by_cell(sure_in_group > 1) > 0) | (sure_in_cell > 1)
    has_no_place = (by_cell(needs_one & (places == 0)) > 0) | (options == 0)
    in_conflict = (sure & is_doubled) | has_no_place
    alive = sure | (alive & (by_cell(sure_in_group) + sure_in_cell == 0))
    return alive, in_conflict & (marks == OPEN)
