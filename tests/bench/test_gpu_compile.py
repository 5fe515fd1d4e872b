"""All of `make gpu-compile` but the CUDA plugin, which that target itself exercises."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc import kernels
from rmdc.bench.gpu_compile import __main__ as command
from rmdc.bench.gpu_compile import compiler, programs
from rmdc.errors import InputError
from rmdc.kernels import devices, library
from rmdc.training import config as configs
from tests import toy

REPORT = """{barriers} barrier instructions
ptxas info    : Compiling entry function '{name}' for 'sm_90a'
    16 bytes stack frame, {spills} bytes spill stores, 4 bytes spill loads
ptxas info    : Used {registers} registers, used 2 barriers, 1 bytes smem
"""


def build(config):
    """The toy task, with a decoder that never finishes on made-up results."""

    @jax.jit
    def decode(params, inputs):
        return inputs @ params["linear"]["weight"]

    def test(params):
        inputs = jnp.arange(20.0).reshape(5, toy.FEATURES)  # This takes no weights, and so runs.
        assert inputs.sum() == 190
        while decode(params, inputs).all():
            pass

    return dataclasses.replace(toy.build(config), evaluators={"test": test})


def test_the_step_and_the_decoder_are_found_and_compute_what_the_task_does():
    config = configs.overridden(toy.get_config(), {"task": f"{__name__}:build"})
    step, decoder = programs.of(config)
    assert (step.name, decoder.name) == (programs.STEP, "decode")
    assert (8, toy.FEATURES) in [each.shape for each in step.arguments]
    weight, inputs = np.arange(4.0, dtype="f4"), np.ones((5, 4), "f4")
    np.testing.assert_array_equal(decoder.function(np.float32(0), weight, inputs), [[6] * 5])


@pytest.mark.slow
def test_every_shipped_config_is_taken_and_needs_no_download(tmp_path):
    specs = programs.shipped()
    assert {"sudoku", "sudoku:gpu", "text:paper", *configs.shipped()} <= set(specs)
    for spec in specs:
        config = programs.with_little_data(configs.load(spec), tmp_path)
        assert not any(name in str(config) for name in ("text8", "qm9pack", "extreme_train"))


@pytest.mark.skipif(not library.load("verifier"), reason="needs the native verifier")
def test_a_call_that_only_a_cpu_can_run_is_refused():
    def lowered(function, platform="cuda"):
        traced = jax.jit(function).trace(np.zeros((2, 81), np.uint8))
        return traced.lower(lowering_platforms=(platform,)).as_text()

    with devices.tracing_for(compiler.A100.target):
        compiler.require_no_cpu_call(lowered(kernels.check))
    with pytest.raises(InputError, match="rmdc_check"), devices.on_host():
        compiler.require_no_cpu_call(lowered(kernels.check))
    with pytest.raises(InputError, match="callback"):
        compiler.require_no_cpu_call(lowered(lambda x: jax.pure_callback(np.copy, x, x), "cpu"))


def test_the_reports_of_ptxas_are_summed_and_pallas_is_told_apart():
    found = compiler.read_ptxas(
        [
            REPORT.format(name="loop_fusion", barriers=1, spills=8, registers=128),
            REPORT.format(name="kernel_mosaic_gpu_kernel", barriers=11, spills=4, registers=91),
        ]
    )
    assert found.pop("pallas") == dict(kernels=1, registers=91, spilled_bytes=4, barriers=11)
    assert found == dict(kernels=2, registers=128, spilled_bytes=12, barriers=12)
    with pytest.raises(InputError, match="no kernel"):
        compiler.read_ptxas([])


def test_a_fault_is_a_row_and_the_other_programs_are_still_compiled():
    class Refusing:
        def figures(self, program, gpu):
            if (program.name, gpu) == ("bad", compiler.H100):
                raise RuntimeError("too large\nA long dump.")
            return {"pallas": {"kernels": 0}}

    found = [programs.Program(name, None, ()) for name in ("bad", "good")]
    rows = list(command.rows(Refusing(), lambda: found))
    assert [row.get("fault") for row in rows] == ["too large", None, None, None]
    assert command.line("mine", rows[0]) == "FAILED H100 mine bad: too large"


def test_a_config_replaces_its_own_figures_alone(tmp_path):
    for subject, number in (("a", 1), ("b", 2), ("a", 3)):
        command.record(tmp_path / "figures.json", subject, {"n": number})
    found = json.loads((tmp_path / "figures.json").read_text())["subjects"]
    assert found == {"a": {"n": 3}, "b": {"n": 2}}
