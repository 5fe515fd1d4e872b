"""Turns a model's trace into one self-contained page. `trace.html` draws it."""

import base64
import json
import zlib
from importlib import resources

import numpy as np

from rmdc.boards.marks import CHOSEN
from rmdc.boards.trace import Trace
from rmdc.data_gen.reading import layout, symbols
from rmdc.kernels.problem import PADDING, Problem, lines

FORMAT_VERSION = 1
LEVELS = 20  # Beliefs are kept to the nearest 5%, which hides noise that would not compress.
MAX_BELIEFS = 1 << 24  # Beyond this, evenly spaced frames are kept: 23,000 of a 9x9 board.


def page(trace: Trace, board: np.ndarray, problem: Problem, title: str = "") -> str:
    """Returns the HTML that steps through `trace`, the model's work on `board`."""
    total = len(trace.beliefs)
    count = min(total, max(2, MAX_BELIEFS // (problem.cells * problem.values)))
    kept = np.linspace(0, total - 1, count).round().astype(int)
    groups = [[cell for cell in group if cell != PADDING] for group in problem.groups.tolist()]
    side = layout.side_of(problem)
    is_grid = side is not None and all(set(line) in map(set, groups) for line in lines(side))
    data = {
        "format_version": FORMAT_VERSION,
        "title": title or symbols.to_text(board),
        "symbols": symbols.SYMBOLS[1 : problem.values + 1],
        "clues": np.asarray(board).tolist(),
        "groups": groups,
        "side": side if is_grid else None,
        "solved": bool(trace.solved),
        "answer": _last_board(trace) if trace.solved and total else None,
        "recurrences": total,
        "kept": kept.tolist() if count < total else None,
        "conflict": _levels(np.asarray(trace.conflict), 100).tolist(),
        "events": [
            [int(at), kind, int(cell), int(value)] for at, kind, cell, value in trace.events
        ],
        "levels": LEVELS,
        "frames": _packed(np.asarray(trace.beliefs)[kept], np.asarray(trace.marks)[kept]),
    }
    # With no "<" in the data, no text can close its element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    template = resources.files(__package__).joinpath("trace.html").read_text("utf-8")
    return template.replace("TRACE_DATA", text)


def _last_board(trace: Trace) -> list[int]:
    """Taken before rounding, which can tie a cell's two best values."""
    return (np.argmax(trace.beliefs[-1] + (trace.marks[-1] == CHOSEN), axis=-1) + 1).tolist()


def _levels(shares: np.ndarray, levels: int) -> np.ndarray:
    return np.rint(np.clip(np.nan_to_num(shares), 0, 1) * levels).astype(np.uint8)


def _packed(beliefs: np.ndarray, marks: np.ndarray) -> str:
    """A byte for each frame, cell and value: the mark times 32, plus the belief's level."""
    states = _levels(beliefs, LEVELS) | marks.astype(np.uint8) << 5
    return base64.b64encode(zlib.compress(states.tobytes())).decode()
