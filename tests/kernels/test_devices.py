"""Choices that follow the platform. An absent GPU is traced for, and its programs are lowered."""

import functools
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from rmdc import kernels
from rmdc.boards import decoding, denoisers
from rmdc.boards.settings import ModelSettings, PassSettings
from rmdc.data_gen import generate
from rmdc.errors import InputError
from rmdc.kernels import devices, library
from tests.kernels import cases

pytestmark = pytest.mark.skipif(not library.load("verifier"), reason="needs the native verifier")

HOPPER, AMPERE = devices.Target("gpu", runs_pallas=True), devices.Target("gpu", runs_pallas=False)
SMALL, BOARDS = cases.PROBLEMS["sudoku4"], cases.boards("sudoku4")
propagate = functools.partial(kernels.propagate, problem=SMALL)


def back_ends(target, function, *args, platform="cuda"):
    with devices.tracing_for(target):
        text = jax.jit(function).trace(*args).lower(lowering_platforms=(platform,)).as_text()
    return {call for call in ("mosaic_gpu", "rmdc_") if f"@{call}" in text}


def test_the_default_follows_the_platform_that_is_compiled_for(monkeypatch):
    assert back_ends(HOPPER, propagate, BOARDS) == {"mosaic_gpu"}
    assert back_ends(HOPPER, propagate, BOARDS, platform="cpu") == {"rmdc_"}
    assert back_ends(AMPERE, propagate, BOARDS) == set()
    monkeypatch.setenv("RMDC_PALLAS", "0")
    assert back_ends(HOPPER, lambda boards: propagate(boards), BOARDS) == set()


def test_what_no_kernel_covers_runs_on_xla():
    def with_own_groups(board, groups):
        return kernels.propagate(board, problem=SMALL.with_groups(groups))

    tables = np.stack([SMALL.groups] * len(BOARDS))
    assert back_ends(HOPPER, jax.vmap(with_own_groups), BOARDS, tables) == set()
    assert back_ends(HOPPER, functools.partial(kernels.check, problem=SMALL), BOARDS) == set()


def test_native_code_runs_on_the_host_and_is_never_compiled_for_an_accelerator():
    native = functools.partial(propagate, implementation="native")
    with devices.tracing_for(HOPPER):
        got = native(BOARDS)
        with pytest.raises(InputError, match="would compile it for a GPU"):
            jax.jit(native)(BOARDS)
    cases.assert_same(got, propagate(BOARDS))


def test_a_set_is_generated_on_the_host_unless_a_back_end_is_named(monkeypatch):
    platforms = []

    def draw(recipe, patience, seed, split, indices):
        platforms.append(devices.platform())
        return generate.Examples(*[np.ones((len(indices), 81), np.uint8)] * 2)

    monkeypatch.setattr(generate, "_draw", draw)
    with devices.tracing_for(HOPPER):
        for implementation in (None, "native", "xla"):
            generate.generate("sudoku", 0, "train", 2, implementation=implementation)
    assert platforms == ["cpu", "cpu", "gpu"]


@pytest.mark.parametrize(("dtype", "is_full"), [("float32", True), ("auto", False)])
def test_float32_means_float32_on_an_accelerator(dtype, is_full):
    with devices.tracing_for(AMPERE):
        denoiser = denoisers.of(ModelSettings(dtype=dtype), SMALL)
        forward = functools.partial(denoisers.forward, denoiser, SMALL)
        text = jax.jit(forward).lower(denoiser.shapes()).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert {"HIGHEST" in line for line in products} == {is_full}
    assert any("bf16" in line for line in products) != is_full


def test_a_dense_graph_gets_few_slots_on_an_accelerator():
    def slots(problem):
        with devices.tracing_for(AMPERE):
            denoiser = denoisers.of(ModelSettings(), problem)
            return decoding.BatchDecoder(denoiser, PassSettings(), problem)._slots

    graph = kernels.Problem(np.transpose(np.triu_indices(450, 1))[:16_680], 450, 15)
    assert (slots(kernels.SUDOKU), slots(graph)) == (719, 3)


@pytest.mark.slow
def test_a_gpus_training_step_is_traced_after_the_import_that_would_void_it():
    program = """
import sys, optax
from rmdc.kernels import devices
from rmdc.training import step, task
from tests import toy

made = task.build(toy.get_config())
for target, expected in ((None, False), (devices.Target("gpu", True), True)):
    with devices.tracing_for(target):
        step.build(made, optax.sgd(0.1), 0, made.batch(1))
    assert ("jax.experimental.pallas.mosaic_gpu" in sys.modules) == expected
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])
