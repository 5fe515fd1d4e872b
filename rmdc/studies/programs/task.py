"""Joins a corpus of program graphs, a generator, its loss and the harness."""

from jaxtyping import Array, PRNGKeyArray

from rmdc.evidence.hashes import json_sha256
from rmdc.studies.programs import models
from rmdc.studies.programs.data import Data
from rmdc.studies.programs.harness import Harness
from rmdc.studies.programs.settings import ProgramSettings
from rmdc.training import weights
from rmdc.training.task import Metrics, Params, Task, configured

_VALIDATION_GRAPHS = 128


@configured(ProgramSettings)
def build(settings: ProgramSettings) -> Task:
    model, data = settings.model, Data(settings)

    def init(key: PRNGKeyArray) -> tuple[Params, tuple]:
        return models.initial(model, key), ()

    def loss(
        params: Params, carry: tuple, batch: dict, key: PRNGKeyArray
    ) -> tuple[Array, tuple[tuple, Metrics]]:
        total, metrics = models.loss(model, settings.train, params, batch, key)
        return total, (carry, metrics)

    def train_sha256() -> str:
        """Covers the weights that the run starts from, so that a gate binds them too."""
        start = settings.start_from and weights.read(settings.start_from).sha256
        return json_sha256([data.train_sha256(), start])

    def forward(params: Params) -> Array:
        network = models.MODELS[model.name](model).bind({"params": params})
        return network(*models.blank_inputs(data.sizes[-1]))

    harnesses = {split: Harness(settings, data, split) for split in settings.eval.splits}
    last = harnesses[settings.eval.splits[-1]]
    evaluators = {split: harness.evaluate for split, harness in harnesses.items()}
    evaluators |= {probe: getattr(last, probe) for probe in settings.eval.probes}
    few = settings.eval.replace(size=min(settings.eval.size, _VALIDATION_GRAPHS))
    steps = settings.decoder.steps
    velocities = 2 * steps - 1 if settings.decoder.method == "heun" else steps
    return Task(
        init,
        data.batch,
        loss,
        evaluators,
        train_sha256,
        validation=Harness(settings.replace(eval=few), data, "validation").summary,
        forward=forward,
        evaluations="edges_true" if model.name == "edge_list" else velocities,
        other_batches=data.batch_of_each_bucket,
    )
