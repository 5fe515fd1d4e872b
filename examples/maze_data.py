"""Reads, makes and solves square mazes in the format of the Maze-Hard data set.

A folder has {train,test}_{inputs,labels}.npy, with a row of cells for each maze. To make one:

    python -m examples.maze_data FOLDER
"""

import math
import sys
from pathlib import Path

import numpy as np

from rmdc import InputError

WALL, OPEN, START, GOAL, PATH = 1, 2, 3, 4, 5


def read(folder: str, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns mazes [maze, cell], and their labels: the same with one shortest path drawn in."""
    files = [Path(folder, f"{split}_{part}.npy") for part in ("inputs", "labels")]
    try:
        mazes, labels = (np.load(file).astype(np.int32) for file in files)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read the {split} mazes in {folder!r}: {error}") from None
    is_table = mazes.ndim == 2 and mazes.size and mazes.shape == labels.shape
    if not is_table or math.isqrt(mazes.shape[1]) ** 2 != mazes.shape[1]:
        raise InputError(f"{files[0]} and its labels must both have the shape [mazes, side * side]")
    if not (is_sound := is_shortest(mazes, labels)).all():
        row = is_sound.argmin() + 1
        raise InputError(f"{files[1]}, row {row}: this is not its maze with a shortest path")
    return mazes, labels


def neighbours(cells: np.ndarray) -> np.ndarray:
    """Returns [direction, maze, cell]: the values above, below, to the left and to the right."""
    side = math.isqrt(cells.shape[1])
    grid = np.pad(cells.reshape(-1, side, side), ((0, 0), (1, 1), (1, 1)))
    shifted = grid[:, :-2, 1:-1], grid[:, 2:, 1:-1], grid[:, 1:-1, :-2], grid[:, 1:-1, 2:]
    return np.reshape(shifted, (4, *cells.shape))


def distances(mazes: np.ndarray, is_passable: np.ndarray) -> np.ndarray:
    """Searches breadth first. The start gets 1, its neighbours 2, and what is out of reach 0."""
    found = (front := mazes == START).astype(np.int32)
    while (front := neighbours(front).any(0) & is_passable & (found == 0)).any():
        found[front] = found.max() + 1
    return found


def is_shortest(mazes: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Whether each answer is its maze with any shortest path drawn in, and nothing else."""
    is_kept = (np.where(answers == PATH, OPEN, answers) == mazes) & (mazes >= WALL) & (mazes < PATH)
    has_ends = ((mazes == START).sum(1) == 1) & ((mazes == GOAL).sum(1) == 1)
    is_drawn = answers >= START
    least, own = (
        (distances(mazes, on) * (mazes == GOAL)).sum(1) for on in (mazes > WALL, is_drawn)
    )
    return is_kept.all(1) & has_ends & (own == least) & (is_drawn.sum(1) == least)


def solved(mazes: np.ndarray) -> np.ndarray:
    """Draws the shortest path that, from the goal back, prefers up to down to left to right."""
    far, side = distances(mazes, mazes > WALL), math.isqrt(mazes.shape[1])
    moves = np.array([-side, side, -1, 1])[(neighbours(far) == far - 1).argmax(0)]
    answers = mazes.copy()
    for row, cell in np.argwhere(mazes == GOAL):
        while far[row, cell] > 2:
            cell += moves[row, cell]
            answers[row, cell] = PATH
    return answers


def write(folder: str | Path, side: int = 9, train: int = 5000, test: int = 500) -> None:
    """Makes mazes with random walls. A path has at least `side` cells, and ties fall either way."""
    rng, count = np.random.default_rng(0), train + test
    mazes = np.where(rng.random((10 * count, side * side)) < 0.3, WALL, OPEN)
    np.put_along_axis(mazes, rng.random(mazes.shape).argsort()[:, :2], [[START, GOAL]], 1)
    mazes = mazes[distances(mazes, mazes > WALL)[mazes == GOAL] >= side][:count]
    mazes = mazes[np.sort(np.unique(mazes, axis=0, return_index=True)[1])]
    labels, transposed = solved(mazes), np.arange(side * side).reshape(side, side).T.ravel()
    labels[::2] = solved(mazes[::2, transposed])[:, transposed]
    Path(folder).mkdir(parents=True)
    for split, rows in ("test", slice(test)), ("train", slice(test, None)):
        np.save(Path(folder, f"{split}_inputs.npy"), mazes[rows].astype(np.uint8))
        np.save(Path(folder, f"{split}_labels.npy"), labels[rows].astype(np.uint8))


if __name__ == "__main__":
    write(sys.argv[1])
