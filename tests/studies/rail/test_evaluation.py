import jax
import numpy as np
import pytest

from rmdc.configs import rail
from rmdc.data_gen.rail import rectangles
from rmdc.data_gen.rail.algebra import Op, Schedule, Sizes
from rmdc.data_gen.rail.rectangles import take
from rmdc.studies.rail import audit, boundary, evaluation
from rmdc.studies.rail.evaluation import causal_gates
from rmdc.studies.rail.registry import Registry

SIZES = Sizes(**rail.get_config().sizes)
EXACT = audit.exact_system(SIZES)
GATES = ("strict", "margin", "did")


@pytest.fixture(scope="module")
def episodes():
    return rectangles.generate(SIZES, 0, "validation", 64)


@pytest.fixture(scope="module")
def train():
    return rectangles.generate(SIZES, 0, "train", 64)


def registry_of(episodes):
    return Registry.of(episodes.truth.program.opcode, episodes.sha256)


@pytest.fixture
def score(episodes, train):
    def values(**stages):
        result = evaluation.evaluate(EXACT._replace(**stages), episodes, registry_of(train), SIZES)
        return {name: estimate.value for name, estimate in result.metrics.items()}

    return values


def test_oracle_programs_score_full_marks(score):
    scores = score()
    words = (*GATES, "accuracy", "exact", "factual")
    perfect = [value for name, value in scores.items() if any(word in name for word in words)]
    assert len(perfect) == 25 and set(perfect) == {1}
    assert scores["collapsed"] == scores["source_leaks"] == 0
    assert 0.1 < scores["majority_class"] < 0.3 and 0 < scores["unknown_skeletons"] < 0.5


def test_a_system_blind_to_the_world_scores_nothing_on_it(score):
    scores = score(read=lambda world: take(EXACT.read(world), np.arange(256) & ~2))
    assert [scores[f"{gate}_world"] for gate in GATES] == [0, 0, 0]
    assert scores["factual"] == scores["strict_command"] == scores["exact_initial"] == 0.5
    assert scores["oracle_initial_exact_terminal"] == 1


def test_a_system_blind_to_the_command_scores_nothing_on_it(score):
    def compile(parsed, command):
        return EXACT.compile(parsed, take(jax.device_get(command), np.arange(256) & ~1))

    scores = score(compile=compile)
    assert [scores[f"{gate}_command"] for gate in GATES] == [0, 0, 0]
    assert scores["factual"] == scores["strict_world"] == 0.5


def test_doing_nothing_passes_no_pair_and_is_flagged_as_a_collapse(score):
    scores = score(compile=lambda *_: Schedule(*np.full((6, 256, SIZES.steps), Op.COMMIT)))
    assert scores["strict_world"] == scores["strict_command"] == scores["source_accuracy"] == 0
    assert scores["collapsed"] == scores["selector_classes"] == 1
    assert scores["selector_entropy_bits"] == 0


def test_one_wrong_field_shows_in_that_field_and_in_the_joint(score, episodes):
    def compile(*inputs):
        right = EXACT.compile(*inputs)
        return right._replace(value=(right.value + 1) % SIZES.values)

    scores, opcodes = score(compile=compile), episodes.truth.program.opcode
    assert [scores[f"{field}_accuracy"] for field in Schedule._fields] == [1, 1, 1, 1, 1, 0]
    steps = ((opcodes >= Op.COMMIT).argmax(-1) + 1).sum()
    assert scores["joint_accuracy"] == pytest.approx(1 - (opcodes == Op.WRITE).sum() / steps)
    assert scores["selector_accuracy"] == 1


def test_the_three_gates_differ():
    answers = np.array([0, 1, 1, 0])
    for preferences, expected in [
        ([1, 1, 1, 1], (True, True, True)),
        ([0.5, 3, 3, 0.5], (True, False, True)),
        ([-1, 3, 3, -1], (False, False, True)),
        ([-3, 3, 3, -3], (False, False, False)),
    ]:
        passed = causal_gates(np.eye(2)[answers] * np.array(preferences)[:, None], answers)
        for axis in ("world", "command"):
            assert [passed[f"{gate}_{axis}"].tolist() for gate in GATES] == [
                [[each] * 2] for each in expected
            ]


def test_a_system_that_keeps_its_source_is_caught(score, episodes):
    kept = []

    def read(world):
        kept[:] = [world, EXACT.read(world)]
        return kept[1]

    def answer(terminal, query):
        return EXACT.answer(terminal._replace(values=kept[1].values), query)

    assert score(read=read, answer=answer)["source_leaks"] > 0
    assert kept[0].sentences.is_deleted()


def test_the_stages_refuse_what_is_not_theirs(episodes):
    for source in (episodes, episodes.source._replace(command=episodes.query)):
        with pytest.raises(TypeError, match="a compiler is handed"):
            boundary.carry_out(EXACT, source, SIZES)
    with pytest.raises(TypeError, match="a query reader is handed"):
        boundary.ask(EXACT, episodes.truth, episodes.query)


def test_the_audit_tells_new_episodes_from_seen_ones(episodes, train):
    def values(train):
        result = audit.audit(train, episodes, registry_of(train), SIZES)
        return {name: estimate.value for name, estimate in result.metrics.items()}

    new, seen = values(train), values(episodes)
    levels = [f"{level}_coverage" for level in ("program", "structure", "skeleton")]
    assert 0 < new[levels[0]] < new[levels[1]] < new[levels[2]] < 1
    assert [seen[level] for level in levels] == [1, 1, 1]
    assert new["identifiable"] == 1 and new["worlds_like_a_training_one"] == 0

    state = episodes.truth.initial
    mirrored = state._replace(
        **{name: getattr(state, name)[:, ::-1] for name in ("live", "types", "values")},
        edges=state.edges[..., ::-1, ::-1],
        root=SIZES.slots - 1 - state.root,
    )
    renamed = episodes._replace(truth=episodes.truth._replace(initial=mirrored))
    assert values(renamed)["worlds_like_a_training_one"] == 256
