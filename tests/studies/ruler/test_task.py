import dataclasses
import json

import jax
import matplotlib.colors
import matplotlib.image
import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.configs import ruler, ruler_teach
from rmdc.errors import InputError
from rmdc.evidence import charts
from rmdc.studies.ruler import adaptation, data, sources, task, teaching
from rmdc.studies.ruler.network import Network
from rmdc.studies.ruler.settings import TEACHERS, AdaptationSettings, RulerSettings, StudentSettings
from rmdc.training import config as configs
from rmdc.training import run, sweep, weights

pytestmark = pytest.mark.usefixtures("quick_compilation")
TINY = {
    "steps": 250,
    "optimiser.learning_rate": 0.02,
    "data.family": "sudoku6",
    "data.train_size": 48,
    "data.min_guesses": 0,
    "data.orders": 1,
    "data.target": "one_step",
    "data.off_path_share": 0.0,
    "model.fast_steps": 2,
    "model.transitions": 4,
    "decoder.budget": 100,
    "eval.parts": ("consumers", "test"),
    "eval.size": 48,
    "eval.searched": 8,
    "eval.on_path": 48,
    "eval.off_path": 48,
    "eval.calibration_size": 48,
}
STUDENT = {
    "steps": 150,
    "optimiser.learning_rate": 0.02,
    "data.family": "sudoku6",
    "data.lessons": 48,
    "data.clues": 22,
    "train.window": 4,
    "eval.size": 48,
}


def tiny(**changes):
    return configs.overridden(ruler.get_config(), TINY | changes)


def data_of(config):
    return data.Data(RulerSettings.read(config).data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ruler") / "run"
    run.run(tiny(eval_every=125), folder)
    return folder


@pytest.fixture(scope="module")
def examples():
    return data_of(tiny()).held_out("test", 48)


@pytest.mark.slow
def test_it_learns_the_rule_and_the_search_can_use_it(folder, tmp_path):
    metrics = json.loads((folder / "report.json").read_text())["metrics"]
    test, ways = ({k: v["value"] for k, v in metrics[n].items()} for n in ("test", "consumers"))
    assert test["legal_f1"] > 0.99 and test["board_accuracy"] > 0.8
    assert test["wrong_accepts"] == ways["wrong_accepts"] == ways["zero_board_accuracy"] == 0
    assert ways["ordering_board_accuracy"] == 1
    assert main(["audit", str(folder)]) == 0
    assert main(["ruler", "calibration", str(folder), f"--output={tmp_path / 'plot.png'}"]) == 0
    pixels = matplotlib.image.imread(tmp_path / "plot.png")[..., :3].reshape(-1, 3)
    assert np.isclose(pixels, matplotlib.colors.to_rgb(charts.colour(0)), atol=0.01).all(-1).any()


@pytest.mark.slow
def test_it_validates_while_it_trains_and_reports_its_flops(folder):
    records = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    validated = {each["step"]: each.get("validation.legal_f1") for each in records}
    assert validated[125] > 0.5 and validated[250] > 0.99
    report = json.loads((folder / "report.json").read_text())
    transitions = report["metrics"]["test"]["mean_transitions"]["value"]
    assert report["flops"]["example"] == round(transitions * report["flops"]["evaluation"]) > 0


@pytest.mark.slow
def test_weights_are_known_by_what_they_hold(folder, examples, tmp_path):
    stored = weights.read(folder)
    wrapped = dataclasses.replace(stored, config=stored.config | {"task": "mine:build"})
    (path := tmp_path / "mine.safetensors").write_bytes(weights.to_bytes(wrapped))
    boards = examples.puzzles[:8]
    np.testing.assert_array_equal(task.load(path)(boards), task.load(folder)(boards))
    with pytest.raises(InputError, match="not a ruler's"):
        task.load(weights.SHIPPED)


@pytest.mark.slow
def test_a_prediction_does_not_depend_on_its_batch(folder, examples):
    trained = task.load(folder)
    together = trained(examples.puzzles[:20])
    np.testing.assert_allclose(trained(examples.puzzles[13:14])[0], together[13], atol=1e-5)


@pytest.mark.slow
def test_inference_cannot_reach_the_posterior(folder, examples):
    """Training's transition depends on the answer and on the posterior. Inference, on neither."""
    trained = task.load(folder)
    network = Network(36, 6, trained.network.settings.replace(noise="posterior"))

    def with_posterior(value):
        heads = trained.params["heads"]
        layer = jax.tree.map(lambda leaf: np.full_like(leaf, value), heads["posterior_layer"])
        params = trained.params | {"heads": heads | {"posterior_layer": layer}}
        return dataclasses.replace(trained, network=network, params=params)

    sound, poisoned, boards = with_posterior(0.1), with_posterior(np.nan), examples.puzzles[:8]
    np.testing.assert_array_equal(sound(boards), poisoned(boards))
    assert np.isfinite(poisoned(boards)).all()

    latent, targets = network.initial(8), sources.hand(trained.rule)(boards)
    transition = jax.jit(Network.training_transition, static_argnums=0)
    one, other = (
        transition(network, sound.params, trained.rule.groups, boards, latent, latent.slow, each)
        for each in (targets, ~targets)
    )
    assert np.abs(one.logits - other.logits).max() > 0.01 and one.divergence.min() > 0


@pytest.mark.slow
def test_adaptation_shortens_each_boards_own_code(folder, examples):
    trained, descent = task.load(folder), AdaptationSettings(steps=3, learning_rate=0.02)
    heads = jax.tree.map(lambda leaf: leaf / 10, trained.params["heads"])  # Leaves it some doubt.
    trained = dataclasses.replace(trained, params=trained.params | {"heads": heads})
    adapted = adaptation.adapt(trained, examples.puzzles[:8], descent)
    assert (adapted.nats_saved > 0).all()
    alone = adaptation.adapt(trained, examples.puzzles[3:4], descent)
    np.testing.assert_allclose(alone.adapted[0], adapted.adapted[3], atol=1e-5)
    idle = adaptation.adapt(trained, examples.puzzles[:8], descent.replace(steps=0))
    np.testing.assert_allclose(idle.adapted, idle.before, atol=1e-6)
    np.testing.assert_allclose(idle.recurred, idle.before, atol=1e-5)


@pytest.mark.slow
def test_only_gold_reads_the_solutions(folder, examples):
    config = configs.overridden(ruler_teach.get_config(), STUDENT | {"teacher.ruler": str(folder)})
    settings = StudentSettings.read(config)
    source = data.Puzzles(settings.data)
    scrambled = examples._replace(solutions=examples.solutions[::-1])
    for name in TEACHERS:
        teacher = settings.teacher.replace(name=name)
        true, other = (teaching.labels(teacher, each, source) for each in (examples, scrambled))
        np.testing.assert_allclose(true.sum(-1), 1, atol=1e-5)
        assert np.array_equal(true, other) == (name != "gold")


@pytest.mark.slow
def test_a_ruler_teaches_and_no_teacher_does_not(folder, tmp_path):
    solved = {}
    for name in ("learned", "none"):
        changes = STUDENT | {"teacher.name": name, "teacher.ruler": str(folder)}
        report = run.run(configs.overridden(ruler_teach.get_config(), changes), tmp_path / name)
        solved[name] = report["metrics"]["test"]["board_accuracy"]["value"]
    assert report["flops"]["example"] > 8 * report["flops"]["evaluation"] > 0
    assert solved["learned"] > 0.8 and solved["none"] < 0.3


@pytest.mark.slow
def test_an_induced_rule_may_first_be_asked_for_under_jit():
    source = data_of(tiny(**{"data.rule": "induced", "data.train_size": 120}))
    assert jax.eval_shape(lambda: source.known.groups).shape == (18, 6)


@pytest.mark.slow
def test_a_file_with_an_ambiguous_puzzle_is_refused_by_line(folder, examples, tmp_path, capsys):
    path = tmp_path / "puzzles.txt"
    path.write_text("".join(map(str, examples.puzzles[0])) + "\n1" + "0" * 35 + "\n")
    assert main(["eval", f"--workdir={folder}", f"--data={path}"]) == 2
    assert "line 2: the puzzle has several solutions" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train.kl": 0.1}, "needs model.noise=posterior"),
        ({"data.target": "two_step"}, "one_step, kstep, got 'two_step'"),
        ({"decoder.threshold": 1.5}, "from 0 to 1, got 1.5"),
        ({"eval.parts": ("hard",)}, "got 'hard'"),
        ({"eval.off_path": 49}, "at most eval.on_path, 48"),
    ],
)
def test_a_bad_setting_is_named_before_training(changes, message):
    with pytest.raises(InputError, match=message):
        configs.check(tiny(**changes))


@pytest.mark.parametrize("variant", ["ladder", "transformer"])
@pytest.mark.parametrize("target", ["kstep", "one_step"])
def test_the_ladder_has_the_write_ups_arms(variant, target):
    arms = sweep.load(f"ruler:{variant}")
    for name, orders, noise, kl in [
        ("C0", 0, "none", 0),
        ("C1", 4, "none", 0),
        ("c1single", 1, "none", 0),
        ("eps-only", 4, "posterior", 0),
        ("C2", 4, "posterior", 0.01),
    ]:
        found = RulerSettings.read(arms[f"{target}-{name}"][0])
        assert (found.data.orders, found.model.noise, found.train.kl) == (orders, noise, kl)
        assert found.data.target == target
