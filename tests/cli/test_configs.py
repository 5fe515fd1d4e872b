import pytest

from rmdc.cli.main import main
from rmdc.training import catalogue
from rmdc.training import config as configs

pytestmark = pytest.mark.slow

SPECS = [
    spec
    for name, entry in catalogue.shipped().items()
    for spec in [name, *(f"{name}:{variant}" for variant in entry.variants)]
]


def test_every_config_and_variant_is_sound_and_explains_every_field():
    assert {"sudoku:smoke", "problems:latin", "rail:control"} < set(SPECS)
    for spec in SPECS:
        configs.check(config := configs.load(spec))
        assert not [row.name for row in catalogue.fields(config) if not row.description], spec


def test_the_command_lists_configs_and_fields(capsys):
    assert main(["configs"]) == 0
    assert "variants: demo, smoke, shipped, gpu" in capsys.readouterr().out
    assert main(["configs", "sudoku", "--config.model.without=gate"]) == 0
    shown = capsys.readouterr().out
    assert "model.without = gate\n" in shown and "checkpoints_kept = 2 *\n" in shown


@pytest.mark.parametrize(
    "field",
    [
        *("train.objective=typo", "train.unaided_share=7", "train.max_age=-1", "decoder.passes=0"),
        *("decoder.backtracking.prune=-1", "optimiser.learning_rate=-1", "train.decoder=typo"),
        "eval.splits=dev",
    ],
)
@pytest.mark.parametrize("command", ["train", "launch"])
def test_a_wrong_value_is_named_before_any_work(command, field, tmp_path, capsys):
    folder = tmp_path / "run"
    assert main([command, "--config=sudoku", f"--workdir={folder}", f"--config.{field}"]) == 2
    assert field.partition("=")[0] in capsys.readouterr().err and not folder.exists()
