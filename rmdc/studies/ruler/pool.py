"""The ruler's loss: one transition a step on a pool of states, whose latents carry on."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Int32, PRNGKeyArray

from rmdc.boards.denoisers import Params
from rmdc.boards.marks import CellGroups, reset, select
from rmdc.studies.ruler.data import Labelled
from rmdc.studies.ruler.network import Latent, Network
from rmdc.studies.ruler.settings import TrainSettings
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

    A bit that takes more rounds of singles than `pace` allows is not scored yet, because asking
    early teaches guessing. A low `patience` lets states go deep only once the network is right on
    shallow ones, and a finished state that lingers teaches the network to hold still.
    """

    network: Network
    groups: CellGroups
    settings: TrainSettings

    def __call__(
        self, params: Params, pool: Pool, batch: Labelled, key: PRNGKeyArray
    ) -> tuple[Array, tuple[Pool, Metrics]]:
        train = self.settings
        noise_key, stay_key = jax.random.split(key)
        is_new = pool.age == 0
        boards, targets, rounds = examples = select(is_new, batch, pool.examples)
        draw = jax.random.normal(noise_key, pool.latent.slow.shape)
        latent, logits, divergence = self.network.training_transition(
            params, self.groups, boards, reset(is_new, pool.latent), draw, targets
        )
        is_blank = (boards == 0)[..., None]
        is_due = (rounds < train.pace * (pool.age + 1)[:, None, None]) | (train.pace == 0)
        bits = is_blank.sum() * self.network.values
        losses = optax.sigmoid_binary_cross_entropy(logits, targets)
        cross_entropy = losses.sum(where=is_blank & is_due) / bits
        kl = divergence.sum(where=boards == 0) / bits

        is_right = ((logits > 0) == targets).all((1, 2), where=is_blank & is_due)
        is_finished = is_due.all((1, 2), where=is_blank)
        chance = jnp.where(is_right, jnp.where(is_finished, train.linger, 1.0), train.patience)
        stays = jax.random.bernoulli(stay_key, chance)
        age = jnp.where(stays, (pool.age + 1) % self.network.settings.transitions, 0)
        metrics = dict(cross_entropy=cross_entropy, kl=kl, age=pool.age.mean())
        return cross_entropy + train.kl * kl, (Pool(examples, latent, age), metrics)
