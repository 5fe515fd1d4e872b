"""What each network may and may not depend on."""

import jax
import numpy as np
import pytest

from rmdc.configs import programs
from rmdc.data_gen.programs.graph import PAD
from rmdc.studies.programs import models
from rmdc.studies.programs.models import Given
from rmdc.studies.programs.settings import ModelSettings
from rmdc.training import task as tasks

pytestmark = pytest.mark.usefixtures("quick_compilation")
TINY = ModelSettings(width=8, recurrent_layers=1, scorer_width=4, pair_width=4, blocks=1)
RNG = np.random.default_rng(0)
MOTIFS = np.array([0, 5, 4, 4, 5, 4, PAD, PAD])
STATE = RNG.normal(size=(8, 8, 2)).astype(np.float32)


def outputs(shape, motifs, states):
    """With random weights, since many start at zero and would hide a leak."""
    like = jax.eval_shape(lambda key: models.initial(shape, key), jax.random.key(0))
    rng = np.random.default_rng(1)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype(np.float32), like)
    given = Given(np.stack(motifs), np.zeros(np.shape(motifs)), 0 * np.stack(states))
    model = models.MODELS[shape.name](shape)
    return np.asarray(jax.jit(model.apply)({"params": params}, given, np.stack(states)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("positions", "predicts"), [(True, "clean"), (False, "clean"), (False, "velocity")]
)
def test_padding_changes_nothing_and_only_positions_tell_nodes_apart(positions, predicts):
    shape, order = TINY.replace(positions=positions, predicts=predicts), [0, 4, 5, 2, 1, 3, 6, 7]
    first, permuted = outputs(shape, [MOTIFS, MOTIFS[order]], [STATE, STATE[order][:, order]])
    assert np.allclose(first[order][:, order], permuted, atol=1e-4) != positions
    (unpadded,) = outputs(shape, [MOTIFS[:6]], [STATE[:6, :6]])
    np.testing.assert_allclose(first[:6, :6], unpadded, atol=1e-4)


def test_the_edge_list_sees_only_earlier_edges():
    links = np.zeros((2, 8, 8, 2), np.float32)
    links[:, np.arange(1, 6), np.arange(5), 0] = 1
    links[1, 3] = links[1, 1]
    first, second = outputs(TINY.replace(name="edge_list"), [MOTIFS] * 2, links)
    np.testing.assert_allclose(first[:4], second[:4], atol=1e-5)
    assert not np.allclose(first[4], second[4], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "blocks"), [("paper", 12), ("paper_edge_list", 8)])
def test_the_papers_sizes_have_the_right_shapes(variant, blocks):
    task, key = tasks.build(programs.get_config(variant)), jax.random.key(0)
    params, _ = jax.eval_shape(task.init, key)
    assert sum(name.startswith("block") for part in params.values() for name in part) == blocks
    batch = dict.fromkeys(
        ("motifs", "parents", "kinds", "known", "degrees"), np.zeros((8, 128), int)
    )
    assert jax.eval_shape(task.loss, params, (), batch, key)[0].shape == ()
    assert jax.eval_shape(task.forward, params).shape[:2] == (1, 128)
