"""The fused kernel is counted by a formula, which must agree with a count of the Flax module."""

import jax
import pytest

from rmdc.kernels import recurrence
from rmdc.training import config as configs
from rmdc.training import flops
from rmdc.training import task as tasks


@pytest.mark.slow
@pytest.mark.skipif(not recurrence.is_built(), reason="the fused kernel was not built")
@pytest.mark.parametrize(("family", "width"), [("sudoku4", 32), ("colouring:nodes=8", 16)])
def test_the_fused_and_the_flax_path_count_the_same(family, width):
    def counts(implementation):
        fields = {"data.family": family, "data.train_size": 0, "model.width": width}
        fields |= {"model.implementation": implementation}
        task = tasks.build(configs.overridden(configs.load("sudoku:smoke"), fields))
        params, carry = task.init(key := jax.random.key(0))
        return flops.count(task.forward, params), flops.count(
            task.loss, params, carry, task.batch(1), key
        )

    fused, plain = counts("native"), counts("flax")
    assert fused == plain
    assert plain[1] >= plain[0] * 4 * 8 > 0  # A step applies it 8 times to each of 4 boards.
