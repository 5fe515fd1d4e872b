"""Finds the boards of one set that are in another, up to symmetry. This needs no JAX.

Sudoku's symmetries relabel the values, reorder the bands, the stacks and the lines within each,
and transpose a board with square boxes. For any other problem, only relabelling is tried.

Colour refinement gives each board a fingerprint that no symmetry changes. Where two fingerprints
agree, a search finds the symmetry itself and checks it, so the answer is exact.
"""

import collections
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rmdc.kernels.problem import Problem, box_shape, sudoku

Boards = NDArray[np.uint8]  # [board, cell]
Hashes = NDArray[np.uint32]
_ROUNDS = 3
_CHUNK_CELLS = 1 << 16  # Small enough for the cache.


class Overlap(NamedTuple):
    lines: NDArray[np.int64]  # Where the other set has an image of each board, or 0.
    is_exact: NDArray[np.bool_]  # Whether it has the very board; `lines` then names that one.


class _Colours(NamedTuple):
    rows: Hashes  # [board, side]
    columns: Hashes
    values: Hashes  # [board, 1 + side]


def symmetries(problem: Problem) -> str:
    return "symmetry" if _is_sudoku(problem) else "relabelling"


def overlap(
    boards: Boards, others: Iterable[tuple[Boards, NDArray[np.int64]]], problem: Problem
) -> Overlap:
    """`others` is read once, in chunks of boards with their line numbers, and is not kept."""
    distinct, inverse = np.unique(boards, axis=0, return_inverse=True)
    lines, is_exact = np.zeros(len(distinct), np.int64), np.zeros(len(distinct), bool)
    is_plain, side = _is_sudoku(problem), problem.values
    waiting = collections.defaultdict(list)
    for view in _transposes(distinct, problem):
        for index, fingerprint in enumerate(fingerprints(view, problem).tolist()):
            waiting[fingerprint].append((index, view[index]))
    index_of = {board.tobytes(): index for index, board in enumerate(distinct)}

    for chunk, numbers in others:
        found = fingerprints(chunk, problem).tolist()
        for row in [row for row, fingerprint in enumerate(found) if fingerprint in waiting]:
            other = chunk[row]
            if (same := index_of.pop(other.tobytes(), None)) is not None:
                lines[same], is_exact[same] = numbers[row], True
            for index, board in waiting[found[row]]:
                if not lines[index] and _is_image(board, other, side if is_plain else None):
                    lines[index] = numbers[row]
            waiting[found[row]] = [each for each in waiting[found[row]] if not lines[each[0]]]
    return Overlap(lines[inverse.ravel()], is_exact[inverse.ravel()])


def fingerprints(boards: Boards, problem: Problem) -> NDArray[np.uint64]:
    """Returns a hash of each board and its rules that no symmetry but transposition changes.

    Weights store these, so their values are a part of that format. Boards with the same fingerprint
    are images of each other, except for rare and highly regular ones.
    """
    size, side, found = max(_CHUNK_CELLS // problem.cells, 1), problem.values, []
    is_plain = _is_sudoku(problem)
    for chunk in np.split(boards, range(size, len(boards), size)):
        if is_plain:
            parts: Iterable[Hashes] = _refined(chunk, _plain(len(chunk), side))
        else:
            names = _mixed(np.arange(1, problem.cells + 1, dtype=np.uint32))
            parts = [_by_value(chunk, np.broadcast_to(names, chunk.shape), side)[:, 1:]]
        found.append(widened(np.concatenate(list(parts), 1)).sum(1))
    return np.concatenate(found) + _rules(problem)


def views(boards: Boards, problem: Problem) -> NDArray[np.uint64]:
    """Returns `[board, view]`: the fingerprints of all of each board's images."""
    return np.stack([fingerprints(view, problem) for view in _transposes(boards, problem)], 1)


def _transposes(boards: Boards, problem: Problem) -> list[Boards]:
    side = problem.values
    if _is_sudoku(problem) and len(set(box_shape(side))) == 1:
        return [boards, boards.reshape(-1, side, side).mT.reshape(boards.shape)]
    return [boards]


def same_rules(first: Problem, second: Problem) -> bool:
    """Returns whether two problems have the same sizes and groups, in whatever order."""
    if first.is_all_different != second.is_all_different:
        return False
    return first is second or np.array_equal(_rules(first), _rules(second))


def _is_sudoku(problem: Problem) -> bool:
    return problem.cells == problem.values**2 and same_rules(problem, sudoku(problem.values))


def _rules(problem: Problem) -> NDArray[np.uint64]:
    """Hashes the groups as a set of sets. Padding hashes to 0, and so adds nothing."""
    groups = widened(widened(problem.table + 1).sum(-1)).sum(-1, keepdims=True)
    return widened(groups + np.uint64(problem.cells << 8 | problem.values))[..., 0]


def widened(words: NDArray[Any]) -> NDArray[np.uint64]:
    """Applies SplitMix64's finaliser, which is a bijection of 64-bit words."""
    words = words.astype(np.uint64)
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> 31


def _mixed(hashes: Hashes) -> Hashes:
    hashes = (hashes ^ hashes >> 16) * np.uint32(0x85EBCA6B)
    return (hashes ^ hashes >> 13) * np.uint32(0xC2B2AE35)


def _summed(hashes: Hashes, axis: int) -> Hashes:
    return hashes.sum(axis, np.uint32, keepdims=True)


def _by_value(boards: Boards, hashes: Hashes, values: int) -> Hashes:
    """The sum over the cells that hold each value. Float64 adds these exactly."""
    places = (np.arange(len(boards))[:, None] * (values + 1) + boards).ravel()
    sums = np.bincount(places, hashes.ravel(), len(boards) * (values + 1))
    return sums.astype(np.uint64).astype(np.uint32).reshape(len(boards), values + 1)


def _plain(count: int, side: int) -> _Colours:
    rows, columns = (np.full((count, side), kind, np.uint32) for kind in (1 << 8, 1 << 16))
    return _Colours(rows, columns, np.tile(np.array([2] + [1] * side, np.uint32), (count, 1)))


def _refined(boards: Boards, colours: _Colours) -> _Colours:
    """Each line and value takes in the colours of what it meets, a few times over."""
    rows, columns, values = colours
    count, side = rows.shape
    height, width = box_shape(side)

    def with_neighbours(lines: Hashes, together: int) -> Hashes:
        bands = lines.reshape(count, side // together, together)
        return _mixed(bands + _mixed(_summed(bands, 2))).reshape(count, side)

    for _ in range(_ROUNDS):
        held = np.take_along_axis(values, boards, 1).reshape(count, side, side)
        cells = _mixed(rows[:, :, None] + columns[:, None] + held)
        boxes = cells.reshape(count, side // height, height, side // width, width)
        cells = _mixed(boxes + _mixed(_summed(_summed(boxes, 2), 4))).reshape(cells.shape)
        rows = with_neighbours(rows + _summed(cells, 2)[:, :, 0], height)
        columns = with_neighbours(columns + _summed(cells, 1)[:, 0], width)
        values = _mixed(values + _by_value(boards, cells, side))
    return _Colours(rows, columns, values)


def _is_image(board: Boards, other: Boards, side: int | None) -> bool:
    if side is None:
        return _is_relabelling(board, other)
    return _search(np.stack([board, other]), _plain(2, side))


def _is_relabelling(board: Boards, other: Boards) -> bool:
    pairs = {(0, 0), *zip(board.ravel().tolist(), other.ravel().tolist(), strict=True)}
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _search(pair: Boards, colours: _Colours) -> bool:
    """Matches one line of the first board with each like it in the second, until none are alike."""
    colours = _refined(pair, colours)
    if not all(np.array_equal(*np.sort(part)) for part in colours):
        return False
    # In a full board, fixing rows alone tells no other lines apart, so the kinds take turns.
    for kind in sorted((0, 1), key=lambda kind: len(np.unique(colours[kind]))):
        alike = colours[kind][0][:, None] == colours[kind][1]
        if (choices := alike.sum(1)).max() > 1:
            line = np.where(choices > 1, choices, len(choices) + 1).argmin()
            for partner in np.flatnonzero(alike[line]):
                marked = [part.copy() for part in colours]
                marked[kind][[0, 1], [line, partner]] += 1
                if _search(pair, _Colours(*marked)):
                    return True
            return False
    side = colours.rows.shape[1]
    rows, columns = ((lines[0][:, None] == lines[1]).argmax(1) for lines in colours[:2])
    keeps_bands = all(
        np.ptp(order.reshape(-1, size) // size, axis=1).max() == 0
        for order, size in zip((rows, columns), box_shape(side), strict=True)
    )
    return keeps_bands and _is_relabelling(pair[0], pair[1].reshape(side, side)[rows][:, columns])
