"""What `rmdc audit` checks of this study."""

import dataclasses
from collections.abc import Hashable, Iterator

import numpy as np

from rmdc.data_gen import SPLITS
from rmdc.data_gen.programs import corpus, curriculum, files
from rmdc.data_gen.programs.graph import DATA, EXECUTION, NONE
from rmdc.invariants import cases
from rmdc.studies.programs import arrays, scoring


def program_splits() -> Iterator[str]:
    """No source file and no program graph is in two splits."""
    made = (curriculum.generate(0, number % 100, 24) for number in range(300))
    graphs = [dataclasses.replace(graph, file=str(i % 37)) for i, graph in enumerate(made)]
    members: dict[str, list[Hashable]] = {split: [] for split in SPLITS}
    for graph, split in zip(graphs, corpus.assign_splits(graphs), strict=True):
        members.get(split, []).extend([graph.file, graph.shape])
    yield from cases.overlaps(members)


def programs_as_json_and_arrays() -> Iterator[str]:
    """Program graphs come back from JSON and from arrays."""
    graphs = [curriculum.generate(0, number, 48) for number in range(16)]
    if files.parse(b"".join(map(files.to_line, graphs)).decode(), "the audit") != graphs:
        yield "JSON changed one"
    again = (arrays.from_arrays(*each) for each in zip(*arrays.to_arrays(graphs, 48), strict=True))
    if [graph.shape for graph in again] != [graph.shape for graph in graphs]:
        yield "arrays changed one"


def typed_f1() -> Iterator[str]:
    """Typed-F1 is 1 for the true graph, 0 for an empty one, and asks for the right kind."""
    truth = np.array([[NONE, EXECUTION], [DATA, NONE]])
    guesses = np.stack([truth, 0 * truth, np.where(truth == NONE, NONE, DATA)])
    yield from cases.differences(scoring.typed_f1(guesses, truth), [1, 0, 0.5])


CHECKS = (program_splits, programs_as_json_and_arrays, typed_f1)
