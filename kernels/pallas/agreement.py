"""Tries each Pallas kernel against XLA on the device at hand, before it becomes a default there.

`python -m rmdc.kernels.pallas.agreement` tries them all, and exits with 1 if any differs.
"""

import functools
import logging
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from rmdc.kernels import devices, pallas, rules, xla
from rmdc.kernels.problem import SUDOKU, Problem, all_different, lines

# Each kernel, by its op and its form of problem.
KERNELS = (
    *((op, "9x9 Sudoku") for op in ("legal_sets", "propagate", "solve")),
    ("propagate", "groups of cells"),
    ("propagate", "groups of candidates"),
)
_BOARDS = 1100  # More than one block, and not a whole number of them, on a GPU and on a TPU.
_OPTIONS: dict[str, list[dict[str, Any]]] = {
    "legal_sets": [{}],
    "propagate": [{"allowed": None, "hidden_singles": each} for each in (True, False)],
    "solve": [{"allowed": None, "limit": 3, "budget": 24, "reference_rule": True}],
}
_log = logging.getLogger(__name__)


def is_trusted(op: str, problem: Problem) -> bool:
    """Returns whether an op has a kernel for the problem that works on the default device."""
    if op == "fill" or not pallas.covers(op, problem):
        return False
    if target := devices.target():
        return target.runs_pallas
    op = {"check": "legal_sets", "minimise": "solve"}.get(op, op)
    form = "groups of cells" if problem.is_all_different else "groups of candidates"
    device = devices.default()
    return runs_on(device) and _agrees(device, op, "9x9 Sudoku" if problem.is_sudoku9 else form)


def runs_on(device: Any) -> bool:
    """Returns whether a device is a TPU, or an NVIDIA GPU from Hopper on."""
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]  # AMD's is "gfx...".
    return device.platform == "tpu" or (major.isdecimal() and int(major) >= 9)


def fault(device: Any, op: str, form: str) -> str | None:
    """Returns how one of `KERNELS` fails on a device, or None if it gives what XLA gives."""

    def first_difference() -> str | None:
        problem, boards = sample(form)
        boards = jax.device_put(boards, device)
        for options in _OPTIONS[op]:

            def results(function: Callable[..., Any], options: Any = options) -> list[Any]:
                run = jax.jit(functools.partial(function, problem=problem, **options))
                return jax.tree.leaves(run(boards))

            expected = results(getattr(xla, op))
            try:
                if not all(map(np.array_equal, results(getattr(pallas, op)), expected)):
                    return "its results differ from XLA's"
            except Exception as error:  # Mosaic raises errors of many kinds.
                return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        return None

    with ThreadPoolExecutor(1) as pool:  # Another thread is outside of the caller's `jit`.
        return pool.submit(first_difference).result()


def sample(form: str) -> tuple[Problem, np.ndarray]:
    """Returns a problem of some form, and boards of it with no, one and many solutions."""
    row, column = np.divmod(np.arange(81), 9)
    problem, full = SUDOKU, (3 * row + row // 3 + column) % 9 + 1
    if form == "groups of cells":
        problem = all_different(81, 9, [*lines(9), (0, 10, 20), (2, 9)])
    elif form == "groups of candidates":
        pairs = [(cell, cell + 1) for cell in range(0, 80, 4)]
        stated = [
            *map(rules.AllDifferent, lines(9)),
            *(rules.Sum(pair, int(full[list(pair)].sum()), distinct=True) for pair in pairs),
            rules.Less((2, 3)),
            rules.AtLeastOne([(6, 7), (7, 1)]),
        ]
        problem = rules.problem_of(81, 9, stated)
    rng = np.random.default_rng(0)
    boards = full * (rng.random((_BOARDS, 81)) < rng.uniform(0.2, 0.8, (_BOARDS, 1)))
    boards[::5, 40] = rng.integers(1, 10, len(boards[::5]))
    return problem, boards.astype(np.uint8)


@functools.cache
def _agrees(device: Any, op: str, form: str) -> bool:
    if found := fault(device, op, form):
        message = "The Pallas kernel of %s on %s failed its check on this %s, so XLA is used: %s"
        _log.warning(message, op, form, device.device_kind, found)
    return not found


def main() -> int:
    """Prints a line for each kernel, as it runs on the default device."""
    device, failed = devices.default(), False
    for op, form in KERNELS:
        found = fault(device, op, form)
        print(f"{op} on {form}, on {device.device_kind}: {found or 'agrees with XLA'}", flush=True)
        failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
