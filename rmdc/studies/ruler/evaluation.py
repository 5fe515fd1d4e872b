"""A ruler's metrics on one set of puzzles: the probe, the search, invariance and adaptation."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np

from rmdc.boards import Boards
from rmdc.data_gen import induction, symmetries
from rmdc.data_gen.families import Examples
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.evidence.statistics import Estimates
from rmdc.kernels.problem import Problem
from rmdc.studies.ruler import adaptation, data, probe, search, sources
from rmdc.studies.ruler.inference import Prediction, Ruler
from rmdc.studies.ruler.search import Consumer, Scores, Searched, Source
from rmdc.studies.ruler.settings import RulerSettings

THRESHOLDS = (0.5, 0.3, 0.2, 0.1, 0.05)
_BUDGETS = (10, 25, 50, 100, 200)


@dataclasses.dataclass(frozen=True)
class RulerEvaluator:
    """Scores a ruler on one set of puzzles. `problem` is the true rule, which judges."""

    ruler: Ruler
    examples: Examples
    searched: Examples  # Those of them that the search and the adaptation get.
    problem: Problem
    settings: RulerSettings
    calibration_set: Callable[[], Examples]

    def overall(self) -> Evaluation:
        metrics = self._probe() | self._invariance()
        if self.settings.data.rule != "given":
            metrics |= self._rule()
        if not self.settings.decoder.budget:
            return self._evaluation(metrics, {})
        decoder = self.settings.decoder
        threshold = self._calibrated if decoder.name == "calibrated" else decoder.threshold
        searches = {
            "": self._search(
                *sources.for_search(decoder.name, self.ruler, self.ruler.rule, threshold)
            ),
            "hand_": self._search(sources.hand(self.problem)),
            "exact_kstep_": self._search(sources.hand(self.problem, "kstep")),
        }
        for name in ("", "hand_"):
            _, solved, calls = searches[name]
            for budget in (each for each in _BUDGETS if each < decoder.budget):
                within = statistics.share(solved & (calls <= budget))
                metrics[f"{name}board_accuracy_within_{budget}"] = within
        return self._evaluation(metrics, searches)

    def on_path(self) -> Evaluation:
        """Probes the states on the path alone, which is cheap enough to do during training."""
        scored = self._scored(self._states.on_path, self._prediction.scores)
        return self._evaluation(probe.on_path(scored, self._states.solutions), {})

    def consumers(self) -> Evaluation:
        """Searches with every way to consume the ruler, and with two sources that know nothing."""
        ruler, rng = sources.cached(self.ruler), np.random.default_rng(0)
        ways = {}
        for threshold in THRESHOLDS:
            for name in ("threshold", "fallback"):
                ways[f"{name}_{round(100 * threshold):02}_"] = name, threshold
        ways["calibrated_"] = "calibrated", self._calibrated
        ways |= {
            f"{name}_": (name, self.settings.decoder.threshold) for name in ("retry", "ordering")
        }
        searches = {
            label: self._search(*sources.for_search(name, ruler, self.ruler.rule, threshold))
            for label, (name, threshold) in ways.items()
        }
        shape, lenient = (self.problem.cells, self.problem.values), Consumer(fallback=True)
        searches |= {
            "hand_": self._search(sources.hand(self.problem)),
            "random_": self._search(lambda boards: rng.random((len(boards), *shape)), lenient),
            "zero_": self._search(lambda boards: np.zeros((len(boards), *shape)), lenient),
        }
        weakest = probe.true_scores(ruler(self._states.on_path), self._states.solutions).min(-1)
        threshold, count = self._calibrated, self.settings.eval.calibration_size
        metrics = {
            "calibrated_threshold": statistics.exact(threshold, count),
            "calibrated_miss_share": statistics.clustered_share(
                np.bincount(self._states.puzzle, weakest < threshold).astype(int),
                np.bincount(self._states.puzzle),
            ),
        }
        return self._evaluation(metrics, searches)

    def adaptation(self) -> Evaluation:
        """Measures test-time adaptation on the puzzles, before any move."""
        puzzles, solutions, _ = self.searched
        *scores, nats_saved = adaptation.adapt(self.ruler, puzzles, self.settings.eval.adaptation)
        scored = {
            name: self._scored(puzzles, each)
            for name, each in zip(("before", "adapted", "recurred"), scores, strict=True)
        }
        metrics = {
            f"{name}_{metric}": estimate
            for name, each in scored.items()
            for metric, estimate in probe.on_path(each, solutions).items()
        }
        for name in ("before", "recurred"):
            metrics[f"adapted_f1_less_{name}"] = probe.f1_gap(scored["adapted"], scored[name])
        return self._evaluation(metrics | {"nats_saved": statistics.mean(nats_saved)}, {})

    def _probe(self) -> Estimates:
        states, prediction = self._states, self._prediction
        scored = self._scored(states.on_path, prediction.scores)
        copied = scored._replace(scores=sources.hand(self.problem)(states.on_path))
        metrics = probe.on_path(scored, states.solutions) | {"copy_legal_f1": copied.f1()}
        if len(off_path := states.off_path[: self.settings.eval.off_path]):
            metrics |= probe.off_path(self._scored(off_path, self.ruler(off_path)))
        transitions = statistics.mean(prediction.transitions)
        return metrics | {"mean_transitions": transitions} | probe.calibration(scored)

    def _invariance(self) -> Estimates:
        states, prediction = self._states, self._prediction
        keys = jax.random.split(jax.random.key(0), len(states.on_path))
        images = np.asarray(_images(keys, states.on_path, self.problem))
        pair = (states.on_path, prediction.scores), (images, self.ruler(images))
        metrics = {"orbit_gap": probe.f1_gap(*(self._scored(*each) for each in pair))}
        if states.puzzle.max() >= probe.FOLDS:
            latents = (
                self.ruler.predict(states.canonical).summary,
                prediction.summary,
                states.puzzle,
            )
            blanks = states.canonical == 0, states.on_path == 0, states.puzzle
            metrics["order_bits"] = probe.order_information(*latents)
            metrics["order_bits_null"] = probe.order_information(*latents, null=True)
            metrics["order_bits_of_board"] = probe.order_information(*blanks)
        return metrics

    def _rule(self) -> Estimates:
        """Compares the ruler's groups with the true ones, over pairs of cells."""
        true, known = (np.triu(induction.rivals(rule)) for rule in (self.problem, self.ruler.rule))
        metrics = {"rule_recall": statistics.share(known[true])}
        return metrics | ({"rule_precision": statistics.share(true[known])} if known.any() else {})

    def _search(self, source: Source, consumer: Consumer = Consumer()) -> Searched:  # noqa: B008
        budget = self.settings.decoder.budget
        return search.solve_with(source, self.searched.puzzles, budget, consumer, self.problem)

    def _evaluation(self, metrics: Estimates, searches: dict[str, Searched]) -> Evaluation:
        """Accepted boards are judged again, against the solutions that the search never saw."""
        outcomes: dict[str, np.ndarray] = {}
        wrong = 0
        for name, found in searches.items():
            is_right = (found.solutions == self.searched.solutions).all(-1)
            wrong += int((found.solved & ~is_right).sum())
            outcomes |= {f"{name}board_accuracy": found.solved, f"{name}mean_calls": found.calls}
        metrics |= statistics.of_outcomes(outcomes)
        if searches:
            count = len(searches) * len(self.searched.puzzles)
            metrics["wrong_accepts"] = statistics.exact(wrong, count)
        return Evaluation(metrics, self.examples.sha256, outcomes)

    def _scored(self, boards: Boards, scores: Scores) -> probe.Scored:
        targets = sources.hand(self.problem, self.settings.data.target)(boards)
        puzzle = np.arange(len(boards)) % len(self.examples.puzzles)
        return probe.Scored(puzzle, boards, scores, targets)

    @functools.cached_property
    def _states(self) -> data.States:
        return data.states_of(self.examples, self.problem, self.settings.eval.on_path)

    @functools.cached_property
    def _prediction(self) -> Prediction:
        return self.ruler.predict(self._states.on_path)

    @functools.cached_property
    def _calibrated(self) -> float:
        """One state of each puzzle, since conformal ranks need them exchangeable."""
        examples = self.calibration_set()
        states = data.states_of(examples, self.problem, len(examples.puzzles))
        scores, rate = self.ruler(states.on_path), self.settings.decoder.miss_rate
        return sources.calibrated_threshold(scores, states.solutions, rate)


@functools.partial(jax.jit, static_argnums=2)
def _images(keys: jax.Array, boards: Boards, problem: Problem) -> jax.Array:
    return jax.vmap(lambda key, board: symmetries.augment(key, problem, board)[0])(keys, boards)
