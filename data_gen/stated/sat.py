"""Uniform random 3-SAT, where about half of the formulas are satisfiable. Only those are kept."""

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.stated.draws import Draws
from rmdc.data_gen.stated.uniqueness import instance_of
from rmdc.kernels import host
from rmdc.kernels.links import AT_LEAST_ONE, KINDS, Links
from rmdc.kernels.problem import Problem
from rmdc.kernels.rules import AtLeastOne


def sat(draws: Draws, variables: int) -> Instance:
    """Returns a satisfiable formula. A variable is a cell, with 1 for false and 2 for true."""
    count = 17 * variables // 4 + 6  # The threshold's ratio is higher with few variables.
    while True:
        clauses = [_clause(draws, variables) for _ in range(count)]
        if solution := _model(np.array(clauses), variables):
            return instance_of(2, map(AtLeastOne, clauses), solution)


def _clause(draws: Draws, variables: int) -> list[tuple[int, int]]:
    literals: dict[int, int] = {}
    while len(literals) < 3:
        variable, is_true = divmod(draws.between(0, 2 * variables - 1), 2)
        literals.setdefault(variable, 1 + is_true)
    return list(literals.items())


def _model(clauses: np.ndarray, variables: int) -> list[int] | None:
    """Solves `[clause, literal, 2]`. Putting the commonest variables first shortens the search."""
    uses = np.bincount(clauses[..., 0].ravel(), minlength=variables)
    rank = np.argsort(np.argsort(-uses, stable=True))
    candidates = 2 * rank[clauses[..., 0]] + clauses[..., 1] - 1
    tags = np.repeat(KINDS * np.arange(len(clauses)) + AT_LEAST_ONE, 3)
    problem = Problem(Links(np.stack([candidates.ravel(), tags], -1), len(clauses)), variables, 2)
    found = host.solve(np.zeros(variables, np.uint8), 1, problem=problem, reference_rule=True)
    return found.solution[rank].tolist() if found.count else None
