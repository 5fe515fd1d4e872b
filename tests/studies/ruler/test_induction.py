import pytest

from rmdc.data_gen import families, generate
from rmdc.errors import InputError
from rmdc.studies.ruler import data
from tests.kernels import oracle


@pytest.mark.slow
def test_the_diagonals_are_induced_from_solved_boards_alone():
    family = families.family("diagonal")
    solutions = generate.generate(family, 0, "train", 200).solutions
    found = oracle.groups_of(data.induced(solutions, 9))
    assert sorted(found) == sorted(map(sorted, oracle.groups_of(family.problem)))
    with pytest.raises(InputError, match="at least 180 solved boards, got 100"):
        data.induced(solutions[:100], 9)
