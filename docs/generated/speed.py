"""The tables of docs/studies/speed.md."""

from typing import Any

from .blocks import block
from .figures import document, percent, rounded, table


def _timings(race: str) -> dict[str, dict[str, Any]]:
    (found,) = (each for each in document("bench.json")["races"] if each["name"] == race)
    return {timing["contender"]: timing for timing in found["timings"]}


def _times(x: float) -> str:
    return f"{x:.1f}x" if 1 <= x < 10 else f"{rounded(x, 2)}x"


@block
def verifier() -> str:
    sets = {
        "generated minimal puzzles": "generated, minimal",
        "17_clue.txt": "17 clues",
        "top1465.txt": "top1465",
        "forum_hardest_11plus.txt": "the forum's hardest",
    }
    peers = {
        "tdoku": "against tdoku",
        "qqwing": "qqwing",
        "or-tools (CP-SAT)": "CP-SAT",
        "xla (cpu)": "our XLA back end",
    }

    def row(race: str) -> list[str]:
        timings = _timings(f"solve {race}")
        ours = timings["native (1 thread)"]
        return [
            sets[race],
            f"{ours['items']:,}",
            rounded(ours["rate"]),
            *(_times(1 / timings[peer]["relative"]) for peer in peers),
            _times(timings["native (2 threads)"]["relative"]),
        ]

    header = ["puzzles", "n", "a second, on one thread", *peers.values(), "gain of two threads"]
    return table(header, map(row, sets))


@block
def commands() -> str:
    generator = _timings("generate minimal puzzles")
    rows = [
        [
            "generating minimal puzzles, on one thread",
            rounded(generator["native (1 thread)"]["rate"]),
            f"{_times(1 / generator['qqwing']['relative'])} `qqwing --generate`",
        ]
    ]
    for threads in ("1 thread", "2 threads"):
        timing = _timings(f"solve a file on {threads}")["rmdc solve"]
        job = f"`rmdc solve --solver=exact` on {timing['items']:,} lines, on {threads}"
        rows.append([job, rounded(timing["rate"]), f"{_times(timing['relative'])} its kernel"])
    return table(["job", "puzzles a second", "ratio"], rows)


@block
def denoiser() -> str:
    races = {
        "denoiser inference at width 16": "evaluations, at width 16",
        "denoiser inference at width 32": "evaluations, at width 32",
        "training step on 16 boards": "the demo's first training step",
    }

    def row(race: str) -> list[str]:
        timings = _timings(race)
        fused, limit = timings["native 2 threads"], timings.get("matmul limit")
        return [
            races[race],
            rounded(timings["flax cpu"]["rate"]),
            rounded(fused["rate"]),
            _times(fused["relative"]),
            percent(fused["rate"] / limit["rate"], 0) if limit else "",
        ]

    header = ["a second", "`jit` of the Flax module", "fused", "ratio", "share of the matmul rate"]
    return table(header, map(row, races))
