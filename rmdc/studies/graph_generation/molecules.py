"""The task of drawing molecules like those of a data set, as atom and bond tokens."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Bool, Integer, PyTree

from rmdc.data_gen import HELD_OUT
from rmdc.data_gen.molecules import sets
from rmdc.data_gen.molecules.encoding import BOND_TOKENS, Encoding
from rmdc.diffusion import masked, objectives
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256, json_sha256
from rmdc.evidence.report import Evaluation
from rmdc.studies.graph_generation import chemistry
from rmdc.studies.graph_generation.model import (
    curve_decoders,
    loss,
    model_of,
    rehearsed,
    sampling,
    stream,
)
from rmdc.studies.graph_generation.settings import MoleculeSettings, SamplerSettings
from rmdc.training.task import Evaluator, Params, Task, configured

Tokens = Integer[np.ndarray, "molecule position"]
NOTHING = 1  # An empty slot, or no bond.


class Vocabulary:
    """The network's tokens: the mask, `NOTHING`, each kind of atom, then each order of bond."""

    def __init__(self, encoding: Encoding):
        self.slots, kinds = encoding.slots, len(encoding.atoms)
        self.values = kinds + BOND_TOKENS
        self._is_bond = np.arange(encoding.length) >= self.slots
        self._offsets = NOTHING + kinds * self._is_bond
        self._last_slot = np.concatenate([np.arange(self.slots), encoding.pairs[1]])

    def rows(self, encoded: Tokens) -> Tokens:
        return np.where(encoded == 0, NOTHING, encoded + self._offsets).astype(np.int32)

    def encoded(self, tokens: PyTree) -> Tokens:
        return np.where(tokens == NOTHING, 0, tokens - self._offsets)

    def prompts(self, atoms: Integer[np.ndarray, " molecule"]) -> Tokens:
        """Slots beyond the number of atoms are given as empty, and their pairs as unbonded."""
        return np.where(self._last_slot < atoms[:, None], 0, NOTHING).astype(np.int32)

    def allowed(self, is_counted: bool = False) -> Bool[np.ndarray, "position value"]:
        """A slot takes atoms and a pair takes bonds. With the count given, no slot may empty."""
        tokens, is_bond = np.arange(1, self.values + 1), self._is_bond[:, None]
        is_own_kind = (tokens > self._offsets[-1]) == is_bond
        return np.where(tokens == NOTHING, is_bond | (not is_counted), is_own_kind)


@configured(MoleculeSettings)
def build(config: MoleculeSettings) -> Task:
    """Returns the molecules' task."""
    encoding = Encoding(config.data.atoms, config.data.slots)
    vocabulary = Vocabulary(encoding)
    model = model_of(config, encoding.slots, vocabulary.values)
    model = dataclasses.replace(model, allowed=vocabulary.allowed())

    @functools.cache
    def everything() -> sets.Molecules:
        return sets.load(config.data.source, encoding, config.data.skip_unfit, config.data.column)

    task_of = functools.partial(_task, config, encoding, vocabulary, everything)
    return rehearsed(task_of, model, vocabulary.values)


def _task(
    config: MoleculeSettings,
    encoding: Encoding,
    vocabulary: Vocabulary,
    everything: Callable[[], sets.Molecules],
    model: masked.MaskedDiffusion,
) -> Task:
    batch_size = config.train.batch_size

    @functools.cache
    def molecules(split: str) -> sets.Molecules:
        if not (found := everything().split(split)).smiles:
            raise InputError(
                f"{config.data.source} has only {len(everything().smiles)} molecules, and none "
                f"falls in the {split} split, which takes them by a hash"
            )
        return found

    def train_sha256() -> str:
        for split in config.eval.splits:  # An empty split is refused before the training.
            molecules(split if split in HELD_OUT else "test")
        return arrays_sha256({"tokens": molecules("train").tokens})

    def chosen(split: str, count: int, *seed: int) -> Tokens:
        random, tokens = np.random.default_rng([config.data.seed, *seed]), molecules(split).tokens
        return tokens[random.integers(len(tokens), size=count)]

    def batch(step: int) -> tuple[Tokens, Tokens, np.ndarray, np.ndarray]:
        rows = vocabulary.rows(chosen("train", batch_size, len(HELD_OUT), config.seed, step))
        labels = np.zeros(batch_size, np.int32)
        return 0 * rows, rows, labels, objectives.progress_at(step, config.steps, batch_size)

    def draw(
        params: Params, split: str, decoder: SamplerSettings, size: int, is_counted: bool
    ) -> tuple:
        key, last_key = jax.random.split(stream(config, split))
        prompts = vocabulary.prompts(np.full(size, encoding.slots))
        own = dataclasses.replace(model, allowed=vocabulary.allowed(is_counted))
        if is_counted:
            examples = chosen("train", size, HELD_OUT.index(split))
            atoms = np.count_nonzero(examples[:, : encoding.slots], -1)
            prompts, last = vocabulary.prompts(atoms), (np.arange(size), atoms - 1)
            # Empty slots only bound the count. Drawing the last atom first tells the rest.
            one_pass = sampling(own, SamplerSettings(setting=1, min_probability=0), encoding.length)
            prompts[last] = own.sample(params, last_key, prompts, **one_pass).tokens[last]
        tokens, passes = own.sample(params, key, prompts, **sampling(own, decoder, encoding.length))
        samples = chemistry.Samples.of(
            encoding, vocabulary.encoded(tokens), config.eval.allow_fragments
        )
        return samples, passes

    def sha256(split: str, size: int) -> str:
        return json_sha256([molecules(split).smiles, config.data.seed, size])

    def nats(params: Params, split: str, size: int) -> np.ndarray:
        """The bound on -log P of each molecule's tokens, with its atoms in canonical order."""
        real = molecules(split).tokens
        rows = real[np.random.default_rng(config.data.seed).permutation(len(real))[:size]]
        key, budget = stream(config, split), model.largest_budget
        return model.bound(params, key, vocabulary.rows(rows), budget=budget) * encoding.length

    def held_out(split: str, params: Params) -> Evaluation:
        size, outcomes = config.eval.size, {}
        metrics: dict[str, statistics.Estimate] = {}
        for prefix, is_counted in (("", False), ("counted_", True)):
            samples, passes = draw(params, split, config.decoder, size, is_counted)
            scores = samples.scores(set(molecules("train").smiles))
            if config.eval.count_passes:
                scores["mean_passes"] = statistics.mean(passes + is_counted)
            metrics |= {prefix + name: score for name, score in scores.items()}
            outcomes[f"{prefix}validity"] = samples.are_valid
        profile = chemistry.profile(encoding, molecules(split).tokens)
        metrics |= {f"real_{name}": estimate for name, estimate in profile.items()}
        outcomes["nats"] = nats(params, split, size)
        metrics["nats"] = statistics.mean(outcomes["nats"])
        return Evaluation(metrics, sha256(split, size), outcomes)

    def validation(params: Params) -> Evaluation:
        size = config.eval.curve_size
        samples, _ = draw(params, "validation", config.decoder, size, is_counted=False)
        outcomes = {"validity": samples.are_valid, "nats": nats(params, "validation", size)}
        return Evaluation(statistics.of_outcomes(outcomes), sha256("validation", size), outcomes)

    def curves(params: Params) -> Evaluation:
        metrics, valid, size = {}, {}, config.eval.curve_size
        for point, decoder in curve_decoders(config):
            samples, passes = draw(params, "test", decoder, size, is_counted=False)
            valid[f"validity_{point}"] = samples.are_valid
            if decoder.rule != "fixed_k":
                metrics[f"passes_{point}"] = statistics.mean(passes)
        return Evaluation(statistics.of_outcomes(valid) | metrics, sha256("test", size), valid)

    evaluators: dict[str, Evaluator] = {
        **{split: functools.partial(held_out, split) for split in HELD_OUT},
        "curves": curves,
        "round_trip": lambda _: chemistry.round_trip(encoding, everything()),
    }
    one = np.full((1, encoding.length), NOTHING, np.int32)
    return Task(
        lambda key: (model.init(key, one), ()),
        batch,
        functools.partial(loss, model),
        evaluators={split: evaluators[split] for split in config.eval.splits},
        train_sha256=train_sha256,
        validation=validation,
        forward=functools.partial(model.logits, tokens=one) if config.eval.count_passes else None,
        evaluations="mean_passes",
    )
