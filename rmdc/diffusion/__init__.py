"""Objectives and decoders. Each takes the denoiser as a function."""
