"""Decoders are driven by untrained networks, which know no better than to break the rules."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from rmdc.boards import decoding
from rmdc.boards.denoisers import Denoiser
from rmdc.configs import sudoku
from rmdc.diffusion import token_sampler
from rmdc.invariants import cases
from rmdc.kernels import problem as problems
from rmdc.studies.sudoku.paper import passes
from rmdc.studies.sudoku.paper.networks import Network
from rmdc.training import weights

_SIDE, _PASSES = 4, 3
_SETTINGS = {"threshold": 0.9, "entropy_budget": 0.5}


def board_decoders() -> Iterator[str]:
    """No board decoder emits the mask or changes a clue."""
    problem, puzzles = problems.sudoku(_SIDE), cases.puzzles(_SIDE, 8)
    shipped = weights.read(weights.SHIPPED)
    params, config = shipped.params, shipped.config
    rng = np.random.default_rng(0)
    noise = jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), params)
    denoiser = Denoiser(problem.cells, _SIDE, "equivariant", config["model"]["width"])
    settings = {**sudoku.get_config().decoder, "window": 1, "recurrences": 1, "passes": _PASSES}
    for name in reversed(decoding.DECODERS):
        recurrence = decoding.recurrence_for(settings | {"name": name}, denoiser, problem)
        decoded = decoding.BatchDecoder(denoiser, recurrence)(noise, puzzles, problem.groups, 32)
        yield from _faults(name, decoded.boards, puzzles)


def pass_decoders() -> Iterator[str]:
    """Nor does a decoder of the paper's Sudoku rows."""
    network = Network(problems.sudoku(_SIDE), "transformer", 4, 1, 1, True, True, False, False)
    shapes, rng = jax.eval_shape(network.init, jax.random.key(0)), np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), shapes)
    decoder, puzzles = passes.Decoder(network, 1), cases.puzzles(_SIDE, 8)
    for rule in decoding.RULES:
        decoded = decoder.decode(
            params, puzzles, passes.Setting(rule, _SETTINGS.get(rule, _PASSES))
        )
        yield from _faults(rule, decoded.boards, puzzles)


def token_decoders() -> Iterator[str]:
    """No token sampler emits the mask, stalls or changes its prompt."""
    prompts = cases.puzzles(_SIDE, 8).astype(np.int32)

    @jax.jit
    def sample(plan: token_sampler.Plan) -> token_sampler.Samples:
        uniform = jnp.zeros((*prompts.shape, _SIDE))
        return token_sampler.sample(
            jax.random.key(0), lambda _: uniform, jnp.asarray(prompts), plan
        )

    for rule in token_sampler.RULES:
        tokens, spent = sample(token_sampler.plan(rule, _SETTINGS.get(rule, _PASSES)))
        yield from _faults(rule, np.asarray(tokens), prompts)
        if (spent > ((prompts == 0).sum(-1) if rule in _SETTINGS else _PASSES)).any():
            yield f"{rule} stalled, and took {spent.max()} passes"


def _faults(name: str, boards: np.ndarray, puzzles: np.ndarray) -> Iterator[str]:
    if not boards.all():
        yield f"{name} emitted the mask"
    if (boards != puzzles)[puzzles > 0].any():
        yield f"{name} changed a clue"


CHECKS = (board_decoders, pass_decoders, token_decoders)
