"""Exact constraint solving on arrays."""
