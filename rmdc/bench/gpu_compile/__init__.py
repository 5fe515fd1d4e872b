"""Compiles the project for NVIDIA GPUs on a machine that has none. Nothing is run on a GPU."""
