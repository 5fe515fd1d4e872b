"""The ruler's loss: one transition a step on a pool of states, whose latents carry on."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Int32, PRNGKeyArray

from rmdc.boards.denoisers import Params
from rmdc.boards.marks import reset, select
from rmdc.boards.recurrence import Groups
from rmdc.studies.ruler.data import Labelled
from rmdc.studies.ruler.gram import Latent
from rmdc.studies.ruler.network import Network
from rmdc.training.task import Metrics


class Pool(NamedTuple):
    examples: Labelled
    latent: Latent
    age: Int32[Array, " slot"]  # Transitions so far. At 0, the slot takes the batch's example.


def empty(network: Network, size: int) -> Pool:
    boards = jnp.zeros((size, network.cells), jnp.uint8)
    bits = jnp.zeros((*boards.shape, network.values), jnp.int32)
    examples = Labelled(boards, bits.astype(bool), bits)
    return Pool(examples, network.initial(size), jnp.zeros(size, jnp.int32))


@dataclasses.dataclass(frozen=True)
class Loss:
    """Cross-entropy on each bit of the blank cells, plus `kl` times the KL for each such bit.

    Attributes:
      pace: The rounds of singles that one transition answers for. A bit that takes more is not
        scored yet: asking early teaches guessing. With 0, every bit is scored from the start.
      patience: The chance that a state with a wrong bit stays. When it is low, states go deep
        only once the network is right on shallow ones.
      linger: The chance that a finished state stays, and so teaches the network to hold still.
    """

    network: Network
    groups: Groups
    kl: float
    pace: int
    patience: float
    linger: float

    def __call__(
        self, params: Params, pool: Pool, batch: Labelled, key: PRNGKeyArray
    ) -> tuple[Array, tuple[Pool, Metrics]]:
        noise_key, stay_key = jax.random.split(key)
        is_new = pool.age == 0
        boards, targets, rounds = examples = select(is_new, batch, pool.examples)
        draw = jax.random.normal(noise_key, pool.latent.slow.shape)
        latent, logits, divergence = self.network.explain(
            params, self.groups, boards, reset(is_new, pool.latent), draw, targets
        )
        is_blank = (boards == 0)[..., None]
        is_due = (rounds < self.pace * (pool.age + 1)[:, None, None]) | (self.pace == 0)
        bits = is_blank.sum() * self.network.values
        losses = optax.sigmoid_binary_cross_entropy(logits, targets)
        cross_entropy = losses.sum(where=is_blank & is_due) / bits
        kl = divergence.sum(where=boards == 0) / bits

        is_right = ((logits > 0) == targets).all((1, 2), where=is_blank & is_due)
        is_finished = is_due.all((1, 2), where=is_blank)
        chance = jnp.where(is_right, jnp.where(is_finished, self.linger, 1), self.patience)
        stays = jax.random.bernoulli(stay_key, chance)
        age = jnp.where(stays, (pool.age + 1) % self.network.transitions, 0)
        metrics = dict(cross_entropy=cross_entropy, kl=kl, age=pool.age.mean())
        return cross_entropy + self.kl * kl, (Pool(examples, latent, age), metrics)
