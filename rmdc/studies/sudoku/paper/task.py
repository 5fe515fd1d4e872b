"""Joins a network, its objective and the paper's decoders into a task for the trainer."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray, PyTree

from rmdc.boards import Boards, controls, drawing
from rmdc.boards.settings import PassSettings
from rmdc.data_gen import families
from rmdc.diffusion import objectives, rules
from rmdc.diffusion.masked import Corrupted, MaskedDiffusion, Samples
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.kernels import host
from rmdc.studies.sudoku import data
from rmdc.studies.sudoku.paper.networks import Network
from rmdc.studies.sudoku.paper.passes import PassDecoder, Unrolled
from rmdc.studies.sudoku.paper.settings import AblationSettings
from rmdc.training.task import Metrics, Params, Task, configured

LOSS_SAMPLE = 256  # Training examples behind `training_loss`.
_MASK_STREAM = 2**32 - 2


@configured(AblationSettings)
def build(config: AblationSettings) -> Task:
    """Returns one row of the paper's Sudoku tables."""
    family, size = families.all_different_family(config.data.family), config.train.batch_size
    if family.pose is not None:
        raise InputError(f"data.family must have fixed rules, not {config.data.family!r}")
    sizes = {"validation": config.eval.validation_size, "test": config.eval.size}
    problem, candidates = family.problem, config.decoder.candidates
    source = data.Data(config.data, config.seed, size, sizes, config.steps, problem.values < 8)
    network = Network(problem, **config.model.as_dict())
    is_autoregressive = network.name == "autoregressive"
    model = MaskedDiffusion(
        Unrolled(network, network.depth),
        config.train.part("objective"),
        corruption=config.train.corruption,
        supervision=config.train.supervision,
        scores_all=config.train.all_cells,
        caps_budget=config.decoder.cap_budget,
    )
    recurrences = config.decoder.recurrences or network.depth
    decoder = PassDecoder(model, network, recurrences)

    @jax.jit
    def corrupted(examples: PyTree, seed: Array, step: Array, progress: Array) -> Corrupted:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), _MASK_STREAM), step)
        return model.corrupt(key, examples.solutions, prompts=examples.puzzles, progress=progress)

    def batch(step: int) -> Corrupted:
        """It is masked already, so that `training_loss` meets the masks that training did."""
        (progress,) = objectives.progress_at(step, config.steps, 1)
        return corrupted(source.batch(step), config.seed, step, progress)

    @jax.jit
    def losses(params: Params, batch: Corrupted) -> dict[str, Array]:
        scores = model.score(
            params, batch, {"answers": batch.tokens if is_autoregressive else None}
        )
        return {"loss": scores.loss, "masked_loss": scores.cross_entropy}

    def loss(
        params: Params, carry: tuple[()], batch: Corrupted, key: PRNGKeyArray
    ) -> tuple[Array, tuple[tuple[()], Metrics]]:
        means = {name: each.mean() for name, each in losses(params, batch).items()}
        return means.pop("loss"), (carry, means)

    def solves(boards: PyTree, puzzles: Boards) -> Bool[np.ndarray, " board"]:
        return np.asarray(host.check(boards, puzzles, problem=problem))

    def validated(params: Params, candidate: str) -> Bool[np.ndarray, " board"]:
        puzzles = source.held_out("validation").boards
        return solves(decoder.decode(params, puzzles, rules.parse(candidate)).tokens, puzzles)

    def by_hand(puzzles: Boards, candidate: str) -> Bool[np.ndarray, " board"]:
        """Singles get the same commit rule, and as many evaluations in each pass."""
        fields = {"name": candidate.partition("=")[0], **vars(rules.parse(candidate))}
        fields |= {"recurrences": recurrences, "window": recurrences}
        settings = PassSettings.read(fields | {"budget": recurrences * problem.cells})
        return solves(controls.hand_rule(problem, settings)(puzzles).boards, puzzles)

    def validation(params: Params) -> Evaluation:
        outcomes = {"board_accuracy": validated(jax.device_put(params), candidates[0])}
        examples = source.held_out("validation").sha256
        return Evaluation(statistics.of_outcomes(outcomes), examples, outcomes)

    def evaluate(split: str, params: Params) -> Evaluation:
        params, scored = jax.device_put(params), source.held_out(split)
        puzzles, best = scored.boards, candidates[0]
        if len(candidates) > 1:  # The first, of equals.
            best = max(candidates, key=lambda each: validated(params, each).sum())

        @functools.cache
        def decode(candidate: str) -> Samples:
            return decoder.decode(params, puzzles, rules.parse(candidate))

        boards: PyTree = decode(best).tokens
        outcomes: PyTree = {"board_accuracy": solves(boards, puzzles)}
        outcomes["mean_passes"] = decode(best).passes
        if not is_autoregressive:
            outcomes["one_pass_board_accuracy"] = solves(decode("fixed_k=1").tokens, puzzles)
            depths = _depths(network, config.eval.deepest)
            by_depth = decoder.by_depth(params, puzzles, depths).swapaxes(0, 1)
            for depth, read in zip(depths, by_depth, strict=True):
                outcomes[f"recurrences_board_accuracy_at_{depth}"] = solves(read, puzzles)
            for each in config.decoder.curve:
                (name, number), (filled, passes) = _in_metrics(each), decode(each)
                outcomes[f"{name}_board_accuracy_at_{number}"] = solves(filled, puzzles)
                outcomes[f"{name}_passes_at_{number}"] = passes
        if config.eval.hand_rule:
            outcomes["hand_rule_board_accuracy"] = by_hand(puzzles, best)
        metrics = statistics.of_outcomes(outcomes)
        metrics["chose_{}_{}".format(*_in_metrics(best))] = statistics.exact(1)

        trained = [losses(params, batch(step + 1)) for step in range(-(-LOSS_SAMPLE // size))]
        for name, each in jax.tree.map(lambda *parts: np.concatenate(parts), *trained).items():
            metrics[f"training_{name}"] = statistics.mean(each)
        failures = drawing.failures(puzzles, boards, outcomes["board_accuracy"], problem)
        return Evaluation(metrics, scored.sha256, outcomes, failures, origin=scored.origin)

    def forward(params: Params) -> Array:
        shown = jnp.zeros((1, problem.cells * (1 + is_autoregressive)), jnp.uint8)
        return network.unroll(params, shown, jnp.ones(1), recurrences)

    return Task(
        lambda key: (jax.jit(network.init)(key), ()),
        batch,
        loss,
        evaluators={split: functools.partial(evaluate, split) for split in config.eval.splits},
        train_sha256=source.train_sha256,
        seen=source.seen,
        validation=validation,
        forward=forward,
        evaluations="mean_passes",
    )


def _in_metrics(candidate: str) -> tuple[str, int]:
    """A rule's name, and its passes or else thousandths, so that a report draws it as one curve."""
    name, _, number = candidate.partition("=")
    whole = rules.passes_of(rules.parse(candidate)) or round(1000 * float(number or 0))
    return re.sub(r"\W", "_", name), whole


def _depths(network: Network, deepest: int) -> tuple[int, ...]:
    """Halves and doubles of the training depth, up to `deepest` times it if the layers are tied."""
    halves = {max(network.depth >> power, 1) for power in range(network.depth.bit_length())}
    doubles = {network.depth << power for power in range(deepest.bit_length()) if network.tied}
    return tuple(sorted(halves | doubles))
