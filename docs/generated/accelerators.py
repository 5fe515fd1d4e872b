"""The tables of docs/guide/accelerators.md."""

from typing import Any

from rmdc.bench.gpu_compile.programs import STEP, shipped

from .blocks import block
from .figures import document, rounded, table

Row = dict[str, Any]
GPUS = ("H100", "A100")


def _subjects() -> dict[str, list[Row]]:
    found = document("gpu_compile.json")["subjects"]
    return {name: each["programs"] for name, each in found.items()}


def _most(rows: list[Row], figure: str, unit: int = 1) -> str:
    """Gives the largest figure on each GPU."""
    largest = (max(row[figure] for row in rows if row["gpu"] == gpu) for gpu in GPUS)
    return " / ".join(f"{max(round(each / unit), bool(each)):,}" for each in largest)


def _memory(rows: list[Row]) -> str:
    return _most(rows, "memory", 2**20) + " †" * any("cublas_only" in row for row in rows)


@block
def method() -> str:
    (versions,) = {
        (each["versions"]["jax"], each["versions"]["nvidia-cuda-nvcc"])
        for each in document("gpu_compile.json")["subjects"].values()
    }
    jax, ptxas = versions
    text = f"The figures are from JAX {jax} and `ptxas` {ptxas}. A pair is for an H100 / an A100."
    absent = ", ".join(f"`{name}`" for name in shipped() if name not in _subjects())
    return f"{text}\nThese configs have not been compiled for both: {absent}." if absent else text


@block
def verifier() -> str:
    rows, lines = _subjects()["verifier"], []
    for kernel in (row for row in rows if row["gpu"] == "H100"):
        figures = (kernel["pallas"][name] for name in ("registers", "spilled_bytes", "barriers"))
        both = [row for row in rows if row["program"] == kernel["program"]]
        lines.append([kernel["program"], _memory(both), *map(str, figures)])
    header = ["on 65,536 boards", "MiB", "the Pallas kernel's registers", "bytes spilled"]
    return table([*header, "barriers"], lines)


@block
def configs() -> str:
    subjects, lines = _subjects(), []
    for name in sorted(set(subjects) - {"verifier", "solve"}):
        if rows := subjects[name]:
            steps = [row for row in rows if row["program"] == STEP]
            decoders = [row for row in rows if row["program"] != STEP]
            figures = _most(rows, "registers"), _most(rows, "spilled_bytes")
            lines.append([f"`{name}`", _memory(steps), _memory(decoders), *figures])
    for name in dict.fromkeys(row["program"] for row in subjects["solve"]):
        rows = [row for row in subjects["solve"] if row["program"] == name]
        figures = _most(rows, "registers"), _most(rows, "spilled_bytes")
        lines.append([f"`rmdc solve`, {name}", "", _memory(rows), *figures])
    header = ["config", "training step, MiB", "decoder, MiB", "most registers", "bytes spilled"]
    return table(header, lines)


@block
def measured() -> str:
    shown = {
        "solve generated minimal puzzles": "minimal puzzles solved",
        "generate minimal puzzles": "minimal puzzles generated",
        "denoiser inference at width 16": "evaluations of the equivariant network, at width 16",
        "denoiser inference at width 32": "the same at width 32",
        "denoiser inference on Killer": "the same on Killer",
        "training step on 1024 boards": "the demo's training steps, on 1,024 boards",
    }
    columns = {
        "Pallas": ["pallas (gpu)"],
        "XLA on the GPU": ["xla (gpu)", "flax gpu"],
        "C++, 1 thread": ["native (1 thread)"],
        "C++, 16 threads": ["native (16 threads)"],
    }
    rows = []
    for file in ("verifier", "denoiser"):
        for race in document(f"h200/{file}.json")["races"]:
            rates = {each["contender"]: rounded(each["rate"]) for each in race["timings"]}
            cells = ("".join(rates.get(name, "") for name in names) for names in columns.values())
            rows.append([shown[race["name"]], *cells])
    return table(["a second", *columns], rows)
