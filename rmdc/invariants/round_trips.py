"""What is encoded comes back as it was."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rmdc.data_gen import addition, reading, text
from rmdc.data_gen.molecules import encoding
from rmdc.data_gen.programs import curriculum, files
from rmdc.data_gen.reading import symbols
from rmdc.evidence import custody
from rmdc.invariants import cases
from rmdc.studies.programs import arrays
from rmdc.training import weights

# Aromatic rings, with and without a hydrogen on the nitrogen; charges; a cage; a triple bond.
_MOLECULES = (
    *("c1ccccc1", "c1cc[nH]c1", "c1ncc2[nH]cnc2n1", "O=c1cccc[nH]1", "c1cnoc1F"),
    *("C[N+](=O)[O-]", "[NH3+]CC([O-])=O", "C12C3C4C1C5C2C3C45", "N#CC=O"),
)


def puzzles_as_text() -> Iterator[str]:
    """Puzzles come back from text."""
    for side in (4, 9, 16):
        puzzles = cases.puzzles(side, 3)
        read = reading.read_all("\n".join(map(symbols.to_text, puzzles))).boards
        if not np.array_equal(read, puzzles):
            yield f"those of {side}x{side} cells changed"


def shipped_weights() -> Iterator[str]:
    """The shipped weights match their seal, and come back from a file."""
    yield from custody.faults(weights.SHIPPED)
    shipped = weights.read(weights.SHIPPED)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, weights.FILE_NAME).write_bytes(weights.to_bytes(shipped))
        again = weights.read(folder)
    if (again.sha256, again.config) != (shipped.sha256, shipped.config):
        yield "they changed"


def sums_as_tokens() -> Iterator[str]:
    """An addition problem's tokens spell a true sum."""
    pairs = addition.operands([0], "test", 64, 1, 20, chain_share=0.5)
    for (a, b), tokens in zip(pairs, addition.in_a_line(pairs).tokens, strict=True):
        a, b = (int("".join(map(str, digits[::-1]))) for digits in (a, b))
        written = "".join("0123456789+= "[token - 1] for token in tokens).strip()
        if written != f"{a}+{b}={str(a + b)[::-1]}":
            yield f"{a} + {b} is written {written}"


def text_as_tokens() -> Iterator[str]:
    """Text comes back from tokens."""
    pangram = "pack my box with five dozen liquor jugs"
    if (again := text.decode(text.encode(pangram))) != pangram:
        yield f"{pangram!r} became {again!r}"


def molecules_as_tokens() -> Iterator[str]:
    """Molecules come back from tokens, aromatic and charged ones too."""
    coding = encoding.Encoding()
    for smiles in _MOLECULES:
        if (again := coding.decode(coding.encode(smiles)[0])) != encoding.chem().CanonSmiles(
            smiles
        ):
            yield f"{smiles} became {again}"


def programs_as_json_and_arrays() -> Iterator[str]:
    """Program graphs come back from JSON and from arrays."""
    graphs = [curriculum.generate(0, number, 48) for number in range(16)]
    if files.parse(b"".join(map(files.to_line, graphs)).decode(), "the audit") != graphs:
        yield "JSON changed one"
    again = (arrays.from_arrays(*each) for each in zip(*arrays.to_arrays(graphs, 48), strict=True))
    if [graph.shape for graph in again] != [graph.shape for graph in graphs]:
        yield "arrays changed one"


CHECKS = (
    *(puzzles_as_text, shipped_weights, sums_as_tokens),
    *(text_as_tokens, molecules_as_tokens, programs_as_json_and_arrays),
)
