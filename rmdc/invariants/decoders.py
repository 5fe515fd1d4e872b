"""Decoders are driven by untrained networks, which know no better than to break the rules."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from rmdc.boards import decoding
from rmdc.boards.denoisers import EquivariantDenoiser
from rmdc.boards.settings import DECODER, DecoderSettings
from rmdc.diffusion import token_sampler
from rmdc.invariants import cases
from rmdc.kernels import problem as problems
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
    denoiser = EquivariantDenoiser(problem.cells, _SIDE, config["model"]["width"])
    for name in DECODER.built_in:
        settings = DecoderSettings.read(dict(name=name, window=1, recurrences=1, passes=_PASSES))
        decode = decoding.BatchDecoder(denoiser, settings, problem)
        decoded = decode(noise, puzzles, problem.groups, 32)
        yield from cases.decoding_faults(name, decoded.boards, puzzles)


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
        yield from cases.decoding_faults(rule, np.asarray(tokens), prompts)
        if (spent > ((prompts == 0).sum(-1) if rule in _SETTINGS else _PASSES)).any():
            yield f"{rule} stalled, and took {spent.max()} passes"


CHECKS = (board_decoders, token_decoders)
