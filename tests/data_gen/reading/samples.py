"""Boards made without rmdc, and the ways in which people write them down."""

import math
import random

ALPHABET = ".123456789ABCDEFGHIJKLMNOP"


def solved(side=9, seed=0):
    """A full Sudoku: shifted rows, with the values relabelled."""
    rows = {4: 2, 6: 2}.get(side, math.isqrt(side))
    labels = random.Random(seed).sample(range(1, side + 1), side)
    shifts = [side // rows * (row % rows) + row // rows for row in range(side)]
    return [labels[(shift + column) % side] for shift in shifts for column in range(side)]


def puzzle(side=9, seed=0, kept=0.4):
    draw = random.Random(seed).random
    return [value * (draw() < kept) for value in solved(side, seed)]


def line(board, blank="."):
    return "".join(ALPHABET[value] if value else blank for value in board)


def rows(board):
    side = math.isqrt(len(board))
    return [board[start : start + side] for start in range(0, len(board), side)]


def grid(board, between="", blank=".", before="", after=""):
    def cell(value):
        return (str(value) if between else ALPHABET[value]) if value else blank

    return "".join(before + between.join(map(cell, row)) + after + "\n" for row in rows(board))


def boxed(board, rule="------+-------+------", bar=" | ", between=" "):
    texts = [bar.join(between.join(line(row[i : i + 3])) for i in (0, 3, 6)) for row in rows(board)]
    return "\n".join([*texts[:3], rule, *texts[3:6], rule, *texts[6:], ""])


def obeys(solution, clues, groups):
    """The rules, checked on text."""
    keeps_clues = all(clue in (".", value) for clue, value in zip(clues, solution, strict=True))
    differs = all(len({solution[cell] for cell in group}) == len(group) for group in groups)
    return keeps_clues and differs and "." not in solution
