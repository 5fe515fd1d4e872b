"""The training loss. A pool of boards is decoded a window at a time, with the state carried on.

Depth then costs no memory, effort goes to the hard boards, and the network learns on the very
states that its decoder visits: its own guesses, right and wrong.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, PRNGKeyArray

from rmdc import chunks
from rmdc.boards import singles
from rmdc.boards.backtracking import Backtracking
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import OPEN, Beliefs, Marks, board_of, select
from rmdc.boards.recurrence import Recurrence, Slots
from rmdc.data_gen.families import Examples
from rmdc.diffusion import objectives
from rmdc.kernels import devices
from rmdc.kernels.problem import Problem
from rmdc.studies.sudoku import teacher
from rmdc.studies.sudoku.settings import TrainSettings
from rmdc.training.task import Metrics

TAUGHT_TERMS = ("singles", "pruning", "conflict", "merit")  # Each has a weight in the config.


class Pool(NamedTuple):
    slots: Slots
    examples: Examples
    doomed_for: Int32[Array, " slot"]  # Applications since a solution last agreed with the marks.
    is_finished: Bool[Array, " slot"]


@dataclasses.dataclass(frozen=True)
class PoolLoss:
    """A task's loss, whose carry is the pool."""

    denoiser: Denoiser
    recurrence: Recurrence
    problem: Problem
    settings: TrainSettings
    has_one_solution: bool = True

    @property
    def objective(self) -> objectives.Objective:
        return self.settings.part("objective")

    def empty(self, like: Examples) -> Pool:
        examples, size = jax.tree.map(jnp.zeros_like, like), len(like.puzzles)
        slots = self.recurrence.fresh(examples.puzzles)
        return Pool(slots, examples, jnp.zeros(size, jnp.int32), jnp.ones(size, bool))

    def __call__(
        self, params: Params, pool: Pool, batch: tuple[Examples, Array], key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], tuple[Pool, Metrics]]:
        """`batch` is the examples, and their `objectives.progress_at`."""
        (examples, progress), (refill_key, key) = batch, jax.random.split(key)
        pool = select(pool.is_finished, self._fresh(examples, progress[0], refill_key), pool)
        if not self.settings.chunk:
            return self._loss(params, (pool, key))
        count = self.settings.pool // self.settings.chunk
        split = jax.tree.map(lambda leaf: leaf.reshape(count, -1, *leaf.shape[1:]), pool)
        keys = jax.random.split(key, count)
        in_turn = devices.platform() == "cpu" and jax.device_count() == 1
        loss, (split, metrics) = chunks.mean_loss(self._loss, params, (split, keys), in_turn)
        pool = jax.tree.map(lambda leaf, like: leaf.reshape(like.shape), split, pool)
        return loss, (pool, jax.tree.map(jnp.mean, metrics))

    def _loss(
        self, params: Params, boards: tuple[Pool, PRNGKeyArray]
    ) -> tuple[Float[Array, ""], tuple[Pool, Metrics]]:
        pool, key = boards
        keys = jax.random.split(key, self.settings.decisions)
        pool, terms = jax.lax.scan(lambda pool, key: self._window(params, pool, key), pool, keys)
        metrics = jax.tree.map(jnp.mean, terms)
        loss = metrics["cross_entropy"]
        for term in TAUGHT_TERMS:
            loss += getattr(self.settings, f"{term}_weight") * metrics.get(f"{term}_loss", 0)
        return loss, (pool, metrics)

    def _fresh(self, batch: Examples, progress: Array, key: PRNGKeyArray) -> Pool:
        ratio_key, mask_key = jax.random.split(key)
        size = len(batch.puzzles)
        ratios = self.objective.draw(ratio_key, size, progress)
        boards = objectives.corrupt(
            mask_key, batch.puzzles, batch.solutions, ratios, self.settings.corruption
        )
        slots = self.recurrence.fresh(boards, self.problem.with_groups(batch.groups).groups)
        return Pool(slots, batch, jnp.zeros(size, jnp.int32), jnp.zeros(size, bool))

    def _window(self, params: Params, pool: Pool, key: PRNGKeyArray) -> tuple[Pool, Metrics]:
        settings, window = self.settings, self.recurrence.window
        marks, (puzzles, solutions, own_groups) = pool.slots.marks, pool.examples
        problem = self.problem.with_groups(own_groups)
        groups = jax.tree.map(jnp.asarray, problem.groups)
        if not self.has_one_solution:
            solutions = teacher.solution_within(marks, solutions, problem)
        is_doomed = ~teacher.agrees(marks, solutions)

        step = self.recurrence.step(self.denoiser.bind(params), pool.slots, puzzles, groups, window)
        beliefs, is_live = step.beliefs, ~pool.is_finished
        is_masked = (board_of(marks) == 0) & ~is_doomed[:, None]
        # A board changes as it is decoded, so its ratio is the share that is masked now.
        ratios = (board_of(marks) == 0).sum(-1).clip(1) / (puzzles == 0).sum(-1).clip(1)
        cross_entropy = self.objective.losses(
            beliefs.logits, solutions[:, None], is_masked[:, None], ratios[:, None]
        )
        supervised = (
            cross_entropy[:, -1] if settings.supervision == "last" else cross_entropy.mean(1)
        )
        metrics = {
            "cross_entropy": _mean(supervised, is_live & ~is_doomed),
            "solved": _mean(step.solved, is_live),
            "doomed": _mean(is_doomed, is_live),
        }
        taught = self._taught(key, beliefs, marks, is_doomed, problem)
        metrics |= {name: _mean(losses, is_live) for name, losses in taught.items()}

        doomed_for = jnp.where(is_doomed, pool.doomed_for + window, 0)
        # Without a conflict head nothing takes a wrong guess back, so the board is of no more use.
        is_stuck = self.denoiser.head_count < 2 and isinstance(
            self.recurrence.decoder, Backtracking
        )
        patience = 1 if is_stuck else settings.patience
        is_stale = (step.slots.spent >= settings.max_age) | (doomed_for >= patience)
        is_finished = pool.is_finished | step.solved | step.gives_up | is_stale
        examples = Examples(puzzles, solutions, own_groups)
        return Pool(step.slots, examples, doomed_for, is_finished), metrics

    def _taught(
        self,
        key: PRNGKeyArray,
        beliefs: Beliefs,
        marks: Marks,
        is_doomed: Bool[Array, " slot"],
        problem: Problem,
    ) -> dict[str, Float[Array, " slot"]]:
        """Returns the losses on the verifier's labels, for the heads that the network has."""
        settings, heads = self.settings, self.denoiser.head_count
        losses: dict[str, Array] = {}
        has_alarms = settings.conflict_weight and heads > 1
        if settings.singles_weight or settings.pruning_weight or has_alarms:
            by_step = self._on_singles(beliefs, marks, is_doomed, problem)
            losses |= {name: each.mean(1) for name, each in by_step.items()}
        if settings.merit_weight and heads > 2:
            size = len(marks)
            some = slice(min(settings.merit_boards or size, size))
            own = problem.with_groups(problem.groups[some] if problem.groups.ndim == 3 else None)
            merit = teacher.merit_loss(key, beliefs.merit[some, -1], marks[some], own)
            losses["merit_loss"] = jnp.resize(merit, (size,))
        return losses

    def _on_singles(
        self, beliefs: Beliefs, marks: Marks, is_doomed: Bool[Array, " slot"], problem: Problem
    ) -> dict[str, Float[Array, "slot _step"]]:
        """The labels are rounds of singles. Their fixpoint would ask the network for what it cannot
        know yet, which teaches it to guess at conflicts from the look of a board."""
        window, pace = self.recurrence.window, singles.APPLICATIONS_PER_ROUND
        rounds = singles.rounds(marks, problem.groups, -(-window // pace))
        alive, in_conflict = (label.repeat(pace, 1)[:, :window] for label in rounds)
        is_calm = ~in_conflict.any((2, 3))
        # The losses that ask for certainty wait for the end of each round.
        due = slice(min(pace, window) - 1, None, pace)
        losses = {"singles_loss": objectives.excluded_mass(beliefs.logits, alive) * is_calm}
        if self.settings.pruning_weight:
            is_struck = (marks == OPEN)[:, None] & ~alive
            pruning = teacher.pruning_loss(beliefs.logits, is_struck) * is_calm
            losses["pruning_loss"] = pruning[:, due]
        if self.denoiser.head_count > 1:
            labelled = beliefs.conflicts, in_conflict, is_doomed
            losses["conflict_loss"] = (
                teacher.board_conflict_loss(*labelled)[:, due]
                if self.settings.conflicts_by == "board"
                else teacher.conflict_loss(*labelled)
            )
        return losses


def _mean(values: Array, where: Bool[Array, " slot"]) -> Float[Array, ""]:
    return jnp.where(where, values, 0).sum() / jnp.maximum(where.sum(), 1)
