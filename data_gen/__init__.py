"""Deterministic generators, symmetries and readers of users' files."""
