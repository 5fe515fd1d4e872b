"""Trains on windows of a text, and scores the bound and each rule's samples at equal passes."""

import functools
from collections.abc import Callable, Mapping

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from rmdc.data_gen import SPLITS, text
from rmdc.diffusion import objectives, rules
from rmdc.diffusion.masked import MaskedDiffusion, Samples
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Evaluation
from rmdc.studies.text import judge
from rmdc.studies.text.settings import TextSettings
from rmdc.training.task import Params, Task, configured

RULES = ("fixed_k", "entropy_budget", "random_order")
_BISECTIONS = 8
_VALIDATION_WINDOWS = 256


@configured(TextSettings)
def build(config: TextSettings) -> Task:
    """Returns the text task."""
    length, size = config.data.length, config.train.batch_size
    model = MaskedDiffusion(
        config.model.part("name", values=len(text.ALPHABET)),
        config.train.part("objective"),
        corruption=config.train.corruption,
        chunk_size=16,
        keys_by_row=True,
    )

    @functools.cache
    def corpus() -> dict[str, text.Text]:
        splits = text.read(config.data.path) if config.data.path else text.addresses()
        if min(map(len, splits.values())) < length:
            raise InputError(
                f"{config.data.path or 'the corpus'} has {sum(map(len, splits.values())):,} "
                f"characters, too few to hold out windows of data.length={length}"
            )
        return splits

    def batch(step: int) -> tuple[text.Windows, np.ndarray]:
        rng = np.random.default_rng([config.data.seed, config.seed, step])
        windows = text.random_windows(corpus()["train"], rng, size, length)
        return windows, objectives.progress_at(step, config.steps, size)

    def loss(params: Params, carry: tuple, batch: PyTree, key: PRNGKeyArray) -> tuple[Array, tuple]:
        windows, progress = batch
        return model.loss(params, key, windows, progress=progress[0]), (carry, {})

    def evaluator(split: str, params: Params) -> Evaluation:
        return _evaluate(config, model, corpus(), split, params)

    def validation(params: Params) -> Evaluation:
        return _bound(config, model, corpus(), "validation", params, _VALIDATION_WINDOWS)

    one = np.ones((1, length), np.int32)
    return Task(
        lambda key: (model.init(key, one), ()),
        batch,
        loss,
        evaluators={split: functools.partial(evaluator, split) for split in config.eval.splits},
        train_sha256=lambda: arrays_sha256({"text": corpus()["train"]}),
        validation=validation,
        forward=lambda params: model.logits(params, one),
        evaluations=config.decoder.passes,
    )


def _key(config: TextSettings, split: str) -> PRNGKeyArray:
    return jax.random.split(jax.random.key(config.data.seed), len(SPLITS))[SPLITS.index(split)]


def _bound(
    config: TextSettings,
    model: MaskedDiffusion,
    corpus: Mapping[str, text.Text],
    split: str,
    params: Params,
    size: int,
) -> Evaluation:
    windows = text.spread_windows(corpus[split], size, config.data.length)
    nats = model.bound(params, _key(config, split), windows, draws=config.eval.draws)
    bits = {"bits_per_character": nats / np.log(2)}
    examples = arrays_sha256({"text": corpus[split], "windows": windows})
    return Evaluation(statistics.of_outcomes(bits), examples, bits)


def _evaluate(
    config: TextSettings,
    model: MaskedDiffusion,
    corpus: Mapping[str, text.Text],
    split: str,
    params: Params,
) -> Evaluation:
    """The judge of a split's samples has read that split alone. Choices are made on validation."""
    settings, length = config.eval, config.data.length
    judges = {name: judge.Judge(corpus[name]) for name in {split, "validation"}}
    names = {
        rule: rule.replace(":", "_").replace(".", "_") for rule in (*RULES, config.decoder.rule)
    }

    def draw(split: str, count: int, rule: rules.Rule, passes: int) -> Samples:
        blanks = np.zeros((count, length), np.int32)
        return model.sample(params, _key(config, split), blanks, rule, budget=passes)

    @functools.cache
    def nats(passes: int) -> float:
        def spent(nats: float) -> float:
            rule = rules.EntropyBudget(float(nats))
            return float(draw("train", model.chunk_size, rule, passes).passes.mean())

        return matching_budget(spent, passes, length)

    @functools.cache
    def samples(split: str, name: str, passes: int) -> Samples:
        rule = config.decoder.replace(rule=name).part("rule", passes=passes, nats=nats(passes))
        return draw(split, settings.samples, rule, passes)

    def scores(windows: PyTree, name: str) -> dict[str, np.ndarray]:
        return {
            name.format("judged_bits"): judges[split].bits(windows),
            name.format("known_words"): judges[split].known_words(windows),
            name.format("variety"): judge.variety(windows),
        }

    bound = _bound(config, model, corpus, split, params, settings.size)
    outcomes = dict(bound.outcomes)
    outcomes |= scores(text.spread_windows(corpus["train"], settings.size, length), "real_{}")
    for passes in settings.passes:
        for rule, name in names.items():
            windows, spent = samples(split, rule, passes)
            outcomes |= scores(windows, f"{name}_{{}}_at_{passes}")
            if rule not in ("fixed_k", "random_order"):
                outcomes[f"{name}_passes_at_{passes}"] = np.asarray(spent)

    def validated(rule: str) -> float:
        windows, spent = samples("validation", rule, config.decoder.passes)
        if rule not in RULES and spent.mean() > config.decoder.passes:
            return np.inf  # More passes would be an unfair advantage.
        return judges["validation"].bits(np.asarray(windows)).mean()

    chosen = min(names, key=validated)
    outcomes |= scores(samples(split, chosen, config.decoder.passes).tokens, "chosen_{}")
    metrics = statistics.of_outcomes(outcomes)
    for rule, name in names.items():
        metrics[f"chose_{name}"] = statistics.mean(np.array([rule == chosen]))
    return Evaluation(metrics, bound.data_sha256, outcomes)


def matching_budget(spent: Callable[[float], float], passes: int, length: int) -> float:
    """The entropy budget, in nats, under which a window takes about `passes` passes.

    A budget of 0 takes a pass for each character, and one above any window's entropy takes one.
    """
    low, high = 0.1, 1.01 * length * np.log(len(text.ALPHABET))
    if passes in (1, length):
        return float(high) if passes == 1 else 0.0
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if spent(middle) > passes else (low, middle)
    return float(np.sqrt(low * high))
