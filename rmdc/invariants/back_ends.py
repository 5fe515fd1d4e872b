"""The fast kernels give what their plain references give."""

import functools
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np

from rmdc.boards.denoisers import Denoiser, EquivariantDenoiser
from rmdc.boards.marks import marks_of
from rmdc.extras import NotInstalledError
from rmdc.invariants import cases
from rmdc.kernels import host, library, ops
from rmdc.kernels.contract import Solved
from rmdc.kernels.problem import SUDOKU
from rmdc.training import weights


def verifiers() -> Iterator[str]:
    """The C++ verifier and XLA's agree, on puzzles with no, one and many solutions."""
    if library.load("verifier") is None:
        raise NotInstalledError("the C++ verifier was not built")
    puzzles = cases.puzzles(9, 12)
    puzzles[::4, :2] = 1
    reference = ops.solve(puzzles, 2, "xla", reference_rule=True)
    if set(reference.count.tolist()) != {0, 1, 2}:
        yield f"XLA's counts are {reference.count}"
    from_jax = functools.partial(ops.solve, implementation="native")
    callers: dict[str, Callable[..., Solved]] = {"NumPy": host.solve, "JAX": from_jax}
    for name, solve in callers.items():
        with jax.default_device(jax.devices("cpu")[0]):
            solved, counts = solve(puzzles, 2, reference_rule=True), solve(puzzles, 2).count
        if not all(map(np.array_equal, (*solved, counts), (*reference, reference.count))):
            yield f"they differ when it is called from {name}"


def denoisers() -> Iterator[str]:
    """The fused denoiser and Flax's agree, with the shipped weights."""
    shipped = weights.read(weights.SHIPPED)
    params, config = shipped.params, shipped.config
    fused, plain = (
        EquivariantDenoiser(81, 9, config["model"]["width"], implementation=name)
        for name in ("auto", "flax")
    )
    if not fused.is_fused:
        raise NotInstalledError("the fused denoiser was not built, or this is not a single CPU")

    def beliefs(denoiser: Denoiser) -> jax.Array:
        marks, groups = marks_of(jnp.asarray(cases.puzzles(9, 2)), 9), jnp.asarray(SUDOKU.groups)
        _, found = denoiser.bind(params)(groups, marks, denoiser.initial_state(2), 2, 1)
        return jax.nn.softmax(found.logits)

    if not (gap := jax.jit(lambda: abs(beliefs(fused) - beliefs(plain)).max())()) < 1e-3:
        yield f"their probabilities differ by {gap:.2g}"


CHECKS = (verifiers, denoisers)
