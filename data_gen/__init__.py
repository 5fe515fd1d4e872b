"""Deterministic generators, symmetries and readers of users' files."""

# A split's place here seeds its random stream.
SPLITS = ("train", "validation", "test")
HELD_OUT = SPLITS[1:]
