"""On several devices, each kernel gets its device's rows and gives what one device gives."""

import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.kernels import devices, library, ops, recurrence
from rmdc.kernels.pallas.agreement import sample
from rmdc.kernels.problem import lines
from rmdc.training import sharding

DEVICES, ROWS = 2, 6


def same_when_split(function, *rows):
    """Returns the program of each device, in which nothing may be gathered."""

    def shared(*rows):
        with devices.sharing(sharding.mesh()):
            return function(*rows)

    placed = sharding.placed(rows, sharding.split(rows))
    compiled = jax.jit(shared).lower(*placed).compile()
    for ours, theirs in zip(
        *map(jax.tree.leaves, (compiled(*placed), jax.jit(function)(*rows))), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
    assert "all-gather" not in compiled.as_text()
    return compiled.as_text()


def rows_of_calls(program):
    return {int(rows) for rows in re.findall(r'= \(?\w+\[(\d+).*custom_call_target="rmdc', program)}


def check_kernels():
    rng = np.random.default_rng(0)
    problem, boards = sample("groups of cells")
    groups = np.stack([rng.permutation(81)[np.array(lines(9))] for _ in range(ROWS)])

    def verify(boards, groups):
        own = ops.propagate(boards, problem=problem.with_groups(groups), implementation="native")
        return own, ops.solve(boards, implementation="native")

    assert rows_of_calls(same_when_split(verify, boards[:ROWS], groups)) == {ROWS // DEVICES}
    same_when_split(
        lambda b: ops.propagate(b, problem=problem, implementation="pallas"), boards[:ROWS]
    )

    def on_an_accelerator(boards):
        with devices.sharing(sharding.mesh()), devices.tracing_for(devices.Target("gpu", True)):
            return [ops.propagate(each, problem=problem) for each in (boards, boards[:1])]

    traced = jax.jit(on_an_accelerator).trace(jax.device_put(boards[:ROWS], sharding.replicated()))
    for platform, call in (("cuda", "mosaic_gpu"), ("tpu", "tpu_custom_call")):
        assert call in traced.lower(lowering_platforms=(platform,)).as_text()

    params = {name: rng.normal(0, 0.1, shape) for name, shape in recurrence.shapes(16).items()}
    marks, state = np.zeros((ROWS, 81, 9), np.int8), rng.normal(size=(ROWS, 81, 9, 16))

    def gradients(marks, state, groups):
        def loss(params):
            unrolled = [
                recurrence.unroll(params, g, marks, state, 2, 1)
                for g in (groups, jnp.array(lines(9)))
            ]
            return sum(jnp.square(heads).mean() for _, heads in unrolled)

        return jax.value_and_grad(loss)(params)

    assert rows_of_calls(same_when_split(gradients, marks, state, groups)) == {ROWS // DEVICES}


@pytest.mark.slow
@pytest.mark.skipif(not library.load("denoiser"), reason="needs the native libraries")
def test_kernels_are_split_by_row():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(DEVICES)}
    command = [sys.executable, "-c", "from tests.kernels.test_by_row import *; check_kernels()"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
