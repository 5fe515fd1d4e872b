"""Generates puzzles that each bring their own rules. Importing this needs no JAX."""

from rmdc.data_gen.stated.families import NAMES, RuleFamily, family_named, instances
from rmdc.data_gen.stated.fingerprints import fingerprint

__all__ = ["NAMES", "RuleFamily", "family_named", "fingerprint", "instances"]
