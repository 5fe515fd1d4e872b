"""A trained ruler as a function from boards to legal-set probabilities. It takes no target."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32

from rmdc.boards import Boards
from rmdc.boards.denoisers import Params
from rmdc.boards.marks import CellGroups, reset
from rmdc.kernels.problem import Problem
from rmdc.studies.ruler.network import Latent, Network, State
from rmdc.studies.ruler.search import Scores

_SLOTS = 8  # Boards in one compiled call; their states fit a CPU's cache.


class Prediction(NamedTuple):
    scores: Scores  # A filled cell has 1 at its value.
    summary: Float[np.ndarray, "board feature"]  # The slow state's mean and spread on blank cells.
    transitions: Int32[np.ndarray, " board"]


def prior_draw(network: Network, transition: int | Array) -> State:
    """One board's noise, shared by all, so that an answer depends on its board alone."""
    key = jax.random.fold_in(jax.random.key(0), transition)
    return jax.random.normal(key, network.initial(1).slow.shape[1:])


def scores_of(boards: Array, logits: Float[Array, "board cell value"]) -> Array:
    cell = boards[..., None]
    return jnp.where(cell == 0, jax.nn.sigmoid(logits), cell == jnp.arange(1, logits.shape[-1] + 1))


@dataclasses.dataclass(frozen=True)
class Ruler:
    """A board gets transitions until one moves no probability by as much as `tolerance`."""

    network: Network
    params: Params
    rule: Problem  # The groups that its block is told.
    tolerance: float

    def __call__(self, boards: Boards) -> Scores:
        return self.predict(boards).scores

    def predict(self, boards: Boards) -> Prediction:
        """Runs boards side by side, and gives a settled board's slot to the next one."""
        network, count = self.network, len(boards)
        params, groups = self._on_device
        prediction = Prediction(
            np.zeros((count + 1, network.cells, network.values), np.float32),
            np.zeros((count + 1, 2 * network.settings.width), np.float32),
            np.zeros(count + 1, np.int32),
        )
        # The extra row serves idle slots. It has no blank, so the fused kernel skips it.
        padded = np.concatenate([boards, np.ones((1, network.cells))]).astype(np.uint8)
        rows, taken, latent = np.full(_SLOTS, count), 0, self._initial
        while taken < count or (rows < count).any():
            is_free = rows == count
            rows[is_free] = np.minimum(taken + np.arange(is_free.sum()), count)
            taken += is_free.sum()
            ages = prediction.transitions[rows]
            latent, *found = _advance(network, params, groups, padded[rows], latent, ages)
            scores, summary = jax.device_get(found)
            moved = np.abs(scores - prediction.scores[rows]).max((1, 2))
            prediction.scores[rows], prediction.summary[rows] = scores, summary
            prediction.transitions[rows] = ages + 1
            rows[(moved < self.tolerance) | (ages + 1 >= network.settings.transitions)] = count
        return Prediction(*(part[:count] for part in prediction))

    @functools.cached_property
    def _on_device(self) -> tuple[Params, CellGroups]:
        return jax.device_put((self.params, self.rule.groups))

    @functools.cached_property
    def _initial(self) -> Latent:
        return self.network.initial(_SLOTS)


@functools.partial(jax.jit, static_argnums=0)
def _advance(
    network: Network, params: Params, groups: CellGroups, boards: Array, latent: Latent, ages: Array
) -> tuple[Latent, Array, Array]:
    draws = jax.vmap(functools.partial(prior_draw, network))(ages)
    latent, logits, _ = network.infer(params, groups, boards, reset(ages == 0, latent), draws)
    by_cell = latent.slow.reshape(*boards.shape, -1, network.settings.width).mean(2)
    is_blank = (boards == 0)[..., None]
    summary = [by_cell.mean(1, where=is_blank), by_cell.std(1, where=is_blank)]
    return latent, scores_of(boards, logits), jnp.concatenate(summary, -1)
