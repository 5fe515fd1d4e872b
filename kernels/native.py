"""The CPU back end: `csrc/verifier/` through `jax.ffi`. See `xla.py` for what each op means."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt32

from rmdc.kernels import contract, library
from rmdc.kernels.contract import FILL_ATTEMPTS, FILL_GUESSES_PER_CELL, Propagated, Solved
from rmdc.kernels.problem import Problem
from rmdc.kernels.xla import Boards, Masks


def check(boards: Boards, clues: Boards | None, *, problem: Problem) -> Bool[Array, " batch"]:
    clues = boards if clues is None else clues
    return _call("check", _each_board(boards, bool), problem, boards, clues)


def legal_sets(boards: Boards, *, problem: Problem) -> Masks:
    return _call("legal_sets", _each_cell(boards, jnp.uint32), problem, boards)


def propagate(
    boards: Boards, allowed: Masks | None, *, problem: Problem, hidden_singles: bool
) -> Propagated:
    results = (_each_cell(boards, jnp.uint32), _each_board(boards, bool))
    operands = (boards, _or_empty(allowed))
    return Propagated(*_call("propagate", results, problem, *operands, hidden=hidden_singles))


def solve(
    boards: Boards,
    allowed: Masks | None,
    *,
    problem: Problem,
    limit: int,
    budget: int,
    reference_rule: bool,
) -> Solved:
    number = _each_board(boards, jnp.int32)
    results = (number, _each_cell(boards, jnp.uint8), number)
    options = {"limit": limit, "budget": budget, "reference_rule": reference_rule}
    return Solved(*_call("solve", results, problem, boards, _or_empty(allowed), **options))


def fill(seeds: UInt32[Array, "batch 2"], *, problem: Problem) -> Boards:
    result = jax.ShapeDtypeStruct((len(seeds), problem.cells), jnp.uint8)
    budget = FILL_GUESSES_PER_CELL * problem.cells
    return _call("fill", result, problem, seeds, budget=budget, attempts=FILL_ATTEMPTS)


def minimise(
    boards: Boards, order: Int32[Array, "batch cells"], *, problem: Problem, budget: int
) -> Boards:
    return _call("minimise", _each_cell(boards, jnp.uint8), problem, boards, order, budget=budget)


def _each_board(boards: Boards, dtype: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(boards.shape[:1], dtype)


def _each_cell(boards: Boards, dtype: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(boards.shape, dtype)


def _or_empty(allowed: Masks | None) -> Array:
    return jnp.zeros(0, jnp.uint32) if allowed is None else allowed


def _call(op: str, results: Any, problem: Problem, *operands: Array, **options: int) -> Any:
    _register_handlers()
    options |= contract.description(problem)
    attributes = {name: np.int32(value) for name, value in options.items()}
    call = jax.ffi.ffi_call(f"rmdc_{op}", results)
    return call(problem.table, *operands, threads=np.int32(library.threads()), **attributes)


@functools.cache
def _register_handlers() -> None:
    for op in ("check", "legal_sets", "propagate", "solve", "fill", "minimise"):
        handler = getattr(library.load("verifier"), f"rmdc_ffi_{op}")
        jax.ffi.register_ffi_target(f"rmdc_{op}", jax.ffi.pycapsule(handler), platform="cpu")
