"""Trained weights, ready to solve boards of any problem that their network fits."""

import copy
import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int32, PRNGKeyArray, PyTree

from rmdc.boards import Board, Boards, decoding, denoisers, guided, trace, trace_page
from rmdc.boards.denoisers import Denoiser, Heads, Params
from rmdc.boards.marks import Groups, Marks, starting_marks
from rmdc.boards.settings import DecoderSettings, ModelSettings
from rmdc.data_gen import instances
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import chosen_problem
from rmdc.errors import InputError
from rmdc.kernels import buckets, contract
from rmdc.kernels.contract import Solved
from rmdc.kernels.problem import Problem, sudoku
from rmdc.storage import Location
from rmdc.training import weights as stored


class Proposal(NamedTuple):
    """The model's answers to a batch of puzzles."""

    solution: Boards  # Zeros where unsolved.
    solved: Bool[np.ndarray, " board"]
    steps: Int32[np.ndarray, " board"]


class Unrolled(NamedTuple):
    """What the network gave at each step, with no decoder between the steps.

    Attributes:
      logits: Entry `v` is for the value `v + 1`. A clue's own value has all the probability.
      conflicts: The logit that a candidate is in a contradiction.
      merit: How much a guess at a candidate would settle.
      states: The network's state, with the boards' leading axes and then the step.
    """

    logits: Float[Array, "*batch step cell value"]
    conflicts: Float[Array, "*batch step cell value"]
    merit: Float[Array, "*batch step cell value"]
    states: PyTree


class Model:
    """A board network with its weights and its decoder. `rmdc.load` returns one.

    Attributes:
      params: The weights, as nested dictionaries of arrays.
      config: The config of the run that made them, as plain dictionaries.
    """

    def __init__(self, params: Params, config: Mapping[str, Any]) -> None:
        self.params, self.config = jax.device_put(params), config
        self._network = ModelSettings.read(config["model"], "model.")
        self._decoder = DecoderSettings.read(config["decoder"], "decoder.")
        self._decoders: dict[Any, decoding.BatchDecoder] = {}
        self._guides: dict[Any, guided.Chooser] = {}

    def with_params(self, params: Params) -> "Model":
        """Returns other weights under the same decoder, which need not be compiled again."""
        other = copy.copy(self)
        other.params, other._guides = jax.device_put(params), {}
        return other

    def unroll(
        self,
        boards: ArrayLike,
        steps: int = 16,
        *,
        problem: Problem | None = None,
        params: Params | None = None,
        state: PyTree | None = None,
    ) -> Unrolled:
        """Applies the network `steps` times. It works under `jit`, `grad` and `vmap`.

        >>> import rmdc
        >>> rmdc.load().unroll(np.zeros(16, int), steps=3).logits.shape
        (3, 16, 4)

        Args:
          boards: Integers `[..., cell]`, with 0 for a blank.
          steps: The number of applications.
          problem: The rules. By default, Sudoku of the boards' size.
          params: Other weights than the model's own, for example to differentiate by.
          state: The state to start from, with the boards' leading axes.
        """
        boards, problem = _checked(boards, problem)
        steps = contract.whole_number("steps", steps, least=0)
        batch, shown = boards.shape[:-1], (..., slice(problem.cells), slice(problem.values))
        if not problem.is_all_different:
            boards, problem = _padded(boards, problem)
        groups = jax.tree.map(jnp.asarray, problem.groups)
        groups = groups if groups.ndim == 2 else groups.reshape(-1, *groups.shape[-2:])
        marks = starting_marks(jnp.reshape(boards, (-1, problem.cells)), problem.values, groups)
        # The fused kernel has one reverse derivative, and Flax has them all.
        denoiser = self.denoiser(problem, implementation="flax")
        denoise = denoiser.bind(self.params if params is None else params)

        def step(state: PyTree, _: None) -> tuple[PyTree, Unrolled]:
            state, beliefs = denoise(groups, marks, state, 1, 1)
            logits, conflicts, merit = (head[shown] for head in beliefs.last())
            return state, Unrolled(logits, conflicts, merit, state)

        state = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[len(batch) :]), state)
        start = denoiser.initial_state(len(marks)) if state is None else state
        _, found = jax.lax.scan(step, start, length=steps)
        return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(*batch, steps, *x.shape[2:]), found)

    def decode(
        self,
        boards: Boards,
        problem: Problem,
        budget: int | None = None,
        seed: int | None = None,
        label: str = "decoding",
    ) -> decoding.Decoded:
        """Runs the decoder on `uint8[board, cell]`.

        Args:
          boards: The puzzles.
          problem: Their rules.
          budget: The network's evaluations for each puzzle. By default, the config's.
          seed: With one, each value is drawn by the network's probabilities and not the likeliest.
          label: What a line of progress calls this work.
        """
        boards, problem = _checked(boards, problem)
        if boards.ndim != 2:
            raise InputError(f"a decoder takes [board, cell], got the shape {list(boards.shape)}")
        boards = np.asarray(boards, np.uint8)
        if not self.pads(problem) or not len(boards):
            return self._decode(boards, problem, problem.groups, budget, seed, label)
        found = self.decode_each(instances.of_boards(boards, problem), budget, seed, label)
        return found._replace(boards=np.stack(found.boards))

    def decode_each(
        self,
        puzzles: Sequence[Instance],
        budget: int | None = None,
        seed: int | None = None,
        label: str = "decoding",
    ) -> decoding.Decoded:
        """Runs the decoder on puzzles that each bring their own rules, and gives a list of boards.

        Problems of similar sizes share compiled code. The other arguments are those of `decode`.
        """
        decode = functools.partial(self._decode, budget=budget, seed=seed, label=label)
        return decoding.by_bucket(decode, puzzles)

    def pads(self, problem: Problem) -> bool:
        """Returns whether the network gets this problem as links, padded to a standard shape."""
        return not problem.is_all_different or bool(self._network.as_dict().get("by_kind"))

    def _decode(
        self,
        boards: Boards,
        problem: Problem,
        groups: Any,
        budget: int | None,
        seed: int | None,
        label: str,
    ) -> decoding.Decoded:
        if (kind := (*_kind(problem), seed is None)) not in self._decoders:
            denoiser = self.denoiser(problem)
            if seed is not None:
                denoiser = _Perturbed(problem.cells, problem.values, denoiser)
            self._decoders[kind] = decoding.BatchDecoder(denoiser, self._decoder, problem)
        params = self.params
        if seed is not None:
            contract.whole_number("seed", seed, least=0, most=2**64)
            noise = np.random.default_rng(seed).gumbel(size=(problem.cells, problem.values))
            params = {"network": params, "noise": jnp.float32(noise)}
        return self._decoders[kind](params, boards, groups, budget, label)

    def propose(
        self, boards: Boards, problem: Problem, budget: int | None = None, seed: int | None = None
    ) -> Proposal:
        """Decodes as `decode` does, but gives a blank board wherever the last was not valid."""
        decoded = self.decode(boards, problem, budget, seed)
        return Proposal(decoded.boards * decoded.solved[:, None], decoded.solved, decoded.spent)

    def guided(
        self, boards: Boards, problem: Problem, limit: int = 2, budget: int | None = None
    ) -> Solved:
        """Runs exact search in the network's order. `budget` counts guesses."""
        cells = problem.cells
        if not problem.is_all_different:
            boards, problem = _padded(boards, problem)
        if (kind := _kind(problem)) not in self._guides:
            denoiser = self.denoiser(problem)
            self._guides[kind] = guided.by_network(denoiser, self.params, self._decoder.guided)
        found = guided.search(self._guides[kind], boards, problem, limit, budget)
        return found._replace(solution=found.solution[:, :cells])

    def trace(self, board: Board, problem: Problem, budget: int | None = None) -> trace.Trace:
        """Decodes one board, and keeps the beliefs and the marks of every step."""
        shown = problem.cells, problem.values
        if self.pads(problem):
            board, problem = _padded(board, problem)
        denoiser = self.denoiser(problem)
        recurrence = decoding.recurrence_for(self._decoder, denoiser, problem)
        budget = self._decoder.budget if budget is None else budget
        return trace.record(denoiser, recurrence, self.params, board, problem, budget, shown)

    def trace_html(
        self,
        board: ArrayLike,
        *,
        problem: Problem | None = None,
        budget: int | None = None,
        title: str = "",
    ) -> str:
        """Returns the page of `rmdc solve --trace`, which steps through the work on one board.

        Args:
          board: Integers `[cell]`, with 0 for a blank.
          problem: The rules. By default, Sudoku of the board's size.
          budget: The network's evaluations. By default, the config's.
          title: What the page calls the puzzle.
        """
        cells, problem = _checked(board, problem)
        if cells.ndim != 1:
            raise InputError(f"a trace is of one board, got the shape {list(cells.shape)}")
        cells = np.asarray(cells, np.uint8)
        return trace_page.page(self.trace(cells, problem, budget), cells, problem, title)

    def denoiser(self, problem: Problem, **changes: Any) -> Denoiser:
        """Returns the network for a problem's boards, if the weights fit it."""
        denoiser = denoisers.of(self._network.replace(**changes), problem)
        if misfit := stored.misfit(self.params, denoiser.shapes()):
            raise InputError(
                f"these weights do not fit the network {self._network.name} on boards of "
                f"{problem.cells} cells and {problem.values} values: {misfit}"
            )
        return denoiser


@dataclasses.dataclass(frozen=True)
class _Perturbed(Denoiser):
    """Adds Gumbel noise to the logits, so that the likeliest value is a draw from them."""

    network: Denoiser

    def init(self, key: PRNGKeyArray) -> Params:
        noise = jax.random.gumbel(key, (self.cells, self.values))
        return {"network": self.network.init(key), "noise": noise}

    def initial_state(self, boards: int) -> PyTree:
        return self.network.initial_state(boards)

    def unroll(
        self,
        params: Mapping[str, Any],
        groups: Groups,
        marks: Marks,
        state: PyTree,
        steps: int,
        reported: int,
    ) -> tuple[PyTree, Heads]:
        state, heads = self.network.unroll(params["network"], groups, marks, state, steps, reported)
        heads = heads.at[:, :, :2].multiply(self.network.gain)
        return state, heads.at[:, :, 0].add(params["noise"])


def _checked(boards: Any, problem: Any) -> tuple[Any, Problem]:
    """Returns an array and its rules, once its shape and, unless it is traced, its values fit."""
    if isinstance(boards, str):
        raise InputError("a model takes an array of boards, which rmdc.read makes from text")
    problem = chosen_problem(problem)
    try:
        boards = boards if hasattr(boards, "dtype") else np.asarray(boards)
    except ValueError:
        raise InputError("the boards differ in length") from None
    if not boards.ndim or not jnp.issubdtype(boards.dtype, jnp.integer):
        raise InputError(f"boards are integers [..., cell], got {boards.dtype}{list(boards.shape)}")
    side = math.isqrt(cells := boards.shape[-1])
    if problem is None and (side * side != cells or side < 4):
        raise InputError(
            f"a board is one flat row, such as 81 cells; got the shape {list(boards.shape)}"
        )
    problem = problem or sudoku(side)
    if cells != problem.cells:
        raise InputError(f"boards have {problem.cells} cells here, got {cells}")
    if not isinstance(boards, jax.core.Tracer):
        known = np.asarray(boards)
        if (wrong := known[(known < 0) | (known > problem.values)]).size:
            raise InputError(f"a cell holds 0 or a value up to {problem.values}, got {wrong[0]}")
    return boards, problem


def _kind(problem: Problem) -> tuple[Any, ...]:
    links = None if problem.is_all_different else (problem.groups.shape, problem.groups.count)
    return problem.cells, problem.values, problem.is_sudoku9, links


def _padded(boards: Any, problem: Problem) -> tuple[Any, Problem]:
    if problem.groups.ndim > 2:
        raise InputError("this takes one set of rules, and not one for each board")
    wide = buckets.padded(problem, buckets.bucket_of([problem]))
    return wide.board(boards), wide.problem


def load(weights: str | Path | None = None) -> Model:
    """Loads a board model. A file that has not changed is loaded, and compiled, only once.

    Args:
      weights: A weights file or a work directory. By default, the shipped weights.
    """
    model = copy.copy(_loaded(*stored.stamped(weights)))
    # A caller who edits these in place must not change what the next one loads.
    model.params = jax.tree.map(lambda leaf: leaf, model.params)
    model.config = copy.deepcopy(model.config)
    return model


@functools.lru_cache(maxsize=8)
def _loaded(path: Location, _stamp: tuple[int | str, ...]) -> Model:
    found = stored.read(path)
    network, decoder = (found.config.get(section) for section in ("model", "decoder"))
    if not (isinstance(network, dict) and isinstance(decoder, dict) and "window" in decoder):
        task = found.config.get("task")
        raise InputError(f"{path} holds weights of the task {task}, which has no board decoder")
    # How they were computed in training says nothing about what this machine has.
    network = network | {"implementation": "auto", "dtype": "auto"}
    return Model(found.params, found.config | {"model": network})
