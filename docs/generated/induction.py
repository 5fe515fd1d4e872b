"""The tables of docs/guide/learning-rules.md."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from rmdc.evidence import statistics
from rmdc.evidence.tables import Figure

from .blocks import block
from .figures import document, percent, table

_ERRORS = {"none": "none", "slips": "slips", "foreign": "foreign boards", "cells": "1% of cells"}


def _needed(failed: Sequence[Sequence[int]], sizes: Sequence[int]) -> list[str]:
    """Each seed needs the size after its last failure. The median's interval is the sign test's."""
    needed = sorted(
        min((n for n in sizes if n > max(own, default=0)), default=math.inf) for own in failed
    )
    seeds = len(needed)
    outside = max(k for k in range(seeds) if bdtr(k, seeds, 0.5) <= 0.025)
    median, low, high, most = (
        f"{needed[at]:,}" if needed[at] < math.inf else f"over {sizes[-1]:,}"
        for at in (seeds // 2, outside, -1 - outside, -1)
    )
    return [f"{median} [{low}, {high}]", most]


@block
def sizes() -> str:
    rows, trusted, mistaken = [], 0, 0
    for family, found in document("induction/sizes.json")["families"].items():
        for error, failed in found["errors"].items():
            exact, trust = (_needed(failed[k], found["sizes"]) for k in ("inexact", "untrusted"))
            rows.append([family, _ERRORS[error], *exact, *trust])
            for inexact, untrusted in zip(failed["inexact"], failed["untrusted"], strict=True):
                trusted += len(found["sizes"]) - len(untrusted)
                mistaken += len({*inexact} - {*untrusted})
    header = ["problem", "wrong", "exact from", "worst seed", "trusted from", "worst seed"]
    summary = f"Of the {trusted:,} times that it trusted its rules, {mistaken} were not exact."
    return f"{table(header, rows, labels=2)}\n\n{summary}"


@block
def chain() -> str:
    def solved(count: int, puzzles: int) -> str:
        share = statistics.share(np.arange(puzzles) < count)
        return percent(Figure(share.value, share.low, share.high), digits=0)

    rows = [
        [
            family,
            *(str(found[key]) for key in ("groups", "true_groups")),
            *(solved(found[key], found["puzzles"]) for key in ("solved_before", "solved_after")),
        ]
        for family, found in document("induction/chain.json")["families"].items()
    ]
    header = ["problem", "groups learned", "of them true", "solved", "after 100 steps"]
    return table(header, rows)
