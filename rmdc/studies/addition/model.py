"""A network with its way of writing a problem, its loss and its decoder."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from rmdc.data_gen import addition
from rmdc.diffusion import objectives, token_sampler, tokens
from rmdc.nets.sequence import SequenceTransformer
from rmdc.studies.addition.network import ColumnNetwork
from rmdc.training.task import Metrics, Params

CHUNK = 50  # Problems decoded at once.


@dataclasses.dataclass(frozen=True)
class Model:
    network: ColumnNetwork | SequenceTransformer
    objective: str
    passes: int  # As in `tokens.training_ratios`.

    def write(self, pairs: addition.Operands) -> addition.Written:
        is_in_columns = isinstance(self.network, ColumnNetwork)
        return addition.in_columns(pairs) if is_in_columns else addition.in_a_line(pairs)

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key: PRNGKeyArray, problems: PyTree) -> tuple[Params, tuple]:
        inputs = self._inputs(problems.beside, jnp.ones(1))
        return self.network.init(key, problems.prompts, *inputs)["params"], ()

    def loss(
        self, params: Params, carry: tuple, batch: PyTree, key: PRNGKeyArray
    ) -> tuple[Array, tuple[tuple, Metrics]]:
        """`batch` is the problems, and for each the share of the training that is done."""
        (problems, progress), (ratio_key, mask_key) = batch, jax.random.split(key)
        ratios, budgets = tokens.training_ratios(
            ratio_key, self.objective, len(progress), self.passes, progress[0]
        )
        hidden = tokens.hide(mask_key, problems.prompts, problems.tokens, ratios)
        logits = self._logits(params, hidden, problems.beside, budgets)
        losses = objectives.masked_cross_entropy(logits, problems.tokens, hidden == 0).mean(-1)
        # Every recurrence is supervised, and the later ones weigh more.
        loss = jnp.average(losses, weights=jnp.arange(1, len(losses) + 1))
        return loss, (carry, {"last_loss": losses[-1], "unaided_share": jnp.mean(ratios == 1)})

    def is_right(
        self, params: Params, pairs: addition.Operands, passes: int
    ) -> Bool[np.ndarray, " problem"]:
        """Whether a greedy decode in `passes` passes gets every digit of the sum."""
        problems, params, filled = self.write(pairs), jax.device_put(params), []
        plan = token_sampler.plan("fixed_k", passes, is_greedy=True)
        for first in range(0, len(pairs), CHUNK):
            rows = np.arange(first, first + CHUNK) % len(pairs)  # One shape, so one compilation.
            filled.append(self._decode(params, problems.beside[rows], problems.prompts[rows], plan))
        return (np.concatenate(filled)[: len(pairs)] == problems.tokens).all(-1)

    @functools.partial(jax.jit, static_argnums=0)
    def _decode(
        self, params: Params, beside: PyTree, prompts: PyTree, plan: token_sampler.Plan
    ) -> tokens.Tokens:
        def denoise(hidden: tokens.Tokens) -> Array:
            return self._logits(params, hidden, beside, jnp.full(1, plan.setting))[-1]

        return token_sampler.sample(jax.random.key(0), denoise, prompts, plan).tokens

    def _logits(
        self, params: Params, hidden: tokens.Tokens, beside: Array, budgets: Array | None
    ) -> Float[Array, "recurrence batch position value"]:
        logits = self.network.apply({"params": params}, hidden, *self._inputs(beside, budgets))
        return jnp.array(logits, ndmin=4)

    def _inputs(self, beside: Array, budgets: Array | None) -> tuple:
        told = budgets if self.objective == "any_budget" else None
        return (beside, told) if isinstance(self.network, ColumnNetwork) else (told,)
