"""The pool's loss on cases worked by hand, and which layers each arm of the ladder trains."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.configs import ruler
from rmdc.studies.ruler import pool
from rmdc.studies.ruler.data import Labelled
from rmdc.studies.ruler.network import Latent, Network, Transition
from rmdc.studies.ruler.settings import ModelSettings, RulerSettings, TrainSettings

pytestmark = pytest.mark.slow

# One board: a filled cell, and a blank whose second value takes three rounds to rule out.
BATCH = Labelled(np.uint8([[1, 0]]), np.array([[[True, False]] * 2]), np.int32([[[0, 0], [0, 3]]]))


def step(blank_logits, age=0, batch=BATCH, **train):
    """Runs the loss over a network that gives these logits, and counts transitions in its state."""

    def transition(params, groups, boards, latent, draw, targets):
        logits = jnp.array([[[-50.0, 50.0], blank_logits]])  # The filled cell is badly wrong.
        return Transition(Latent(latent.fast, latent.slow + 1), logits, jnp.array([[9.0, 3.0]]))

    settings = ModelSettings(transitions=4)
    network = types.SimpleNamespace(values=2, settings=settings, training_transition=transition)
    before = pool.Pool(BATCH, Latent(*np.full((2, 1, 2, 1), 7.0)), np.int32([age]))
    loss = pool.Loss(network, None, TrainSettings(**train))
    total, (after, _) = loss({}, before, batch, jax.random.key(0))
    return float(total), after


@pytest.mark.parametrize(
    ("age", "train", "chances"),
    [(0, {}, [3 / 4]), (1, {}, [3 / 4, 1 / 5]), (0, {"pace": 0}, [3 / 4, 1 / 5])],
)
def test_only_a_blank_cells_bits_that_are_due_are_scored(age, train, chances):
    total, _ = step(np.log([3, 4]), age, **train)
    assert total == pytest.approx(-np.log(chances).sum() / 2)


def test_the_divergence_of_blank_cells_is_added_for_each_bit():
    assert step([1, 1], kl=0.5)[0] - step([1, 1])[0] == pytest.approx(0.5 * 3 / 2)


@pytest.mark.parametrize(
    ("logits", "age", "train", "next_age"),
    [
        ([1, 1], 0, dict(patience=0, linger=0), 1),  # Right on all that is due, and unfinished.
        ([1, 1], 1, dict(patience=0, linger=1), 0),  # Wrong.
        ([1, 1], 1, dict(patience=1, linger=0), 2),
        ([1, -1], 1, dict(patience=1, linger=0), 0),  # Finished.
        ([1, -1], 1, dict(patience=0, linger=1), 2),
        ([1, -1], 3, dict(patience=1, linger=1), 0),  # Out of transitions.
    ],
)
def test_when_a_state_stays_in_the_pool(logits, age, train, next_age):
    assert step(logits, age, **train)[1].age.tolist() == [next_age]


@pytest.mark.parametrize(("age", "board", "slow"), [(0, [2, 0], 1), (1, [1, 0], 8)])
def test_only_a_free_slot_takes_the_batch_and_a_new_state(age, board, slow):
    _, after = step([1, 1], age, BATCH._replace(boards=np.uint8([[2, 0]])))
    assert after.examples.boards.tolist() == [board] and (after.latent.slow == slow).all()


@pytest.mark.parametrize(
    ("arm", "trained"),
    [
        ("C1", {"readout"}),
        ("eps-prior", {"readout", "prior_layer"}),
        ("eps-only", {"readout", "posterior_layer"}),
        ("C2", {"readout", "prior_layer", "posterior_layer"}),
    ],
)
def test_each_arm_trains_its_own_layers(arm, trained, monkeypatch):
    ones = Latent(*jnp.ones((2, 1, 16, 4, 16)))
    monkeypatch.setattr(Network, "_recur", lambda *_: ones)  # The block is the same in every arm.
    settings, rng = RulerSettings.read(ruler.get_config(arm)), np.random.default_rng(0)
    network = Network(16, 4, settings.model)
    like = jax.eval_shape(network.init, jax.random.key(0))
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.1, leaf.shape).astype(np.float32), like)
    empty = pool.empty(network, 1)
    loss = pool.Loss(network, None, settings.train)

    def of_heads(heads):
        return loss(params | {"heads": heads}, empty, empty.examples, jax.random.key(0))[0]

    gradients = jax.jit(jax.grad(of_heads))(params["heads"])
    assert {name for name, layer in gradients.items() if layer["kernel"].any()} == trained
