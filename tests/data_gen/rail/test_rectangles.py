import collections

import numpy as np
import pytest
import scipy

from rmdc.configs import rail
from rmdc.data_gen.rail import queries, rectangles, worlds
from rmdc.data_gen.rail.algebra import Sizes, Status
from rmdc.data_gen.rail.language import Word
from rmdc.data_gen.rail.rectangles import take
from tests.data_gen.rail import oracle

SIZES = Sizes(**rail.get_config().sizes)
PAPER_SIZES = SIZES._replace(slots=64, values=256, relations=16, edges=256)


@pytest.fixture(scope="module")
def episodes():
    return rectangles.generate(SIZES, 0, "train", 4096)


@pytest.mark.parametrize(("sizes", "count"), [(SIZES, 200), (PAPER_SIZES, 2)])
def test_the_text_and_the_syntax_alone_give_the_program_and_the_answer(sizes, count):
    episodes = rectangles.generate(sizes, 0, "validation", count)
    for index in range(4 * count):
        (world, command), query, truth = take(episodes, index)
        names = world.names.tolist()
        state = oracle.read(names, world.sentences.tolist(), sizes)
        assert state == oracle.plain(truth.initial)
        steps = oracle.program(state, names, *(part.tolist() for part in command), sizes)
        padding = [(0,) * 6] * (sizes.steps - len(steps))
        np.testing.assert_array_equal(np.transpose(truth.program), steps + padding)
        for step in steps:
            assert state["status"] == Status.OPEN
            state = oracle.apply(state, step, sizes)
        assert state == oracle.plain(truth.terminal)
        assert oracle.answer(state, *query) == truth.answer
    parsed = worlds.parse(episodes.source.world, sizes)
    np.testing.assert_equal(tuple(parsed), tuple(episodes.truth.initial))


def test_a_pair_differs_on_one_axis_and_in_its_answer(episodes):
    def square(array):
        return array.reshape(-1, 2, 2, *array.shape[1:])

    for part, axes in zip((*episodes.source, episodes.query), [(2,), (1,), (1, 2)], strict=True):
        assert all((square(a) == np.flip(square(a), axis)).all() for a in part for axis in axes)
    answers = square(episodes.truth.answer)
    assert all((answers != np.flip(answers, axis)).all() for axis in (1, 2))
    untouched = episodes.truth.initial._replace(status=np.full(4 * 4096, Status.ANSWER))
    assert (square(queries.answers(untouched, episodes.query, SIZES)) != answers).any(1).all()


def test_the_skeletons_have_a_long_tail_and_depend_on_the_world(episodes):
    opcodes = episodes.truth.program.opcode
    counts = [*collections.Counter(map(bytes, opcodes)).values()]
    assert len(counts) > 1000 and counts.count(1) > 500
    assert 0.18 < max(counts) / sum(counts) < 0.23
    assert 5 < scipy.stats.entropy(counts, base=2) < 7
    assert (opcodes[0::4] != opcodes[2::4]).any(-1).mean() > 0.3
    assert set(episodes.source.command.tokens[..., 0].flat) == {0, *range(Word.EACH, len(Word))}


def test_a_rectangle_depends_only_on_its_seed_split_and_index(episodes):
    first = rectangles.generate(SIZES, 0, "train", 3)
    assert first.sha256 == take(episodes, slice(12)).sha256
    assert first.sha256.startswith("82688eb197be")  # If this moves, so do all recorded hashes.
    others = [rectangles.generate(SIZES, *which, 3) for which in ((1, "train"), (0, "test"))]
    assert len({each.sha256 for each in (first, *others)}) == 3
