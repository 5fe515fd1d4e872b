"""Turns a bill of materials into lawful graphs, with trained weights."""

from collections.abc import Sequence

import numpy as np

from rmdc.data_gen.programs.graph import MOTIFS, Graph
from rmdc.errors import InputError
from rmdc.storage import Location
from rmdc.studies.programs import arrays, sampler, scoring
from rmdc.studies.programs.settings import ProgramSettings
from rmdc.training import weights


def route(
    path: str | Location, motifs: Sequence[int], samples: int = 1, seed: int = 0
) -> list[Graph]:
    """Draws graphs for a bill of materials, each through the exact solver.

    Args:
      path: A run of program graphs, or its weights file.
      motifs: Each node's motif, in preorder.
      samples: How many graphs to draw. The first is the model's best guess, from no noise.
      seed: The seed of the others' noise.
    """
    found = weights.read(path)
    if "encoder" not in found.params or not found.params.keys() & {"axial", "decoder"}:
        raise InputError(f"{path} is no model of program graphs; train --config=programs")
    # Routing needs no optimiser, and a user's own may not be at hand.
    settings = ProgramSettings.read(found.versioned_config | {"optimiser": {}})
    if settings.data.degrees != "none":
        raise InputError(f"{path} needs each node's degree, and a bill of materials has none")
    if not 2 <= len(motifs) <= (most := settings.data.buckets[-1]):
        raise InputError(f"{path} routes 2 to {most} nodes, got {len(motifs)}")
    if not set(motifs) <= {*range(len(MOTIFS))}:
        raise InputError(f"motifs are numbers from 0 to {len(MOTIFS) - 1}, got {list(motifs)}")
    if samples < 1 or seed < 0:
        raise InputError(f"expected a sample or more and a seed from 0, got {samples} and {seed}")

    size = len(motifs)
    bills = np.tile(np.array(motifs, np.int32), (samples, 1))
    noise = sampler.noise([[seed, row] for row in range(samples)], [size] * samples, size)
    noise[0] = 0
    request = sampler.Request.plain(bills, noise)
    decoder = settings.decoder.replace(bias="none")
    links = sampler.sample(settings.model, found.params, decoder, [size], request)
    edges = scoring.solved_edges(bills, links, "exact")
    if not edges.any():
        raise InputError("no lawful graph has these motifs in this order")
    return [*map(arrays.from_arrays, bills, edges)]
