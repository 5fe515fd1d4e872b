import jax
import numpy as np
import pytest

from rmdc.data_gen.molecules import sets
from rmdc.data_gen.molecules.encoding import Encoding
from rmdc.errors import InputError
from rmdc.studies.graph_generation import chemistry
from rmdc.studies.graph_generation.molecules import Vocabulary
from rmdc.training import config as configs
from rmdc.training import run, task

pytestmark = pytest.mark.slow

ENCODING = Encoding()
CHAINS = [a + b + c for a in "CNOF" for b in "CNO" for c in "CNOF"]


def encoded(*smiles):
    tokens, canonical = zip(*map(ENCODING.encode, smiles), strict=True)
    return sets.Molecules(np.stack(tokens), list(canonical))


def test_scores_of_a_known_set():
    tokens = encoded("CCO", "OCC", "C=O", "CC", "CF").tokens
    tokens[3, ENCODING.slots] = 0  # Two methanes.
    tokens[4, ENCODING.slots] = 2
    scores = chemistry.Samples.of(ENCODING, tokens).scores(trained_on={"CCO"})
    expected = dict(validity=3 / 5, validity_with_fragments=4 / 5, connected=3 / 5)
    expected |= dict(uniqueness=2 / 3, novelty=1 / 2)
    expected |= dict(atoms=12 / 5, heteroatoms=4 / 5, bonds=6 / 5, multiple_bonds=2 / 5)
    assert {name: score.value for name, score in scores.items()} == pytest.approx(expected)
    formerly = chemistry.Samples.of(ENCODING, tokens, allow_fragments=True).scores(
        trained_on={"CCO"}
    )
    assert (formerly["validity"].value, formerly["uniqueness"].value) == (4 / 5, 3 / 4)


def test_aromatic_bond_tokens_lose_pyrrole_and_ours_do_not():
    molecules = encoded("CCO", "c1ccncc1", "c1cc[nH]c1")
    outcomes = chemistry.round_trip(ENCODING, molecules).outcomes
    assert outcomes["recovered"].all()
    assert outcomes["recovered_with_aromatic_bonds"].tolist() == [True, True, False]
    molecules.tokens[0, 0] += 1
    assert not chemistry.round_trip(ENCODING, molecules).outcomes["recovered"][0]


def test_the_vocabulary_fits_real_molecules_and_keeps_atoms_from_bonds():
    vocabulary, tokens = Vocabulary(ENCODING), encoded("N#CC=O", "C[N+](=O)[O-]").tokens
    rows, prompts = vocabulary.rows(tokens), vocabulary.prompts(np.array([4, 4]))
    assert (vocabulary.encoded(rows) == tokens).all()
    assert vocabulary.allowed()[np.arange(45), rows - 1].all()
    assert vocabulary.allowed().sum(-1).tolist() == [9] * 9 + [4] * 36
    assert (prompts == 0).sum(-1).tolist() == [4 + 6] * 2
    assert (rows == prompts)[prompts > 0].all()


@pytest.fixture
def config_on(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def build(smiles, changes=()):
        (tmp_path / "mine.smi").write_text("\n".join(smiles))
        small = {"data.source": str(tmp_path / "mine.smi"), "data.slots": 4, "eval.size": 64}
        small |= {"model.width": 4, "model.layers": 1, "eval.curve_size": 8}
        return configs.overridden(configs.load("molecules"), small | dict(changes))

    return build


def test_a_given_count_is_kept_even_by_an_untrained_network(config_on):
    built = task.build(config_on(CHAINS))
    params, carry = built.init(jax.random.key(0))
    loss, _ = jax.eval_shape(built.loss, params, carry, built.batch(1), jax.random.key(0))
    assert loss.shape == ()
    metrics = built.evaluators["test"](params).metrics
    assert metrics["counted_atoms"] == (3, 64, 3, 3)
    assert metrics["atoms"].value != 3
    assert metrics["validity"].value < 0.5  # No rule of chemistry helps the decoder.
    assert built.evaluators["curves"](params).metrics["validity_at_4"].n == 8


def test_a_short_training_draws_whole_molecules(config_on, tmp_path):
    changes = {"steps": 100, "model.width": 8, "train.batch_size": 32, "optimiser.name": "adamw"}
    changes |= {"optimiser.learning_rate": 0.03, "optimiser.warmup_steps": 5, "eval.splits": "test"}
    metrics = run.run(config_on(CHAINS, changes), tmp_path / "run")["metrics"]["test"]
    assert metrics["validity"] == metrics["connected"]
    assert metrics["validity"]["low"] > 0.5  # The untrained network of the last test is below it.
    assert metrics["uniqueness"]["value"] > 0.2


def test_too_few_molecules_are_refused_before_training(config_on):
    with pytest.raises(InputError, match="only 1 molecules"):
        task.build(config_on(["CC"])).train_sha256()


def test_a_setting_names_the_column_of_smiles(config_on):
    expected = task.build(config_on(CHAINS)).train_sha256()
    table = ["Drug_ID\tDrug", *(f'"d{i}"\t"{each}"' for i, each in enumerate(CHAINS))]
    assert task.build(config_on(table, {"data.column": "Drug"})).train_sha256() == expected
    assert "column" not in config_on(CHAINS).data
