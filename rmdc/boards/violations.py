"""Says which rules a partly filled board satisfies, leaves open or breaks. This needs no JAX.

A rule is broken only if no filling of the blanks obeys it, and satisfied only if every filling
does. Once its cells are filled it is one or the other.
"""

import collections
import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Integer, UInt8

from rmdc.boards import Boards
from rmdc.kernels import links
from rmdc.kernels.rules import (
    AllDifferent,
    AtLeastOne,
    AtMostOne,
    ExactlyOne,
    Less,
    Rule,
    Sum,
    Table,
    WeightedSum,
)

OPEN, SATISFIED, BROKEN = range(3)
OnCandidates = ExactlyOne | AtMostOne | AtLeastOne
Members = Integer[np.ndarray, "board member"]
Flags = Bool[np.ndarray, " board"]
Blame = Bool[np.ndarray, "board member"]


class Violations(NamedTuple):
    """How each rule stands on each board, and the filled cells that break one."""

    states: UInt8[np.ndarray, "board rule"]
    blamed: Bool[np.ndarray, "board cell"]


def cells_of(rule: Rule) -> Sequence[int]:
    """Returns a cell for each member of the rule. A user's own kind of rule may name none."""
    if isinstance(rule, OnCandidates | WeightedSum):
        return [cell for cell, _ in rule.candidates]
    return getattr(rule, "cells", ())


def find(rules: Sequence[Rule], boards: Boards, values: int) -> Violations:
    """Judges every rule on every board, where 0 is a blank."""
    states, blamed = np.empty((len(boards), len(rules)), np.uint8), np.zeros(boards.shape, bool)
    for index, rule in enumerate(rules):
        cells = np.array(cells_of(rule), int)
        is_satisfied, is_broken, at_fault = _judge(rule, boards, boards[:, cells], values)
        states[:, index] = np.where(is_broken, BROKEN, is_satisfied)
        board, member = np.nonzero(at_fault & is_broken[:, None])
        blamed[board, cells[member]] = True
    return Violations(states, blamed)


def _judge(rule: Rule, boards: Boards, held: Members, values: int) -> tuple[Flags, Flags, Blame]:
    filled = held > 0
    blanks = (~filled).sum(1)
    if isinstance(rule, OnCandidates):
        chosen = held == np.array([value for _, value in rule.candidates])
        fewest, most = chosen.sum(1), chosen.sum(1) + blanks
        low = 1 if rule.kind & links.AT_LEAST_ONE else 0
        high = 1 if rule.kind & links.AT_MOST_ONE else len(rule.candidates)
        is_broken = (fewest > high) | (most < low)
        return (fewest >= low) & (most <= high), is_broken, chosen | (most < low)[:, None]
    if isinstance(rule, WeightedSum):
        weights, (floor, ceiling) = np.array(rule.weights, np.int64), rule.bounds
        total = (held == np.array([value for _, value in rule.candidates])) @ weights
        fewest, most = total + ~filled @ weights.clip(max=0), total + ~filled @ weights.clip(min=0)
        return (fewest >= floor) & (most <= ceiling), (fewest > ceiling) | (most < floor), filled
    if isinstance(rule, AllDifferent):
        repeats = _repeats(held)
        return blanks == 0, repeats.sum(1) > 0, repeats
    if isinstance(rule, Sum):
        total = held.sum(1, dtype=np.int64)
        misses = (total + blanks > rule.equals) | (total + blanks * values < rule.equals)
        repeats = _repeats(held) & rule.distinct
        return blanks == 0, misses | repeats.any(1), repeats | (filled & misses[:, None])
    if isinstance(rule, Less):
        low_value, high_value = np.where(filled, held, [1, values]).T
        return blanks == 0, low_value >= high_value, filled
    if isinstance(rule, Table):
        return blanks == 0, ~_fits_a_row(rule, held), filled
    is_full = (boards > 0).all(1)
    holds = np.zeros(len(boards), bool)
    holds[is_full] = rule.holds(boards[is_full])
    return holds, is_full & ~holds, filled


def _repeats(held: Members) -> Blame:
    slots = held + (int(held.max(initial=0)) + 1) * np.arange(len(held))[:, None]
    return (held > 0) & (np.bincount(slots.ravel())[slots] > 1)


def _fits_a_row(table: Table, held: Members) -> Flags:
    """The rows that have a value in a column are kept as the bits of one integer."""
    allowed = np.array(table.allowed, int).reshape(len(table.allowed), len(table.cells))
    rows_with: dict[tuple[int, int], int] = collections.defaultdict(int)
    for column, entries in enumerate(allowed.T):
        for value in np.unique(entries).tolist():
            rows_with[column, value] = int.from_bytes(np.packbits(entries == value).tobytes())

    @functools.cache
    def fits(partial: tuple[int, ...]) -> bool:
        masks = (rows_with[column, value] for column, value in enumerate(partial) if value)
        return len(allowed) > 0 and functools.reduce(operator.and_, masks, -1) != 0

    return np.array([fits(tuple(partial)) for partial in held.tolist()], bool)
