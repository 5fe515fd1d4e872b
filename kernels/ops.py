"""The verifier's public ops: they validate, flatten the batch and call a back end.

Each is batched over leading axes, which broadcast, and works under `jit` and `vmap`. A back end is
a module with the functions of `xla.py`, on one batch axis. It needs only `solve`: `minimise` is
built from that, and any other op that it lacks runs on XLA.
"""

import functools
import importlib
import math
import os
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, UInt8, UInt32

from rmdc.errors import InputError
from rmdc.kernels import contract, devices, library, xla
from rmdc.kernels.contract import Propagated, Solved
from rmdc.kernels.links import Links
from rmdc.kernels.problem import SUDOKU, Problem

IMPLEMENTATIONS = ("native", "xla", "pallas")
_ON_ACCELERATOR = "on an accelerator"  # The back end then depends on the op and the problem.

jax.tree_util.register_pytree_node_class(Problem)
jax.tree_util.register_pytree_node_class(Links)


def check(
    boards: ArrayLike,
    clues: ArrayLike | None = None,
    *,
    problem: Problem = SUDOKU,
    implementation: str | None = None,
) -> Bool[Array, "..."]:
    """Returns whether each board is full, obeys the rules and keeps its clues.

    Args:
      boards: Integers `[..., cell]`, with 0 for a blank.
      clues: The puzzles that the boards answer, if any.
      problem: The rules. By default, 9x9 Sudoku.
      implementation: "native", "xla" or "pallas". By default, the best that the platform has.
    """
    rows = {
        "boards": contract.as_boards("boards", boards, problem),
        "clues": None if clues is None else contract.as_boards("clues", clues, problem),
    }
    return _run("check", implementation, problem, rows)


def legal_sets(
    boards: ArrayLike, *, problem: Problem = SUDOKU, implementation: str | None = None
) -> UInt32[Array, "... cells"]:
    """Returns each cell's clue, or every value if it is blank, less the clues in its groups.

    A set is a word with bit `v - 1` for value `v`. The arguments are those of `check`.
    """
    rows = {"boards": contract.as_boards("boards", boards, problem)}
    return _run("legal_sets", implementation, problem, rows)


def propagate(
    boards: ArrayLike,
    *,
    hidden_singles: bool = True,
    allowed: ArrayLike | None = None,
    problem: Problem = SUDOKU,
    implementation: str | None = None,
) -> Propagated:
    """Returns the candidates that singles leave. A contradiction leaves none.

    Args:
      boards: Integers `[..., cell]`, with 0 for a blank.
      hidden_singles: Whether hidden singles are applied, as well as naked ones.
      allowed: The only candidates of each cell, as `uint32[..., cell]` with bit `v - 1` for value
        `v`.
      problem: The rules. By default, 9x9 Sudoku.
      implementation: "native", "xla" or "pallas". By default, the best that the platform has.
    """
    rows = _boards_within(boards, allowed, problem)
    return _run("propagate", implementation, problem, rows, hidden_singles=bool(hidden_singles))


def solve(
    boards: ArrayLike,
    limit: int = 2,
    implementation: str | None = None,
    *,
    problem: Problem = SUDOKU,
    budget: int | None = None,
    allowed: ArrayLike | None = None,
    reference_rule: bool = False,
) -> Solved:
    """Counts each board's solutions, and gives the first one that it finds.

    >>> int(solve([0] * 81, limit=5).count)
    5

    Args:
      boards: Integers `[..., cell]`, with 0 for a blank.
      limit: The count at which a board's search stops.
      implementation: "native", "xla" or "pallas". By default, the best that the platform has.
      problem: The rules. By default, 9x9 Sudoku.
      budget: The guesses after which a board's count is `OUT_OF_BUDGET`. By default, no limit.
      allowed: The only candidates of each cell, as `uint32[..., cell]` with bit `v - 1` for value
        `v`.
      reference_rule: Whether the guesses and the first solution must be the same on every back end.
    """
    return _run(
        "solve",
        implementation,
        problem,
        _boards_within(boards, allowed, problem),
        limit=contract.whole_number("limit", limit, least=1),
        budget=contract.guess_budget(budget),
        reference_rule=bool(reference_rule),
    )


def fill(
    seeds: ArrayLike, *, problem: Problem = SUDOKU, implementation: str | None = None
) -> UInt8[Array, "... cells"]:
    """Returns a pseudo-random full board for each seed, or zeros if none was found.

    A seed is a pair of uint32. The other arguments are those of `check`.
    """
    rows = {"seeds": contract.integer_rows("seeds", seeds, 2).astype("uint32")}
    return _run("fill", implementation, problem, rows)


def minimise(
    boards: ArrayLike,
    order: ArrayLike,
    *,
    budget: int | None = None,
    problem: Problem = SUDOKU,
    implementation: str | None = None,
) -> UInt8[Array, "... cells"]:
    """Blanks each cell of `order` in turn, unless the puzzle would gain a solution.

    With a `budget`, a cell is blanked only if `solve` with the reference rule then counts exactly
    one solution within it. Entries of `order` that name no cell, such as -1, are skipped.
    """
    rows = {
        "boards": contract.as_boards("boards", boards, problem),
        "order": contract.integer_rows("order", order, problem.cells).astype("int32"),
    }
    return _run("minimise", implementation, problem, rows, budget=contract.guess_budget(budget))


def _default_implementation() -> str:
    if devices.platform() != "cpu":
        # XLA does not split a Pallas kernel between devices.
        may_try = os.environ.get("RMDC_PALLAS") != "0" and devices.may_run_kernels()
        return _ON_ACCELERATOR if may_try else "xla"
    if library.load("verifier") is None:
        _say_that_xla_is_used()
        return "xla"
    return "native"


@functools.cache
def _say_that_xla_is_used() -> None:
    print("rmdc: the C++ verifier was not built, so the slower xla one is used", file=sys.stderr)


def _boards_within(boards: Any, allowed: Any, problem: Problem) -> dict[str, Any]:
    if allowed is not None:
        allowed = contract.integer_rows(
            "allowed", allowed, contract.require_problem(problem).cells
        ).astype("uint32")
    return {"boards": contract.as_boards("boards", boards, problem), "allowed": allowed}


def _run(
    op: str, implementation: str | None, problem: Problem, rows: dict[str, Any], **options: Any
) -> Any:
    contract.require_problem(problem)
    if implementation and implementation not in IMPLEMENTATIONS:
        raise InputError(f"implementation must be one of {IMPLEMENTATIONS}, got {implementation!r}")
    if implementation == "native" and library.load("verifier") is None:
        raise InputError("the native verifier was not built: reinstall rmdc with a C++ compiler")
    if implementation == "native" and devices.platform() != "cpu":
        return _run_on_host(op, problem, rows, options)
    implementation = implementation or _default_implementation()
    return _run_batched(problem, rows, op, implementation, (*options.items(),), library.threads())


def _run_on_host(op: str, problem: Problem, rows: dict[str, Any], options: dict[str, Any]) -> Any:
    if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((problem, rows))):
        with devices.on_host():
            if devices.platform() == "cpu":
                return _run(op, "native", problem, jax.device_get(rows), **options)
    raise InputError(
        f"the native verifier runs on a CPU, and this would compile it for a "
        f"{devices.platform().upper()}: leave the implementation to rmdc, or ask for xla"
    )


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _run_batched(
    problem: Problem,
    rows: dict[str, Any],
    op: str,
    implementation: str,
    options: tuple[tuple[str, Any], ...],
    threads: int,
) -> Any:
    del threads  # Only here to key the cache: native code is compiled for a number of threads.

    def on_flat_batch(groups: Array, rows: dict[str, Any]) -> Any:
        if groups.ndim == 2:
            return devices.by_row(on_device, groups, rows)
        return devices.by_row(lambda _, both: on_device(*both), (), (groups, rows))

    def on_device(groups: Array, rows: dict[str, Any]) -> Any:
        own = SUDOKU if problem.is_sudoku9 else problem.with_groups(groups)

        def call(name: str) -> Any:
            return _function(op, name, own)(**rows, problem=own, **dict(options))

        if implementation != _ON_ACCELERATOR:
            return call(implementation)
        from rmdc.kernels.pallas import agreement

        # Arrays may still be on the host, and the platform is known only when this is lowered.
        return jax.lax.platform_dependent(
            cpu=lambda: call("native" if library.load("verifier") else "xla"),
            default=lambda: call("pallas" if agreement.is_trusted(op, own) else "xla"),
        )

    return _over_leading_axes(on_flat_batch)(problem.table, rows)


def _function(op: str, implementation: str, problem: Problem) -> Callable[..., Any]:
    back_end = importlib.import_module(f"rmdc.kernels.{implementation}")
    if implementation == "pallas" and not back_end.covers(op, problem):
        raise InputError(f"the pallas verifier takes {back_end.LIMITS}: use native or xla")
    if op == "minimise" and not hasattr(back_end, op):
        return functools.partial(xla.minimise, solve=back_end.solve)
    return getattr(back_end, op, getattr(xla, op))


def _over_leading_axes(on_flat_batch: Callable[..., Any]) -> Callable[..., Any]:
    """Folds leading and vmapped axes into one, so that a kernel always sees the whole batch."""

    @jax.custom_batching.custom_vmap
    def call(groups: Array, rows: dict[str, Any]) -> Any:
        axes = {name: row.shape[:-1] for name, row in rows.items() if row is not None}
        batch = contract.batch_shape(**axes, groups=groups.shape[:-2])

        def flatten(array: Array, rank: int = 1) -> Array:
            item = array.shape[-rank:]
            return jnp.broadcast_to(array, batch + item).reshape(math.prod(batch), *item)

        groups = groups if groups.ndim == 2 else flatten(groups, rank=2)
        results = on_flat_batch(groups.astype(jnp.int32), jax.tree.map(flatten, rows))
        return jax.tree.map(lambda result: result.reshape(batch + result.shape[1:]), results)

    @call.def_vmap
    def call_mapped(size: int, is_mapped: Any, groups: Array, rows: dict[str, Any]) -> Any:
        ranks = [2, jax.tree.map(lambda _: 1, rows)]
        leading = jax.tree.map(lambda x, r, m: x.ndim - r - m, [groups, rows], ranks, is_mapped)
        most = max(jax.tree.leaves(leading))

        def align(array: Array, axes: int, mapped: bool) -> Array:
            return jnp.expand_dims(array, range(1, 1 + most - axes)) if mapped else array

        results = call(*jax.tree.map(align, [groups, rows], leading, is_mapped))
        return results, jax.tree.map(lambda _: True, results)

    return call
