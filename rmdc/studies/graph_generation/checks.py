"""What `rmdc audit` checks of this study."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from rmdc.data_gen import SPLITS, graph_families
from rmdc.data_gen.molecules import encoding
from rmdc.data_gen.molecules.sets import Molecules
from rmdc.invariants import cases

_MOLECULES = {
    "aromatic": ("c1ccccc1", "c1cc[nH]c1", "c1ncc2[nH]cnc2n1", "O=c1cccc[nH]1", "c1cnoc1F"),
    "charged": ("C[N+](=O)[O-]", "[NH3+]CC([O-])=O"),
    "a cage and a triple bond": ("C12C3C4C1C5C2C3C45", "N#CC=O"),
}


def molecule_splits() -> Iterator[str]:
    """No molecule is in two splits."""
    smiles = ["C" * carbons + end for carbons in range(1, 20) for end in "CNOF"]
    molecules = Molecules(np.zeros((len(smiles), 1), np.uint8), smiles)
    yield from cases.overlaps({split: molecules.split(split).smiles for split in SPLITS})


def molecules_as_tokens() -> Iterator[str]:
    """Molecules come back from tokens, aromatic and charged ones too."""
    coding = encoding.Encoding()
    for smiles in itertools.chain(*_MOLECULES.values()):
        again = coding.decode(coding.encode(smiles)[0])
        if again != encoding.chem().CanonSmiles(smiles):
            yield f"{smiles} became {again}"


def total_correlation() -> Iterator[str]:
    """The 15 perfect matchings of 6 nodes have the total correlation that they have by hand."""
    exact, chance = graph_families.exact("matching6"), 1 / 5
    entropy = -chance * math.log2(chance) - (1 - chance) * math.log2(1 - chance)
    by_hand = [15, 15 * entropy - math.log2(15), 15 * chance**3 * (1 - chance) ** 12]
    yield from cases.differences(
        [exact.size, exact.total_correlation, exact.marginal_validity], by_hand
    )


CHECKS = (molecule_splits, molecules_as_tokens, total_correlation)
