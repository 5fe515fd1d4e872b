"""Turns a model's trace into one self-contained page. `trace.html` draws it."""

import base64
import dataclasses
import json
import zlib
from importlib import resources

import numpy as np

from rmdc.boards import Board, Boards, layouts, violations
from rmdc.boards.layouts import shapes
from rmdc.boards.marks import CHOSEN
from rmdc.boards.trace import Trace
from rmdc.data_gen.reading import symbols
from rmdc.kernels.problem import Problem

FORMAT_VERSION = 2
LEVELS = 20  # Beliefs are kept to the nearest 5%, which hides noise that would not compress.
SURE = 0.9  # From this belief on, a value is drawn as filling its cell.
MAX_BELIEFS = 1 << 24  # Beyond this, evenly spaced frames are kept: 23,000 of a 9x9 board.


def page(trace: Trace, board: Board, problem: Problem, title: str = "") -> str:
    """Returns the HTML that steps through `trace`, the model's work on `board`."""
    layout, total = layouts.layout_of(problem), len(trace.beliefs)
    scopes = [violations.cells_of(rule) for rule in layout.rules]
    count = min(total, max(2, MAX_BELIEFS // max(problem.cells * problem.values, len(scopes))))
    kept = np.linspace(0, total - 1, count).round().astype(int)
    levels, marks = _levels(np.asarray(trace.beliefs)[kept], LEVELS), np.asarray(trace.marks)[kept]
    filled = _filled(levels, marks)
    if trace.solved and total:
        filled[-1] = _last_board(trace)
    filled = np.where(board, board, filled).astype(np.uint8)
    states, blamed = violations.find(layout.rules, filled, problem.values)
    data = {
        "format_version": FORMAT_VERSION,
        "title": title or (symbols.to_text(board) if np.any(board) else ""),
        "clues": np.asarray(board).tolist(),
        "layout": vars(dataclasses.replace(layout, rules=(), wording={})),
        "rules": [{"cells": cells, "text": layout.in_words(i)} for i, cells in enumerate(scopes)],
        "unit": shapes.UNIT,
        "solved": bool(trace.solved),
        "recurrences": total,
        "kept": kept.tolist() if count < total else None,
        "conflict": _levels(np.asarray(trace.conflict), 100).tolist(),
        "events": [
            [int(at), kind, int(cell), int(value)] for at, kind, cell, value in trace.events
        ],
        "levels": LEVELS,
        "sure": SURE,
        # A byte for each frame and candidate, for each frame and cell, and for each frame and rule.
        "frames": _packed(levels | marks.astype(np.uint8) << 5),
        "filled": _packed(filled | blamed.astype(np.uint8) << 7),
        "standings": _packed(states),
    }
    # With no "<" in the data, no text can close its element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    template = resources.files(__package__).joinpath("trace.html").read_text("utf-8")
    return template.replace("/* SHAPES_STYLE */", shapes.STYLE).replace("TRACE_DATA", text)


def _filled(levels: np.ndarray, marks: np.ndarray) -> Boards:
    """The value of each cell that has been guessed, or that the model is sure of, and else 0."""
    weights = np.where(marks == CHOSEN, LEVELS + 1, levels)
    return np.where(weights.max(-1) >= SURE * LEVELS, weights.argmax(-1) + 1, 0)


def _last_board(trace: Trace) -> list[int]:
    """Taken before rounding, which can tie a cell's two best values."""
    return (np.argmax(trace.beliefs[-1] + (trace.marks[-1] == CHOSEN), axis=-1) + 1).tolist()


def _levels(shares: np.ndarray, levels: int) -> np.ndarray:
    return np.rint(np.clip(np.nan_to_num(shares), 0, 1) * levels).astype(np.uint8)


def _packed(array: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(array.tobytes())).decode()
