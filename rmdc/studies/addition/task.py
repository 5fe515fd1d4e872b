"""Trains on sums, and scores held-out ones: by length, across long carries, and by passes."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray, PyTree

from rmdc.data_gen import addition
from rmdc.data_gen.addition import Operands, Written
from rmdc.diffusion import masked, objectives, rules
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Evaluation
from rmdc.studies.addition.settings import AdditionSettings
from rmdc.training.task import Metrics, Params, Task, configured

Right = Bool[np.ndarray, " problem"]


@configured(AdditionSettings)
def build(config: AdditionSettings) -> Task:
    """Returns the addition task."""
    data, size = config.data, config.train.batch_size
    is_in_columns = masked.takes(config.model.part("name", values=addition.PAD), "beside")
    in_a_line = functools.partial(addition.in_a_line, leading_zeros=data.leading_zeros)
    write = addition.in_columns if is_in_columns else in_a_line
    model = masked.MaskedDiffusion(
        config.model.part("name", values=10 if is_in_columns else addition.PAD),
        config.train.part("objective"),
        corruption=config.train.corruption,
        caps_budget=config.decoder.cap_budget,
        chunk_size=50,
    )

    def inputs(problems: Written) -> masked.Inputs:
        return {"beside": problems.beside} if is_in_columns else {}

    def batch(step: int) -> tuple[Written, np.ndarray]:
        seed = data.seed, config.seed, step
        pairs = addition.operands(seed, "train", size, 1, data.digits, data.chain_share)
        return write(pairs), objectives.progress_at(step, config.steps, size)

    def loss(
        params: Params, carry: tuple, batch: PyTree, key: PRNGKeyArray
    ) -> tuple[Array, tuple[tuple, Metrics]]:
        problems, progress = batch
        corrupted = model.corrupt(
            key, problems.tokens, prompts=problems.prompts, progress=progress[0]
        )
        scores = model.score(params, corrupted, inputs(problems), jax.random.fold_in(key, 2))
        metrics = {"last_loss": scores.cross_entropy, "unaided_share": corrupted.ratios == 1}
        return scores.loss.mean(), (carry, {name: each.mean() for name, each in metrics.items()})

    def is_right(params: Params, pairs: Operands, passes: int) -> Right:
        """Whether a greedy decode gets every digit of the sum. One pass needs no choice of rule."""
        rule = config.decoder.part("rule", passes=passes) if passes > 1 else rules.FixedK(1)
        problems, key = write(pairs), jax.random.key(0)
        drawn = model.sample(
            params, key, problems.prompts, rule, greedy=True, inputs=inputs(problems)
        )
        return np.asarray((drawn.tokens == problems.tokens).all(-1))

    def evaluator(split: str, params: Params) -> Evaluation:
        return evaluate(config, functools.partial(is_right, params), split)

    def validation(params: Params) -> Evaluation:
        pairs = _held_out(config, "validation", config.eval.curve_size, data.digits)
        right = {"exact_match": is_right(params, pairs, 1)}
        return Evaluation(statistics.of_outcomes(right), arrays_sha256({"pairs": pairs}), right)

    one = write(addition.widened(np.ones((1, 2, 1), np.int32), data.digits))
    return Task(
        lambda key: (model.init(key, one.tokens, inputs(one)), ()),
        batch,
        loss,
        evaluators={split: functools.partial(evaluator, split) for split in config.eval.splits},
        validation=validation,
        forward=lambda params: model.logits(params, one.prompts, inputs=inputs(one)),
    )


def evaluate(
    config: AdditionSettings, is_right: Callable[[Operands, int], Right], split: str
) -> Evaluation:
    """Scores a split. All but `exact_match_at_PASSES` and `exact_match_chosen` are for one pass.

    Args:
      config: The sizes and lengths to score.
      is_right: Says which problems a decode in some number of passes gets right.
      split: "validation" or "test". The passes are chosen on validation problems either way.
    """
    digits, size, few = config.data.digits, config.eval.size, config.eval.curve_size
    problems = functools.partial(_held_out, config)
    sets = {"exact_match": problems(split, size, digits)}
    sets["exact_match_chains"] = problems(split, few, digits, chain_share=1.0)
    for length in config.eval.other_digits:
        sets[f"exact_match_{length}_digits"] = problems(split, size, length)
        sets[f"exact_match_{length}_digits_chains"] = problems(split, few, length, chain_share=1.0)
    right = {name: is_right(pairs, 1) for name, pairs in sets.items()}

    def by_passes(split: str) -> tuple[Operands, dict[int, Right]]:
        pairs = problems(split, few, digits)
        return pairs, {passes: is_right(pairs, passes) for passes in sorted(config.eval.passes)}

    sets["curve"], curve = by_passes(split)
    validated = curve if split == "validation" else by_passes("validation")[1]
    chosen = max(validated, key=lambda passes: validated[passes].mean())  # The fewest, of equals.
    right |= {f"exact_match_at_{passes}": each for passes, each in curve.items()}
    right["exact_match_chosen"] = curve[chosen]
    metrics = statistics.of_outcomes(right) | {"chosen_passes": statistics.exact(chosen)}
    return Evaluation(metrics, arrays_sha256(sets), right)


def _held_out(
    config: AdditionSettings, split: str, count: int, length: int, chain_share: float = 0.0
) -> Operands:
    """Training fills short numbers up to the longest, so they are scored in that form too."""
    drawn = addition.operands([config.data.seed], split, count, length, length, chain_share)
    return addition.widened(drawn, max(length, config.data.digits))
