import networkx
import pytest

from rmdc.data_gen import families, generate
from rmdc.errors import InputError
from rmdc.studies.ruler import induction
from tests.kernels import oracle


@pytest.mark.slow
def test_the_diagonals_are_induced_from_solved_boards_alone():
    family = families.family("diagonal")
    solutions = generate.generate(family, 0, "train", 200).solutions
    found = oracle.groups_of(induction.induced(solutions, 9))
    assert sorted(found) == sorted(map(sorted, oracle.groups_of(family.problem)))
    with pytest.raises(InputError, match="at least 180 solved boards, got 100"):
        induction.induced(solutions[:100], 9)


@pytest.mark.parametrize("density", [0, 0.2, 0.5, 0.8, 1])
def test_maximal_cliques_agree_with_networkx(density):
    for seed in range(20):
        graph = networkx.gnp_random_graph(1 + seed, density, seed)
        found = induction.maximal_cliques(networkx.to_numpy_array(graph, dtype=bool))
        assert sorted(found) == sorted(map(sorted, networkx.find_cliques(graph)))
