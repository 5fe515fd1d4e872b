"""Trained weights, ready to solve boards of any problem."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Int32, UInt8

from rmdc.boards import decoding, guided, replay
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.recurrence import Recurrence
from rmdc.boards.replay import Trace
from rmdc.errors import InputError
from rmdc.kernels.contract import Solved
from rmdc.kernels.problem import Problem
from rmdc.training import weights as stored

TASK = "rmdc.studies.sudoku.task:build"

Boards = UInt8[np.ndarray, "board cell"]


class Proposal(NamedTuple):
    solution: Boards  # Zeros where unsolved.
    solved: Bool[np.ndarray, " board"]
    steps: Int32[np.ndarray, " board"]


class Model:
    """`config` is a run's config as plain dictionaries."""

    def __init__(self, params: Params, config: Mapping[str, Any]) -> None:
        self.params, self.config = jax.device_put(params), config
        self._decoders: dict[tuple[int, int, bool], decoding.BatchDecoder] = {}
        self._guides: dict[tuple[int, int], guided.Chooser] = {}

    def with_params(self, params: Params) -> "Model":
        """Other weights under the same decoder, which need not be compiled again."""
        other = Model(params, self.config)
        other._decoders = self._decoders
        return other

    def decode(
        self, boards: Boards, problem: Problem, budget: int | None = None
    ) -> decoding.Decoded:
        kind = problem.cells, problem.values, problem.is_sudoku9
        if kind not in self._decoders:
            self._decoders[kind] = decoding.BatchDecoder(*self._parts(problem))
        return self._decoders[kind](self.params, boards, problem.groups, self._budget(budget))

    def propose(self, boards: Boards, problem: Problem, budget: int | None = None) -> Proposal:
        decoded = self.decode(boards, problem, budget)
        return Proposal(decoded.boards * decoded.solved[:, None], decoded.solved, decoded.spent)

    def guided(
        self, boards: Boards, problem: Problem, limit: int = 2, budget: int | None = None
    ) -> Solved:
        """Exact search in the network's order. `budget` counts guesses."""
        kind = problem.cells, problem.values
        if kind not in self._guides:
            settings = self.config["decoder"]["guided"]
            self._guides[kind] = guided.by_network(self.denoiser(problem), self.params, **settings)
        return guided.search(self._guides[kind], boards, problem, limit, budget)

    def trace(
        self, board: UInt8[np.ndarray, " cell"], problem: Problem, budget: int | None = None
    ) -> Trace:
        return replay.trace(
            *self._parts(problem), self.params, board, problem, self._budget(budget)
        )

    def denoiser(self, problem: Problem) -> Denoiser:
        if self.config["model"]["name"] == "transformer":
            trained_for = len(self.params["positions"]), self.params["readout"]["kernel"].shape[1]
            if trained_for != (problem.cells, problem.values):
                raise InputError(
                    "this transformer knows boards of {} cells and {} values only".format(
                        *trained_for
                    )
                )
        return Denoiser(problem.cells, problem.values, **self.config["model"])

    def _parts(self, problem: Problem) -> tuple[Denoiser, Recurrence]:
        denoiser = self.denoiser(problem)
        return denoiser, decoding.recurrence_for(self.config["decoder"], denoiser, problem)

    def _budget(self, budget: int | None) -> int:
        return self.config["decoder"]["budget"] if budget is None else budget


def load(weights: str | Path | None = None) -> Model:
    """From a weights file or a work directory; by default, the shipped weights."""
    found = stored.read(stored.SHIPPED if weights is None else weights)
    params, config = found.params, found.config
    if config.get("task") != TASK:
        raise InputError(f"{weights} holds weights of the task {config.get('task')}, not {TASK}")
    # How they were computed in training says nothing about what this machine has.
    config["model"] |= {"implementation": "auto", "dtype": "auto"}
    return Model(params, config)
