"""Deterministic generators, symmetries and readers of users' files."""

from rmdc.errors import InputError

# A split's place here seeds its random stream.
SPLITS = ("train", "validation", "test")
HELD_OUT = SPLITS[1:]
SPLIT_OF_BUCKET = (0,) * 8 + (1, 2)  # A fingerprint falls in one of ten buckets.


def split_number(split: str) -> int:
    """Returns the place in `SPLITS` of a split's name."""
    if split not in SPLITS:
        raise InputError(f"unknown split {split!r}: choose from {', '.join(SPLITS)}")
    return SPLITS.index(split)
