"""Networks, decoders and solvers for boards, for any study to use. Importing this needs no JAX."""

from typing import Annotated

import numpy as np

# As NumPy arrays, with 0 for a blank. `marks.Board` is their form on a device.
# Importing jaxtyping for them would delay the start of `rmdc solve --solver=exact`.
Board = Annotated[np.ndarray, "uint8[cell]"]
Boards = Annotated[np.ndarray, "uint8[board, cell]"]

MAX_BUDGET = 2**30  # Evaluations of the network for one puzzle.
