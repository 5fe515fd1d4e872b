"""The one evaluation of every generator, on held-out graphs."""

import dataclasses
import functools
import itertools

import numpy as np
import scipy
from jaxtyping import Bool, Real

from rmdc.data_gen.programs.graph import NONE, PAD
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Evaluation
from rmdc.evidence.statistics import Estimate, Estimates
from rmdc.studies.programs import arrays, laws, models, sampler, scoring
from rmdc.studies.programs.arrays import directed, padded
from rmdc.studies.programs.data import Batch, Data
from rmdc.studies.programs.models import Given
from rmdc.studies.programs.sampler import Request
from rmdc.studies.programs.settings import ProgramSettings
from rmdc.training.task import Params

_BRIEF = ("typed_f1", "exact_match", "valid", "valid_with_solver")
_SIZES = (0, 8, 16, 32, 64, 128, 1024)
# Streams of randomness. None depends on the training seed.
_NOISE, _OTHER_NOISE, _SEEDED, _HINTS = range(4)


@dataclasses.dataclass(frozen=True)
class Harness:
    settings: ProgramSettings
    data: Data
    split: str

    @functools.cached_property
    def _batch(self) -> Batch:
        most = min(self.settings.eval.max_nodes, self.data.sizes[-1])
        return padded(self.data.graphs(self.split, most)[: self.settings.eval.size], most)

    @functools.cached_property
    def _nodes(self) -> np.ndarray:
        return (self._batch["motifs"] != PAD).sum(1)

    def evaluate(self, params: Params) -> Evaluation:
        return self._scored(self._sample(params, self._request(self.settings.decoder.seeding)))

    def summary(self, params: Params, noise_scale: int = 1) -> Evaluation:
        """Gives the four main metrics alone."""
        request = self._request(self.settings.decoder.seeding)
        links = self._sample(params, request._replace(noise=noise_scale * request.noise))
        outcomes = self._scored(links).outcomes
        return self._evaluation({name: outcomes[name] for name in _BRIEF}, {})

    def noiseless(self, params: Params) -> Evaluation:
        """Scores the model's best guess: the path from zero, or the likeliest edge at each step."""
        return self.summary(params, noise_scale=0)

    def completion(self, params: Params) -> Evaluation:
        """The seeded links are given to the model as an input."""
        solved = self._solved(self._sample(params, self._request("input")))
        return self._evaluation({"unseeded_f1": self._unseeded_f1(solved)}, {})

    def swap(self, params: Params) -> Evaluation:
        """How much of the raw output stays when the bill of materials is swapped for another of
        the same size under the same noise, and when only the noise changes."""
        motifs, request = self._batch["motifs"], self._request("none")
        others = np.arange(len(motifs))
        for size in np.unique(self._nodes):
            (rows,) = np.nonzero(self._nodes == size)
            others[rows] = np.roll(rows, 1)
        is_swapped = (motifs[others] != motifs).any(1)
        if not is_swapped.any():
            return self._evaluation({}, {})
        swapped = sampler.cropped(request, others, motifs.shape[1])._replace(noise=request.noise)
        first, *seconds = (
            scoring.drawn_edges(self._sample(params, each))[is_swapped]
            for each in (request, swapped, request._replace(noise=self._noise(_OTHER_NOISE)))
        )
        names = ("jaccard_other_bill", "jaccard_other_noise")
        overlaps = (scoring.jaccard(first, second) for second in seconds)
        return self._evaluation(dict(zip(names, overlaps, strict=True)), {})

    def _scored(self, links: np.ndarray) -> Evaluation:
        motifs, truth = self._batch["motifs"], scoring.drawn_edges(self._links)
        raw, greedy = scoring.drawn_edges(links), scoring.solved_edges(motifs, links, "greedy")
        solved = self._solved(links)
        f1 = scoring.typed_f1(solved, truth)
        outcomes = {
            "typed_f1": f1,
            "typed_f1_raw": scoring.typed_f1(raw, truth),
            "typed_f1_greedy": scoring.typed_f1(greedy, truth),
            "unseeded_f1": self._unseeded_f1(solved),
            "exact_match": (solved == truth).all((1, 2)),
            "valid": laws.lawful(motifs, raw),
            "valid_with_greedy": laws.lawful(motifs, greedy),
            "valid_with_solver": laws.lawful(motifs, solved),
            "empty": scoring.count(raw) == 0,
            "edges_raw": scoring.count(raw),
            "edges": scoring.count(solved),
            "edges_true": scoring.count(truth),
            "typed_f1_previous_node": scoring.typed_f1(arrays.previous_node(motifs), truth),
            "typed_f1_random": scoring.random_f1(motifs, truth),
            "typed_f1_solver_alone": scoring.typed_f1(self._solved(self._noise(_NOISE)), truth),
            "typed_f1_order_blind_ceiling": scoring.order_blind_ceiling(motifs, truth),
        }
        extra = {
            "typed_f1_median": _median(f1),
            "typed_f1_best": statistics.exact(f1.max(), len(f1)),
        }
        for low, high in itertools.pairwise(_SIZES):
            if (rows := (self._nodes > low) & (self._nodes <= high)).any():
                extra[f"typed_f1_{low + 1}_to_{high}_nodes"] = statistics.mean(f1[rows])
        return self._evaluation(outcomes, extra)

    @functools.cached_property
    def _links(self) -> np.ndarray:
        return np.asarray(models.true_links(self._batch))

    @functools.cached_property
    def _seeded(self) -> Bool[np.ndarray, "graphs node"]:
        """The nodes whose links are seeded: the same ones whether or not the model is told."""
        seeded = np.zeros(self._batch["motifs"].shape, bool)
        for row, nodes in enumerate(self._nodes):
            count = min(round(self.settings.eval.seeded * (nodes - 1)), nodes - 2)
            rng = np.random.default_rng([self.settings.eval.seed, _SEEDED, row])
            seeded[row, 1 + rng.permutation(nodes - 1)[:count]] = True
        return seeded

    def _unseeded_f1(self, edges: np.ndarray) -> scoring.Scores:
        """Leaves out every edge that would attach a seeded node, right or wrong, so that merely
        repeating the seeds gains nothing."""
        is_seeded = directed(np.broadcast_to(self._seeded[..., None, None], self._links.shape))
        kept = (
            np.where(
                np.take_along_axis(is_seeded, each.clip(1)[..., None] - 1, -1)[..., 0], NONE, each
            )
            for each in (edges, scoring.drawn_edges(self._links))
        )
        return scoring.typed_f1(*kept)

    def _noise(self, stream: int) -> np.ndarray:
        seeds = [[self.settings.eval.seed, stream, row] for row in range(len(self._nodes))]
        return sampler.noise(seeds, self._nodes, self._links.shape[1])

    def _request(self, seeding: str) -> Request:
        batch, seeds = self._batch, self._links * self._seeded[..., None, None]
        hints = self.data.hints(batch, np.random.default_rng([self.settings.eval.seed, _HINTS]))
        given = Given(batch["motifs"], hints, seeds * (seeding == "input"))
        wanted = self.data.expected_degrees(batch)
        return Request(given, self._noise(_NOISE), seeds * (seeding == "clamp"), *wanted)

    def _sample(self, params: Params, request: Request) -> np.ndarray:
        settings, most = self.settings, self._links.shape[1]
        buckets = [*(size for size in self.data.sizes if size < most), most]
        return sampler.sample(settings.model, params, settings.decoder, buckets, request)

    def _solved(self, links: np.ndarray) -> np.ndarray:
        return scoring.solved_edges(self._batch["motifs"], links, self.settings.decoder.solver)

    def _evaluation(self, outcomes: dict[str, np.ndarray], extra: Estimates) -> Evaluation:
        metrics = statistics.of_outcomes(outcomes)
        return Evaluation(metrics | extra, arrays_sha256(self._batch), outcomes)


def _median(values: Real[np.ndarray, " n"]) -> Estimate:
    """Returns the median with the order statistics' interval, or 0 to 1 for too few values."""
    low, high = scipy.stats.quantile_test(values).confidence_interval(statistics.CONFIDENCE)
    ends = float(np.nan_to_num(low, nan=0)), float(np.nan_to_num(high, nan=1))
    return Estimate(float(np.median(values)), len(values), *ends)
