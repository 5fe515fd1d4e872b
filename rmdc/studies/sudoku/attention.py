"""Measures and draws where a trained transformer's heads look, against Sudoku's true groups."""

import math

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree
from matplotlib.figure import Figure

from rmdc.boards.marks import Board, marks_of
from rmdc.boards.model import Model
from rmdc.data_gen import families, generate
from rmdc.errors import InputError
from rmdc.evidence import charts, tables
from rmdc.kernels.problem import box_shape, is_sudoku
from rmdc.nets.transformer import Transformer

PUZZLES = 64

Weights = Float[np.ndarray, "head cell cell"]  # From the first cell to the second.


def mean_weights(model: Model, steps: int) -> Weights:
    """Returns the attention over validation puzzles, and over the first `steps` recurrences."""
    settings = model.config["model"]
    if settings["name"] != "transformer" or settings.get("layers", 1) != 1:
        raise InputError("these weights are not those of a transformer with one shared layer")
    family = families.all_different_family(model.config["data"]["family"])
    if not is_sudoku(problem := family.problem):
        raise InputError(f"these weights are for {family.name}, and not for plain Sudoku")
    network: Transformer = model.denoiser(problem).module  # type: ignore[attr-defined]
    variables = {"params": model.params}

    def of_puzzle(puzzle: Board) -> Array:
        given = network.apply(variables, marks_of(puzzle, problem.values), None, method="embed")

        def step(state: PyTree, _: None) -> tuple[PyTree, Array]:
            found: PyTree = network.apply(
                variables, state, given, method="step", mutable="intermediates"
            )
            (state, _), sown = found
            return state, sown["intermediates"]["attention"]["weights"][0]

        return jax.lax.scan(step, network.initial_state(), length=steps)[1].mean(0)

    puzzles = generate.generate(family, 0, "validation", PUZZLES).puzzles
    return np.asarray(jax.lax.map(of_puzzle, puzzles).mean(0))


def table(weights: Weights) -> tables.Table:
    """Returns each head's shares. A box overlaps a row and a column, so they sum to over 100%."""
    groups = _groups(math.isqrt(weights.shape[-1]))
    groups["none of them"] = ~np.any([*groups.values()], 0)
    heads = {f"head {number}": each for number, each in enumerate(weights, 1)}
    heads["uniform attention"] = np.full_like(weights[0], 1 / weights.shape[-1])
    rows: list[list[tables.Cell]] = []
    for name, each in heads.items():
        shares = (float((each * is_in).sum(-1).mean()) for is_in in groups.values())
        rows.append([name, *(tables.Figure(x, x, x, True) for x in shares)])
    return tables.Table("The share of attention within a cell's own groups", ["", *groups], rows)


def plot(weights: Weights) -> Figure:
    """Draws a board for each head and each of three cells, shaded by that cell's attention."""
    side = math.isqrt(weights.shape[-1])
    (height, width), cells = box_shape(side), [(0, 1), (side // 2, side // 2), (side - 2, side - 1)]
    figure = Figure(figsize=(1.7 * len(weights), 5.3), layout="constrained")
    grid = figure.subplots(len(cells), len(weights), squeeze=False)
    for (place, head), axes in np.ndenumerate(grid):
        row, column = cells[place]
        seen = weights[head, row * side + column].reshape(side, side)
        axes.imshow(seen, cmap="Blues", vmin=0, vmax=1.5 / side)
        axes.plot(column, row, "o", color=charts.COLOURS[1])
        axes.hlines(np.arange(height, side, height) - 0.5, -0.5, side - 0.5, "black", lw=0.6)
        axes.vlines(np.arange(width, side, width) - 0.5, -0.5, side - 0.5, "black", lw=0.6)
        axes.set(xticks=[], yticks=[], title="" if place else f"head {head + 1}")
    return figure


def _groups(side: int) -> dict[str, Bool[np.ndarray, "cell cell"]]:
    (row, column), (height, width) = np.divmod(np.arange(side**2), side), box_shape(side)
    numbers = {"row": row, "column": column, "box": row // height * side + column // width}
    return {name: each[:, None] == each for name, each in numbers.items()}
