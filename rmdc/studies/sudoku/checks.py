"""What `rmdc audit` checks of this study."""

from collections.abc import Iterator

import jax
import numpy as np

from rmdc.diffusion import rules
from rmdc.diffusion.masked import MaskedDiffusion
from rmdc.diffusion.settings import RULE
from rmdc.invariants import cases
from rmdc.kernels import problem as problems
from rmdc.studies.sudoku.paper import passes
from rmdc.studies.sudoku.paper.networks import Network

_SIDE = 4


def pass_decoders() -> Iterator[str]:
    """No decoder of the Sudoku ablations emits the mask or changes a clue."""
    network = Network(
        problems.sudoku(_SIDE),
        "transformer",
        width=4,
        heads=1,
        depth=1,
        tied=True,
        injection=True,
        step_embedding=False,
        budget_embedding=False,
    )
    shapes, rng = jax.eval_shape(network.init, jax.random.key(0)), np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), shapes)
    decoder = passes.PassDecoder(MaskedDiffusion(passes.Unrolled(network, 1)), network, 1)
    puzzles = cases.puzzles(_SIDE, 8)
    for rule in RULE.built_in:
        boards = np.asarray(decoder.decode(params, puzzles, rules.parse(rule)).tokens)
        yield from cases.decoding_faults(rule, boards, puzzles)


CHECKS = (pass_decoders,)
