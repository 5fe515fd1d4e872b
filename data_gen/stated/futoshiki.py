"""Futoshiki: a Latin square with a few clues, and signs between some cells that touch."""

import functools

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.stated.draws import Draws
from rmdc.data_gen.stated.squares import latin_square, neighbours
from rmdc.data_gen.stated.uniqueness import Rivals, differences, instance_of
from rmdc.kernels.problem import lines
from rmdc.kernels.rules import AllDifferent, Less, Rule

_BUDGET = 150


def futoshiki(draws: Draws, side: int) -> Instance:
    """Adds a sign or a clue against each second solution, and then takes spare ones away."""
    board, cells = latin_square(draws, side), range(side * side)
    pairs = [(a, b) for a in cells for b in neighbours(side)[a] if board[a] < board[b]]
    sign, fixed = functools.cache(Less), [AllDifferent(line) for line in lines(side)]
    rivals = Rivals(len(board), side, _BUDGET)
    # A hint is the two cells of a sign, or the one cell of a clue.
    hints: set[tuple[int, ...]] = {
        *draws.shuffled(pairs)[: draws.between(len(pairs) // 4, len(pairs) // 2)],
        *zip(draws.shuffled(cells)[: draws.between(side // 2, side * side // 4)]),
    }

    def stated(hints: set[tuple[int, ...]]) -> tuple[list[Rule], list[int]]:
        rules: list[Rule] = [*fixed, *(sign(pair) for pair in pairs if pair in hints)]
        return rules, [board[cell] if (cell,) in hints else 0 for cell in cells]

    def find(hints: set[tuple[int, ...]]) -> list[list[int]] | None:
        rules, puzzle = stated(hints)
        return rivals.find(rules, board, puzzle)

    while (found := find(hints)) != []:
        rival = found[0] if found else stated(hints)[1]
        broken = [(a, b) for a, b in pairs if found and rival[a] > rival[b]]
        hints.add(draws.choice(broken or [*zip(differences(board, rival))]))
    # The more are tried, the harder the puzzle. Clues go first, since people leave few of them.
    spare = sorted(draws.shuffled(sorted(hints)), key=lambda hint: len(hint) * draws.uniform())
    for hint in spare[: draws.between(len(spare) // 4, 5 * len(spare) // 4)]:
        if find(hints - {hint}) == []:
            hints.remove(hint)
    rules, puzzle = stated(hints)
    return instance_of(side, rules, board, puzzle)
