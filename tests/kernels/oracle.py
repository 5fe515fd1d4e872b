"""The verifier's ops in plain Python, on sets. It shares no code with any back end."""

import random


def groups_of(problem):
    return [[cell for cell in group if cell >= 0] for group in problem.groups.tolist()]


def start(problem, board, allowed=None):
    values = range(1, problem.values + 1)
    masks = [~0] * problem.cells if allowed is None else [int(mask) for mask in allowed]
    return [
        {value for value in values if clue in (0, value) and mask >> (value - 1) & 1}
        for clue, mask in zip(map(int, board), masks, strict=True)
    ]


def as_masks(sets):
    return [sum(1 << (value - 1) for value in options) for options in sets]


def check(problem, board, clues):
    return (
        all(1 <= value <= problem.values for value in board)
        and all(clue in (0, value) for clue, value in zip(clues, board, strict=True))
        and all(len({board[cell] for cell in group}) == len(group) for group in groups_of(problem))
    )


def legal_sets(problem, board):
    sets = start(problem, board)
    for group in groups_of(problem):
        for cell in group:
            sets[cell] -= {int(board[other]) for other in group if other != cell}
    return sets


def settle(problem, sets, hidden_singles=True):
    """The fixpoint of singles, or None on a contradiction."""
    groups, before = groups_of(problem), None
    while sets != before:
        before, sets = sets, list(sets)
        for group in groups:
            singles = [min(sets[cell]) for cell in group if len(sets[cell]) == 1]
            if len(set(singles)) < len(singles):
                return None
            for cell in group:
                if len(sets[cell]) > 1:
                    sets[cell] = sets[cell].difference(singles)
            if hidden_singles and len(group) == problem.values:
                for value in set(range(1, problem.values + 1)).difference(singles):
                    places = [cell for cell in group if value in sets[cell]]
                    if not places:
                        return None
                    if len(places) == 1:
                        sets[places[0]] = {value}
        if not all(sets):
            return None
    return sets


def solve(problem, board, limit=2, budget=None, allowed=None):
    """(count, first solution, guesses) by the reference rule."""
    found, guesses, waiting = [], 0, [start(problem, board, allowed)]
    count = None
    while waiting and len(found) < limit:
        sets = settle(problem, waiting.pop())
        if sets is None:
            continue
        undecided = [(len(options), cell) for cell, options in enumerate(sets) if len(options) > 1]
        if not undecided:
            found.append([min(options) for options in sets])
        elif guesses == budget:
            count = -1
            break
        else:
            guesses += 1
            cell = min(undecided)[1]
            lowest = {min(sets[cell])}
            waiting += [[*sets[:cell], x, *sets[cell + 1 :]] for x in (sets[cell] - lowest, lowest)]
    return count or len(found), found[0] if found else [0] * problem.cells, guesses


def count_by_brute_force(problem, board):
    """Every assignment in cell order, with no inference. For tiny problems."""
    groups, options = groups_of(problem), start(problem, board)

    def count(values):
        cell = len(values)
        if cell == problem.cells:
            return 1
        used = {values[other] for g in groups if cell in g for other in g if other < cell}
        return sum(count([*values, value]) for value in options[cell] - used)

    return count([])


def minimise(problem, board, order, budget=None):
    board = [int(value) for value in board]
    for cell in order:
        if 0 <= cell < problem.cells and board[cell]:
            fewer = [*board[:cell], 0, *board[cell + 1 :]]
            if solve(problem, fewer, budget=budget)[0] == 1:
                board = fewer
    return board


def full_board(problem, seed):
    """A solution that follows from one random clue for each value."""
    rng = random.Random(seed)
    while True:
        board = [0] * problem.cells
        for value, cell in enumerate(rng.sample(range(problem.cells), problem.values), start=1):
            board[cell] = value
        count, solution, _ = solve(problem, board, limit=1, budget=2 * problem.cells)
        if count == 1:
            return solution
