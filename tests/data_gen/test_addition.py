import re

import pytest

from rmdc.data_gen import addition

SYMBOLS = "?0123456789+=_"


def number(digits):
    return int("".join(map(str, digits[::-1])))


def longest_chain(pair):
    return max(map(len, "".join("9" if t == 9 else " " for t in pair.sum(0)).split(" ")))


@pytest.mark.parametrize("chain_share", [0, 1])
def test_sums_are_pythons(chain_share):
    pairs = addition.operands([0], "train", 500, 1, 40, chain_share)
    for (a, b), total in zip(pairs, addition.sums(pairs), strict=True):
        assert number(a) + number(b) == number(total)
        assert len(str(number(a))) == len(str(number(b)))
    assert {len(str(number(a))) for a in pairs[:, 0]} == set(range(1, 41))


def test_a_line_reads_as_its_sum_and_hides_only_that():
    pairs = addition.widened(addition.operands([1], "test", 300, 1, 5), 6)
    written = addition.in_a_line(pairs)
    for (a, b), prompt, tokens in zip(pairs, written.prompts, written.tokens, strict=True):
        question, total = f"{number(a)}+{number(b)}=", str(number(a) + number(b))
        assert re.fullmatch(
            f"{re.escape(question)}{total[::-1]}_*", "".join(SYMBOLS[t] for t in tokens)
        )
        assert "".join(SYMBOLS[t] for t in prompt).rstrip("_") == question + "?" * len(total)


def test_columns_give_nothing_of_the_sum():
    pairs = addition.operands([2], "test", 20, 5, 5)
    written = addition.in_columns(pairs)
    assert (written.beside == pairs).all()
    assert not written.prompts.any()
    assert [number(row - 1) for row in written.tokens] == [number(a) + number(b) for a, b in pairs]


@pytest.mark.parametrize("digits", [1, 2])
def test_no_sum_is_in_two_splits_even_where_there_are_few(digits):
    drawn = [addition.operands([0], split, 2000, digits, digits, 0.5) for split in addition.SPLITS]
    totals = [{number(row) for row in addition.sums(pairs)} for pairs in drawn]
    assert sum(map(len, totals)) == len(set.union(*totals))


def test_chains_are_long_only_when_planted():
    plain, planted = (addition.operands([0], "test", 400, 20, 20, share) for share in (0, 1))
    assert max(map(longest_chain, plain)) < 6
    assert set(range(2, 20)) <= set(map(longest_chain, planted))


def test_problems_follow_from_the_seed():
    first, again, other = (addition.operands([seed, 7], "train", 8, 1, 20) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()


def test_leading_zeros_give_every_line_one_layout():
    pairs = addition.widened(addition.operands([1], "test", 100, 1, 5), 6)
    written = addition.in_a_line(pairs, leading_zeros=True)
    for (a, b), prompt, tokens in zip(pairs, written.prompts, written.tokens, strict=True):
        question, total = f"{number(a):06}+{number(b):06}=", f"{number(a) + number(b):07}"
        assert "".join(SYMBOLS[t] for t in tokens) == question + total[::-1]
        assert "".join(SYMBOLS[t] for t in prompt) == question + "?" * 7
