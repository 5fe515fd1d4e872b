"""The tables of docs/studies/ablations.md."""

from .blocks import block
from .figures import Sweep, number, percent, table

SEARCH = Sweep("paper/search")


@block
def search() -> str:
    def solved(metric: str) -> str:
        return percent(SEARCH.estimate("base", metric))

    nodes = number(SEARCH.estimate("base", "backtracking_nodes"))
    rows = [
        ["greedy MRV", "5.9%", solved("greedy_board_accuracy")],
        ["full backtracking", "100%", solved("board_accuracy")],
        ["nodes that backtracking visits", "423", nodes],
        ["propagation as in the paper's code", "3.0%", solved("stale_singles_board_accuracy")],
        ["naked singles", "", solved("naked_singles_board_accuracy")],
        ["naked and hidden singles", "", solved("singles_board_accuracy")],
    ]
    return table(["method", "the paper", "ours"], rows)
