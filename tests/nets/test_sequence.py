import jax
import numpy as np
import pytest

from rmdc.nets import block, sequence
from rmdc.nets.settings import TokenNetworkSettings


def test_rotation_is_a_product_with_complex_phases():
    x = np.random.default_rng(0).normal(size=(9, 8)).astype(np.float32)
    phases = np.exp(1j * np.arange(9)[:, None] / 10_000 ** (np.arange(0, 8, 2) / 8))
    expected = (x[:, :4] + 1j * x[:, 4:]) * phases
    found = jax.jit(block.rotated)(x)
    np.testing.assert_allclose(found, np.hstack([expected.real, expected.imag]), atol=1e-5)


@pytest.mark.slow
def test_rotary_positions_tell_order_but_not_place():
    """Attention that is confined to three neighbours gives the same result wherever they stand."""
    layer, rng = block.Block(2, 1, True), np.random.default_rng(0)
    three = rng.normal(size=(3, 8)).astype(np.float32)
    shapes = jax.eval_shape(layer.init, jax.random.key(0), three)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape).astype(np.float32), shapes)

    def at(*places):
        states, bias = np.zeros((9, 8), np.float32), np.full((9, 9), block.HIDDEN, np.float32)
        states[list(places)], bias[:, places] = three, 0
        return np.asarray(layer.apply(params, states, bias))[list(places)]

    np.testing.assert_allclose(at(0, 1, 2), at(5, 6, 7), atol=1e-4)
    assert abs(at(0, 1, 2) - at(1, 0, 2)).max() > 1e-2


@pytest.mark.slow
@pytest.mark.parametrize("positions", ["learned", "relative", "rotary"])
def test_every_kind_of_position_tells_the_order(positions):
    network = sequence.SequenceTransformer(3, 8, 1, 2, 1, positions)
    tokens = np.array([[1, 2, 0, 3], [2, 1, 0, 3]])
    shapes, rng = jax.eval_shape(network.init, jax.random.key(0), tokens), np.random.default_rng(0)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.5, leaf.shape).astype(np.float32), shapes)
    logits = np.asarray(jax.jit(network.apply)(params, tokens))
    assert abs(logits[0, 2] - logits[1, 2]).max() > 1e-3


@pytest.mark.slow
def test_recurrences_share_their_parameters_and_labels_tell_rows_apart():
    once, thrice = (
        sequence.SequenceTransformer(3, 8, 1, 2, recurrences=n, labels=2) for n in (1, 3)
    )
    tokens, labels = np.array([[1, 2, 0, 3]] * 2), np.arange(2)
    params = jax.jit(once.init)(jax.random.key(0), tokens, labels=labels)
    first, each = (jax.jit(net.apply)(params, tokens, labels=labels) for net in (once, thrice))
    np.testing.assert_allclose(each[0], first, atol=1e-5)
    assert each.shape == (3, 2, 4, 3)
    assert abs(each[2] - each[1]).max() > 1e-3 < abs(first[0] - first[1]).max()


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"positions": "rope"}, "'rope'"),
        ({"layers": 0}, "model.layers"),
        ({"heads": 3}, "divide"),
        ({"width": 6, "heads": 2, "positions": "rotary"}, "even"),
        ({"name": "flax.linen:Dense"}, "not a network for tokens"),
    ],
)
def test_impossible_sizes_are_refused(section, cause):
    (fault,) = TokenNetworkSettings.faults(section, "model.")
    assert cause in fault
