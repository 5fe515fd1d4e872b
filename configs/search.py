"""The recurrent-diffusion paper's baselines that learn nothing: singles, greedy MRV, backtracking.

    rmdc train --config=configs/search.py --workdir=runs/search

This is the paper's size. `board_accuracy` is that of backtracking.
docs/studies/ablations.md has the scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import config_of
from rmdc.studies.sudoku.paper.settings import SearchSettings


def get_config() -> ConfigDict:
    return config_of(SearchSettings).lock()
