"""Sudoku and other all-different problems by recurrent masked diffusion."""
