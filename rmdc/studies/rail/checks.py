"""What `rmdc audit` checks of this study."""

from collections.abc import Iterator

import jax
import numpy as np

from rmdc.data_gen import SPLITS
from rmdc.data_gen.rail import rectangles
from rmdc.data_gen.rail.algebra import Sizes
from rmdc.invariants import cases
from rmdc.studies.rail import evaluation
from rmdc.studies.rail.settings import SizeSettings


def rail_splits() -> Iterator[str]:
    """No episode of the rail is in two splits."""

    def sources(split: str) -> Iterator[bytes]:
        episodes = rectangles.generate(Sizes(**SizeSettings.defaults()), 0, split, 16)
        for parts in zip(*jax.tree.leaves(episodes.source), strict=True):
            yield b"".join(part.tobytes() for part in parts)

    yield from cases.overlaps({split: sources(split) for split in SPLITS})


def causal_gates() -> Iterator[str]:
    """A model that ignores the world scores 0 on strict pairs of worlds; the oracle scores 1."""
    answers, logits = np.arange(4), 2 * np.eye(4)
    passed = [
        evaluation.causal_gates(each, answers)["strict_world"]
        for each in (logits[[0, 1, 0, 1]], logits)
    ]
    yield from cases.differences([each.mean() for each in passed], [0, 1])


CHECKS = (rail_splits, causal_gates)
