"""Scores molecules. RDKit judges each as it was drawn, and nothing is repaired."""

import itertools
from collections.abc import Set, Sized
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Integer

from rmdc.data_gen.molecules import sets
from rmdc.data_gen.molecules.encoding import Encoding, chem
from rmdc.evidence import statistics
from rmdc.evidence.hashes import json_sha256
from rmdc.evidence.report import Evaluation
from rmdc.evidence.statistics import Estimate, Estimates

Encoded = Integer[np.ndarray, "molecule token"]
_OF_NOTHING = Estimate(0.0, 0, 0.0, 1.0)


class Samples(NamedTuple):
    """Drawn molecules. One that RDKit refuses has no SMILES."""

    encoding: Encoding
    tokens: Encoded
    smiles: list[str | None]
    allow_fragments: bool

    @classmethod
    def of(cls, encoding: Encoding, tokens: Encoded, allow_fragments: bool = False) -> "Samples":
        return cls(encoding, tokens, [encoding.decode(row) for row in tokens], allow_fragments)

    @property
    def are_valid(self) -> Bool[np.ndarray, " molecule"]:
        """A valid sample is one connected molecule, unless fragments are allowed."""
        return np.array(
            [e is not None and (self.allow_fragments or "." not in e) for e in self.smiles]
        )

    def scores(self, trained_on: Set[str]) -> Estimates:
        """Uniqueness is a share of the valid samples, and novelty of the distinct ones."""
        valid = list(itertools.compress(self.smiles, self.are_valid))
        distinct = set(valid)
        shares: dict[str, Sized] = {
            "validity": self.are_valid,
            "connected": [each is not None and "." not in each for each in self.smiles],
            "uniqueness": np.arange(len(valid)) < len(distinct),
            "novelty": [each not in trained_on for each in distinct],
        }
        if not self.allow_fragments:
            shares["validity_with_fragments"] = [each is not None for each in self.smiles]
        return {
            name: statistics.share(np.array(outcomes)) if len(outcomes) else _OF_NOTHING
            for name, outcomes in shares.items()
        } | profile(self.encoding, self.tokens)


def profile(encoding: Encoding, tokens: Encoded) -> Estimates:
    """Means per molecule. They show a decoder that buys validity with simpler molecules."""
    atoms, bonds = np.split(tokens, [encoding.slots], -1)
    is_hetero = np.array([False, *(kind.rstrip("+-") != "C" for kind in encoding.atoms)])
    counted = dict(
        atoms=atoms > 0, heteroatoms=is_hetero[atoms], bonds=bonds > 0, multiple_bonds=bonds > 1
    )
    return {name: statistics.mean(each.sum(-1)) for name, each in counted.items()}


def round_trip(encoding: Encoding, molecules: sets.Molecules) -> Evaluation:
    """How many come back from their tokens, and how many would from aromatic bond tokens."""
    outcomes = {
        "recovered": np.array(Samples.of(encoding, molecules.tokens).smiles) == molecules.smiles,
        "recovered_with_aromatic_bonds": np.array([*map(_survives_aromatic, molecules.smiles)]),
    }
    metrics = {name: statistics.share(each) for name, each in outcomes.items()}
    return Evaluation(metrics, json_sha256(molecules.smiles), outcomes)


def _survives_aromatic(smiles: str) -> bool:
    """Such tokens do not say which nitrogen of a ring holds a hydrogen."""
    if not any(map(str.islower, smiles)):
        return True
    molecule = chem().MolFromSmiles(smiles)
    for atom in molecule.GetAtoms():
        atom.SetNumExplicitHs(0)
        atom.SetNoImplicit(False)
    with chem().rdBase.BlockLogs():
        fault = chem().SanitizeMol(molecule, catchErrors=True)
    return not fault and chem().MolToSmiles(molecule) == smiles
