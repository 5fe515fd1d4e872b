"""What a learned solver has to beat, each under the same decoder or with none."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from rmdc.boards import Boards, decoding, singles
from rmdc.boards.marks import Board
from rmdc.boards.settings import PassSettings
from rmdc.data_gen.instances import Instance
from rmdc.kernels import ops
from rmdc.kernels.problem import MAX_VALUES, Problem

_LABEL = "decoding by the hand rule"


def hand_rule(problem: Problem, decoder: PassSettings) -> Callable[..., decoding.Decoded]:
    """Returns a decoder of `(puzzles, budget=None)` that has singles in the network's place."""
    rule = singles.HandRule(problem.cells, problem.values)
    decode = decoding.BatchDecoder(rule, decoder, problem)
    return functools.partial(decode, {}, groups=problem.groups, label=_LABEL)


def hand_rule_on_each(
    instances: Sequence[Instance], decoder: PassSettings, with_sets: bool = False
) -> decoding.Decoded:
    """Decodes puzzles that bring their own rules, with singles in the network's place."""

    def decode(puzzles: Boards, template: Problem, groups: Any) -> decoding.Decoded:
        rule = singles.HandRule(template.cells, template.values, with_sets)
        return decoding.BatchDecoder(rule, decoder, template)({}, puzzles, groups, label=_LABEL)

    return decoding.by_bucket(decode, instances)


@jax.jit
def greedy_solves(puzzles: Board, problem: Problem) -> Bool[Array, " board"]:
    """Gives the blank with the fewest legal values its lowest one, and never takes it back."""

    def fill_one(_: Array, boards: Board) -> Board:
        legal = ops.legal_sets(boards, problem=problem)
        counts = jnp.where(boards == 0, jax.lax.population_count(legal), MAX_VALUES + 1)
        is_next = (jnp.arange(problem.cells) == counts.argmin(-1, keepdims=True)) & (boards == 0)
        lowest = jax.lax.population_count((legal & -legal) - 1) + 1  # Illegal if there is none.
        return jnp.where(is_next, lowest, boards).astype(jnp.uint8)

    boards = jax.lax.fori_loop(0, (puzzles == 0).sum(-1).max(), fill_one, puzzles)
    return ops.check(boards, puzzles, problem=problem)
