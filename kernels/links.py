"""Groups of candidates, which can state any rule. Importing this needs no JAX.

A *candidate* is one value of one cell, numbered `cell * values + value` with both from 0. A *link*
puts one candidate in one group. A group's kind says how many of its candidates a board may choose.
"""

import dataclasses
from typing import Any

import numpy as np

from rmdc.errors import InputError

PADDING = -1
# The last kind has the bits of the two before it.
NONE, AT_MOST_ONE, AT_LEAST_ONE, EXACTLY_ONE = range(4)
KINDS = 4


@dataclasses.dataclass(frozen=True, eq=False)
class Links:
    """A list of links. Its leading axes, if it has any, give each board a list of its own.

    Attributes:
      table: `int32[..., link, 2]`. A row is a candidate, and `KINDS * group + kind`. The links of
        a group are adjacent and in order of candidate, and rows of `PADDING` may follow them.
      count: A number above that of every group.
    """

    table: Any
    count: int

    @property
    def candidate(self) -> Any:
        """Each link's candidate, which is negative for padding."""
        return self.table[..., 0]

    @property
    def group(self) -> Any:
        """Each link's group, which is negative for padding."""
        return self.table[..., 1] // KINDS

    @property
    def kind(self) -> Any:
        """The kind of each link's group."""
        return self.table[..., 1] % KINDS

    def has(self, bit: int) -> Any:
        """Returns whether each link's group allows `AT_MOST_ONE`, or needs `AT_LEAST_ONE`."""
        return (self.candidate >= 0) & (self.kind & bit != 0)

    @property
    def forbids(self) -> Any:
        """Whether each link rules its candidate out."""
        return (self.candidate >= 0) & (self.kind == NONE)

    @property
    def shape(self) -> tuple[int, ...]:
        """The table's shape, whose leading axes are those of the boards."""
        return self.table.shape

    @property
    def ndim(self) -> int:
        """2 if all boards share these links."""
        return self.table.ndim

    def __getitem__(self, boards: Any) -> "Links":
        return Links(self.table[boards], self.count)

    def tree_flatten(self) -> tuple[tuple[Any], int]:
        """Splits the links into data and static fields, for JAX."""
        return (self.table,), self.count

    @classmethod
    def tree_unflatten(cls, count: int, data: tuple[Any]) -> "Links":
        """Joins them again."""
        return cls(data[0], count)


def links_of(groups: Any, values: int) -> Links:
    """Returns groups of either form as links. It takes NumPy and JAX arrays.

    In a group of cells that must differ, at most one has each value. Exactly one has it, if there
    are as many cells as values.
    """
    if isinstance(groups, Links):
        return groups
    xp, count = groups.__array_namespace__(), groups.shape[-2]
    cell, value = groups[..., None, :], xp.arange(values)[:, None]
    is_complete = (cell >= 0).sum(-1, keepdims=True) == values
    group = xp.arange(count)[:, None, None] * values + value
    tag = KINDS * group + xp.where(is_complete, EXACTLY_ONE, AT_MOST_ONE)
    rows = xp.stack(xp.broadcast_arrays(cell * values + value, tag), axis=-1)
    table = xp.where(cell[..., None] >= 0, rows, PADDING).astype(xp.int32)
    size = count * values * groups.shape[-1]
    return Links(table.reshape(*groups.shape[:-2], size, 2), count * values)


def checked(links: Links, candidates: int) -> Links:
    """Returns a read-only copy, in order of group and candidate, with the padding last."""
    table = np.asarray(links.table)
    if table.dtype.kind != "i" or table.ndim < 2 or table.shape[-1] != 2 or not table.shape[-2]:
        got = f"{table.dtype}{list(table.shape)}"
        raise InputError(f"links must be integers of shape [..., link, 2], got {got}")
    is_link = (table != PADDING).any(-1)
    is_wrong = is_link & ((table < 0) | (table >= (candidates, KINDS * links.count))).any(-1)
    keys = np.where(is_link, table[..., 1].astype(np.int64) << 32 | table[..., 0], 2**63 - 1)
    order = np.argsort(keys, stable=True)
    ordered = np.take_along_axis(table, order[..., None], -2).astype(np.int32)
    before, after = ordered[..., :-1, :], ordered[..., 1:, :]
    is_same_group = (before[..., 1] // KINDS == after[..., 1] // KINDS) & (after[..., 0] >= 0)
    is_odd = is_same_group & ((before[..., 0] == after[..., 0]) | (before[..., 1] != after[..., 1]))
    if is_wrong.any():
        row = table[is_wrong][0].tolist()
        raise InputError(f"the link {row} is outside {candidates} candidates, {links.count} groups")
    if is_odd.any():
        group = after[is_odd][0, 1] // KINDS
        raise InputError(f"group {group} repeats a candidate, or is of two kinds")
    ordered.setflags(write=False)
    return Links(ordered, links.count)
