import jax
import numpy as np
import pytest
from scipy import stats

from rmdc.data_gen.randomness import bits, fold_in, permutation
from rmdc.data_gen.rejection import first_accepted


def seeds(count):
    return fold_in(np.zeros(2, np.uint32), np.arange(count))


@pytest.mark.parametrize("size", [81, 300])
def test_a_permutation_ranks_the_random_words(size):
    words = np.asarray(bits(seeds(5), size))
    np.testing.assert_array_equal(permutation(seeds(5), size), words.argsort().argsort())


def test_permutations_of_neighbouring_seeds_are_uniform_and_independent():
    pairs = np.asarray(permutation(seeds(2 * 20_000), 4)).reshape(-1, 8)
    _, counts = np.unique(pairs, axis=0, return_counts=True)
    assert len(counts) == 24 * 24
    assert stats.chisquare(counts).pvalue > 0.001


def one_in_five(seeds):
    word = bits(seeds, 1)[:, 0]
    return word, word % 5 == 0


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [1, 7, 200])
def test_rejection_takes_each_seeds_first_success_whatever_the_lanes(lanes):
    attempts = fold_in(seeds(50)[:, None], np.arange(100)).reshape(-1, 2)
    words, accepted = (np.asarray(part).reshape(50, 100) for part in one_in_five(attempts))
    got = jax.jit(lambda s: first_accepted(one_in_five, s, lanes=lanes, patience=999))(seeds(50))
    np.testing.assert_array_equal(got, words[np.arange(50), accepted.argmax(1)])


def test_rejection_gives_up():
    def never(seeds):
        return seeds[:, 0] | 1, np.zeros(len(seeds), bool)

    assert not first_accepted(never, seeds(9), lanes=4, patience=100).any()
