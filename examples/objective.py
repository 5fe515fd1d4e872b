"""Your own objective, with two settings.

    rmdc train --config=sudoku --workdir=runs/focal \\
        --config.train.objective=examples.objective:Focal --config.train.power=1

It serves boards and tokens alike, so the mazes' config takes the same two flags.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from rmdc.diffusion.objectives import Objective, Progress, cross_entropies, masked_mean
from rmdc.settings import setting


@dataclasses.dataclass(frozen=True)
class Focal(Objective):
    """Masks more as training goes on, and spends the loss on the positions that are still wrong.

    The loss is that of Lin et al., "Focal Loss for Dense Object Detection" (2017).
    """

    first_ratio: float = setting(0.5, "The least share that is masked at first.", least=0, most=1)
    power: float = setting(2.0, "How strongly easy positions are discounted.", least=0)

    def ratios(self, key: Array, count: int, progress: Progress) -> Array:
        """Returns the share of its blanks that each example has masked."""
        least = self.first_ratio + (1 - self.first_ratio) * progress
        return jax.random.uniform(key, (count,), minval=least)

    def loss(self, logits: Array, tokens: Array, is_masked: Array, ratio: Array) -> Array:
        """Returns one example's loss."""
        nats = cross_entropies(logits, tokens)
        doubt = jnp.maximum(1 - jnp.exp(-nats), 1e-6)  # A power under 1 has no gradient at 0.
        return masked_mean(doubt**self.power * nats, is_masked)
