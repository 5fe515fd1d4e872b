"""Decoders are driven by untrained networks, which know no better than to break the rules."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from rmdc.boards import decoding
from rmdc.boards.denoisers import EquivariantDenoiser
from rmdc.boards.settings import DECODER, DecoderSettings
from rmdc.diffusion import masked, rules
from rmdc.diffusion.settings import RULE
from rmdc.invariants import cases
from rmdc.kernels import problem as problems
from rmdc.settings import make
from rmdc.training import weights

_SIDE, _PASSES = 4, 3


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
    for name in RULE.built_in:
        yield from rule_faults(name, make(name, RULE, {"passes": _PASSES}))


def rule_faults(name: str, rule: rules.Rule) -> Iterator[str]:
    """Yields the faults of one commit rule, when the network finds all tokens equally likely."""
    prompts = cases.puzzles(_SIDE, 8).astype(np.int32)
    uniform = jnp.zeros((*prompts.shape, _SIDE))
    tokens, spent = masked.fill_in(jax.random.key(0), lambda _: uniform, prompts, rule)
    yield from cases.decoding_faults(name, np.asarray(tokens), prompts)
    if (spent > (rules.passes_of(rule) or (prompts == 0).sum(-1))).any():
        yield f"{name} stalled, and took {spent.max()} passes"


CHECKS = (board_decoders, token_decoders)
