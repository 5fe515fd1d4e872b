"""Futoshiki: a Latin square with a few clues, and signs between some cells that touch."""

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.stated.draws import Draws
from rmdc.data_gen.stated.squares import latin_square, neighbours
from rmdc.data_gen.stated.uniqueness import Rivals, differences, instance_of
from rmdc.kernels.problem import lines
from rmdc.kernels.rules import AllDifferent, Less

_BUDGET = 1000


def futoshiki(draws: Draws, side: int) -> Instance:
    """Starts from random signs and clues, and adds one against each second solution."""
    board, cells = latin_square(draws, side), range(side * side)
    pairs = [(a, b) for a in cells for b in neighbours(side)[a] if board[a] < board[b]]
    count = draws.between(len(pairs) // 8, len(pairs) // 3)
    signs = {pair: Less(pair) for pair in draws.shuffled(pairs)[:count]}
    given = set(draws.shuffled(cells)[: draws.between(0, side * side // 7)])
    fixed, rivals = [AllDifferent(line) for line in lines(side)], Rivals(len(board), side, _BUDGET)
    clue_chance = 0.4 * draws.uniform()
    while True:
        rules = [*fixed, *(signs[pair] for pair in sorted(signs))]
        puzzle = [board[cell] if cell in given else 0 for cell in cells]
        if (rival := rivals.find(rules, board, puzzle)) == board:
            return instance_of(side, rules, board, puzzle)
        broken = [(a, b) for a, b in pairs if rival and rival[a] > rival[b]]
        if broken and draws.uniform() >= clue_chance:
            pair = draws.choice(broken)
            signs[pair] = Less(pair)
        else:
            given.add(draws.choice(differences(board, rival or puzzle)))
