"""Propagation under any rules, for boards that share their groups: a board in each lane.

A row is a cell, and its word has a bit for each candidate. Every lane visits the same group at the
same time, so the groups are read as scalars. A group is a run of *members*, each a cell with a mask
of its candidates. Singles only ever remove candidates, so any order reaches the same fixpoint.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from rmdc.kernels.links import AT_LEAST_ONE, AT_MOST_ONE, EXACTLY_ONE, NONE
from rmdc.kernels.pallas.launch import Rows, Table, launch
from rmdc.kernels.pallas.rules import Tally, Word, flag, select
from rmdc.kernels.problem import Problem

# On a TPU these take 12 MiB of vector memory, and 256 KiB of scalar memory.
MAX_CELLS = 768
MAX_MEMBERS = 2**14


class _Groups(NamedTuple):
    """Arrays of int32, or a kernel's references to them. A member of padding has the mask 0."""

    total: Any  # [1]: how many groups there are.
    bounds: Any  # [group + 1]: where each one's members start.
    kinds: Any  # [group]
    cells: Any  # [member]
    masks: Any  # [member]


def fit(problem: Problem) -> bool:
    """Returns whether all boards share the problem's groups, and these are within the limits."""
    table = problem.table
    members = table.size if problem.is_all_different else len(table)
    is_small = problem.cells + problem.hidden <= MAX_CELLS and members <= MAX_MEMBERS
    return table.ndim == 2 and is_small


def fixpoint(words: Table, problem: Problem, hidden_singles: bool) -> Table:
    """Returns what singles leave of each cell's word. A contradiction empties at least one."""
    groups = _of_cells(problem) if problem.is_all_different else _of_links(problem)
    kernel = functools.partial(
        _kernel,
        cells=len(words),
        values=problem.values if problem.is_all_different else None,
        hidden_singles=hidden_singles,
    )
    return launch(kernel, [words], [len(words)], shared=groups)[0]


def _of_cells(problem: Problem) -> _Groups:
    table = jnp.asarray(problem.groups)
    (count, size), is_cell = table.shape, (table >= 0) & (table < problem.cells)
    return _Groups(
        jnp.full(1, count, jnp.int32),
        size * jnp.arange(count + 1, dtype=jnp.int32),
        jnp.where(is_cell.sum(1) == problem.values, EXACTLY_ONE, AT_MOST_ONE).astype(jnp.int32),
        (table * is_cell).ravel(),
        flag(is_cell).ravel(),
    )


def _of_links(problem: Problem) -> _Groups:
    links, candidates = problem.groups, (problem.cells + problem.hidden) * problem.values
    is_link = (links.candidate >= 0) & (links.candidate < candidates)
    cell, value = jnp.divmod(links.candidate * is_link, problem.values)
    starts_group = jnp.diff(jnp.asarray(links.group), prepend=-2) != 0
    starts_member = starts_group | (jnp.diff(cell, prepend=-1) != 0)
    group, member = (each.cumsum(dtype=jnp.int32) - 1 for each in (starts_group, starts_member))
    zeros = jnp.zeros(len(cell), jnp.int32)
    return _Groups(
        group[-1:] + 1,
        jnp.pad(zeros.at[group].max(member + 1), (1, 0)),
        zeros.at[group].max(links.kind * is_link),
        zeros.at[member].max(cell),
        zeros.at[member].add(jnp.int32(is_link) << value),
    )


def _kernel(*refs: Any, cells: int, values: int | None, hidden_singles: bool) -> None:
    *shared, start, words = refs
    words.copy(start, 0, cells)
    groups, zero = _Groups(*shared), start.read(1)[0] & 0
    visit = functools.partial(_visit, groups, words, zero, values, hidden_singles)

    def sweep(flags: tuple[Word, Word]) -> tuple[Word, Word]:
        return lax.fori_loop(0, groups.total[0], visit, (zero, flags[1]))

    lax.while_loop(lambda flags: jnp.min(flags[0] & ~flags[1]) != 0, sweep, (~zero, zero))


def _visit(
    groups: _Groups,
    words: Rows,
    zero: Word,
    values: int | None,
    hidden_singles: bool,
    group: Int32[Array, ""],
    flags: tuple[Word, Word],
) -> tuple[Word, Word]:
    """Applies one group, and adds to the flags of the lanes that have changed and that are dead.

    With `values`, it is a group of cells that must differ, and each bit is a group of its own.
    Otherwise all the bits say the same.
    """
    begin, end, kind = groups.bounds[group], groups.bounds[group + 1], groups.kinds[group]

    def read(member: Array) -> tuple[Word, Word, Word]:
        """Returns a member's word, whether it can meet the group, and whether it must."""
        (word,), mask = words.read(1, groups.cells[member]), groups.masks[member]
        if values:
            return word, word & mask, word & mask & _is_at_most_one_bit(word)
        can = flag(word & mask != 0)
        return word, can, can & flag(word & ~mask == 0)

    def count(member: Array, tallies: tuple[Tally, Tally]) -> tuple[Tally, Tally]:
        _, can, must = read(member)
        return tallies[0].plus(Tally(can)), tallies[1].plus(Tally(must))

    able, sure = lax.fori_loop(begin, end, count, (Tally(zero, zero),) * 2)
    allows_one, forbids = flag(kind & AT_MOST_ONE != 0), flag(kind == NONE)
    needs_one = flag(kind & (AT_LEAST_ONE if hidden_singles else 0) != 0)
    every_value = int(np.uint32(2 ** (values or 1) - 1).view(np.int32))
    is_starved = flag(~able.once & needs_one & every_value != 0)

    def strike(member: Array, flags: tuple[Word, Word]) -> tuple[Word, Word]:
        (word, can, must), mask = read(member), groups.masks[member]
        shut_out = (sure.once & ~must | sure.twice) & allows_one | forbids
        is_last = can & ~able.twice & needs_one
        if values:  # A cell cannot be the last place of two values.
            kept = select(flag(is_last == 0), word, is_last & _is_at_most_one_bit(is_last))
        else:
            kept = word & (mask | ~is_last)
        kept &= ~(shut_out & mask) & ~(is_starved & flag(mask != 0))
        words.write([kept], groups.cells[member])
        return flags[0] | flag(kept != word), flags[1] | flag(kept == 0)

    return lax.fori_loop(begin, end, strike, flags)


def _is_at_most_one_bit(word: Word) -> Word:
    return flag(word & (word - 1) == 0)
