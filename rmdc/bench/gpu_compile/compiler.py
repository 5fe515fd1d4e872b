"""Compiles a program for a described GPU, down to its machine code, and says what that needs."""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

from rmdc import storage
from rmdc.bench.gpu_compile.programs import Program
from rmdc.errors import InputError
from rmdc.evidence import documents
from rmdc.kernels import devices

PACKAGES = ("jax", "jax-cuda13-plugin", "nvidia-cuda-nvcc")
# XLA fuses some transposes into a product that Triton then cannot tile. On a device, autotuning
# drops that kernel and takes cuBLAS. Without one, XLA tries nothing else.
_UNTILED, _CUBLAS_ONLY = "Couldn't find output tile sizes", {"xla_gpu_enable_triton_gemm": False}
_MEMORY = ("argument", "output", "temp")
# The compiler calls ptxas from several threads, with the PTX file first, and discards its report.
_PTXAS = """#!/bin/sh
[ -f "$1" ] || exec {ptxas} "$@"
report=$(mktemp -p {reports})
echo "$(grep -c 'bar[.]sync' "$1") barrier instructions" >"$report"
{ptxas} --verbose "$@" 2>>"$report" || {{ cat "$report" >&2; exit 1; }}
"""
# The project's C++, LAPACK and Python callbacks all run on the host.
_CPU_ONLY = re.compile(r'custom_call @"?(rmdc_\w+|lapack_\w+|\w*callback\w*)')


class Gpu(NamedTuple):
    """What the compiler must know of a GPU, from NVIDIA's data sheets."""

    name: str
    compute_capability: int
    multiprocessors: int
    cores_each: int
    shared_kib_each: int
    cache_mib: int
    gigahertz: float
    gigabytes_a_second: int

    @property
    def target(self) -> devices.Target:
        """The choices that the project makes on this GPU, once its kernels pass their check."""
        return devices.Target("gpu", runs_pallas=self.compute_capability >= 9)

    @property
    def description(self) -> str:
        """XLA's `GpuTargetConfigProto`, as text."""
        fields = {
            "threads_per_block_limit": 1024,
            "threads_per_warp": 32,
            "threads_per_core_limit": 2048,
            "registers_per_core_limit": 2**16,
            "registers_per_block_limit": 2**16,
            "block_dim_limit_x": 2**31 - 1,
            "block_dim_limit_y": 2**16 - 1,
            "block_dim_limit_z": 2**16 - 1,
            "shared_memory_per_block": 48 * 1024,
            "shared_memory_per_block_optin": (self.shared_kib_each - 1) * 1024,
            "shared_memory_per_core": self.shared_kib_each * 1024,
            "core_count": self.multiprocessors,
            "fpus_per_core": self.cores_each,
            "l2_cache_size": self.cache_mib * 2**20,
            "clock_rate_ghz": self.gigahertz,
            "memory_bandwidth": self.gigabytes_a_second * 10**9,
            "device_memory_size": 79 * 2**30,
            "cuda_compute_capability": f"{{ major: {self.compute_capability} }}",
        }
        listed = " ".join(f"{name}: {value}" for name, value in fields.items())
        return (
            f'gpu_device_info {{ {listed} }} platform_name: "CUDA" '
            f'dnn_version_info {{ major: 9 minor: 12 }} device_description_str: "{self.name}"'
        )


H100 = Gpu("H100", 9, 132, 128, 228, 50, 1.98, 3352)  # Both are the SXM model with 80 GB.
A100 = Gpu("A100", 8, 108, 64, 164, 40, 1.41, 2039)


class Compiler:
    """JAX's CUDA plugin, with a `ptxas` that keeps its report. Make it before JAX is first used.

    Args:
      cache: Holds the figures of every program that was compiled before.
    """

    def __init__(self, cache: Path) -> None:
        try:
            self.versions = {name: importlib.metadata.version(name) for name in PACKAGES}
        except importlib.metadata.PackageNotFoundError as error:
            raise InputError(f"this needs {error.name}, which `make gpu-compile` brings") from None
        spec: Any = importlib.util.find_spec("nvidia.cu13")
        toolkit = Path(spec.submodule_search_locations[0])
        self._own = tempfile.TemporaryDirectory(prefix="rmdc-ptxas-")  # Runs may share a cache.
        folder = Path(self._own.name)
        self._results, self._reports = cache / "results", folder / "reports"
        for path in (folder / "bin", self._results, self._reports):
            path.mkdir(parents=True, exist_ok=True)
        for name in ("nvvm", "bin/nvlink", "bin/fatbinary"):
            (folder / name).symlink_to(toolkit / name)
        ptxas, reports = (shlex.quote(str(path)) for path in (toolkit / "bin/ptxas", self._reports))
        (folder / "bin/ptxas").write_text(_PTXAS.format(ptxas=ptxas, reports=reports))
        (folder / "bin/ptxas").chmod(0o755)
        # Autotuning runs kernels, so it needs a device. Pallas finds ptxas by the PATH alone.
        self._options: Any = {"xla_gpu_cuda_data_dir": str(folder), "xla_gpu_autotune_level": 0}
        os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
        jax.config.update("jax_enable_compilation_cache", False)  # A hit would skip ptxas.
        jax.config.update("jax_platforms", "cpu")

    def figures(self, program: Program, gpu: Gpu) -> dict[str, Any]:
        """Returns a program's memory in bytes, and what `ptxas` says of its kernels."""
        (device,) = topologies.get_topology_desc(
            platform="cuda", target_config=gpu.description, topology="1x1x1"
        ).devices
        there = jax.sharding.SingleDeviceSharding(device)
        arguments = jax.tree.map(
            lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=there, weak_type=a.weak_type),
            program.arguments,
        )
        lowered = jax.jit(program.function).lower(*arguments)
        text = lowered.as_text()
        require_no_cpu_call(text)
        inputs = text, gpu, self.versions, os.environ.get("XLA_FLAGS")
        key = hashlib.sha256(repr(inputs).encode()).hexdigest()
        if not (path := self._results / f"{key}.json").exists():
            try:
                found = self._compiled(lowered, {})
            except jax.errors.JaxRuntimeError as error:
                if _UNTILED not in str(error):
                    raise
                found = self._compiled(lowered, _CUBLAS_ONLY) | {"cublas_only": True}
            storage.write(path, documents.to_json(found))
        return json.loads(path.read_text())

    def _compiled(self, lowered: jax.stages.Lowered, options: dict[str, Any]) -> dict[str, Any]:
        for earlier in self._reports.iterdir():
            earlier.unlink()
        memory: Any = lowered.compile(self._options | options).memory_analysis()
        sizes = (getattr(memory, f"{part}_size_in_bytes") for part in _MEMORY)
        reports = [report.read_text() for report in self._reports.iterdir()]
        return {"memory": sum(sizes), **read_ptxas(reports)}


def require_no_cpu_call(module: str) -> None:
    """Refuses a lowered module that holds a call which only a CPU can run."""
    if calls := sorted(set(_CPU_ONLY.findall(module))):
        raise InputError(f"it calls {', '.join(calls)}, which only a CPU can run")


def read_ptxas(reports: Sequence[str]) -> dict[str, Any]:
    """Sums up the calls of `ptxas` for one program, and again those for its Pallas kernels."""

    def summary(texts: Sequence[str]) -> dict[str, int]:
        def numbers(pattern: str) -> list[int]:
            return [int(number) for text in texts for number in re.findall(pattern, text)]

        registers = numbers(r"Used (\d+) registers")
        return {
            "kernels": len(registers),
            "registers": max(registers, default=0),
            "spilled_bytes": sum(numbers(r"(\d+) bytes spill stores")),
            "barriers": sum(numbers(r"(\d+) barrier instructions")),
        }

    if not (everything := summary(reports))["kernels"]:
        raise InputError("ptxas reported no kernel")
    return {**everything, "pallas": summary([text for text in reports if "mosaic_gpu" in text])}
