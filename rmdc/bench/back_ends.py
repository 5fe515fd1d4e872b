"""The ways in which this machine can run the verifier."""

from typing import Any, NamedTuple

import jax

from rmdc.kernels import SUDOKU, library
from rmdc.kernels.pallas import agreement


class BackEnd(NamedTuple):
    name: str
    implementation: str
    device: Any
    threads: int | None = None

    @property
    def is_slow(self) -> bool:
        """Whether it can take only a sample of a batch in a reasonable time."""
        return self.implementation == "xla" and self.device.platform == "cpu"


def available() -> list[BackEnd]:
    """Native on one thread comes first. Pallas is there only if it passes its check."""
    device, found = jax.devices()[0], []
    if library.load("verifier") is not None:
        for threads in sorted({1, min(2, library.threads()), library.threads()}):
            name = f"native ({threads} thread{'s' * (threads > 1)})"
            found.append(BackEnd(name, "native", jax.devices("cpu")[0], threads))
    if device.platform != "cpu" and agreement.is_trusted("solve", SUDOKU):
        found.append(BackEnd(f"pallas ({device.platform})", "pallas", device))
    return [*found, BackEnd(f"xla ({device.platform})", "xla", device)]
